// What an operator can do to a whole placement.

import { call, placementPath } from "../data/api.js";
import { typedPercent } from "../text/format.js";
import { announce } from "../widgets/announcement.js";
import { ask } from "../widgets/dialog.js";
import { SAVE } from "./changes.js";
import { percentField } from "./fields.js";

const SUGGESTED_HOLDOUT = "5";

export function placementActions({ name, send, change }) {
  return {
    askForHoldout({ holdout: before }) {
      const field = { ...percentField("holdout", "Holdout (%)", before, 50), ifEmpty: 0 };
      ask({
        ...SAVE,
        title: "Holdout",
        text: "This share of requests is served by even rotation, and the rest are compared with it. It earns only what rotation earns, but a larger one gives an answer sooner. 0 turns it off.",
        fields: [before ? field : { ...field, suggested: SUGGESTED_HOLDOUT }],
        act({ holdout }) {
          const done = `The holdout is ${holdout ? `${typedPercent(holdout)}%` : "off"}.`;
          return change({ holdout }, { holdout: before }, done);
        },
      });
    },

    askToReset() {
      ask({
        title: `Reset ${name}?`,
        text: "This erases its counts, its history and all that it has learnt, and cannot be undone. Rewards for earlier selections are refused. Ads, campaigns, spend and reports stay.",
        verb: "Reset",
        doing: "Resetting…",
        style: "danger",
        async act() {
          await send(call("POST", `${placementPath(name)}/reset`));
          announce(`${name} has been reset.`);
        },
      });
    },
  };
}
