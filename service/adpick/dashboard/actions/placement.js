// What an operator can do to a whole placement.

import { placementAddress, placementName } from "../data/address.js";
import { call, placementPath } from "../data/api.js";
import { typedPercent } from "../text/format.js";
import { Mistake } from "../text/typed.js";
import { announce } from "../widgets/announcement.js";
import { ask } from "../widgets/dialog.js";
import { change, DELETE, pick, send } from "./changes.js";
import { nameField, namesField, percentField, priceField, timeZoneField } from "./fields.js";

const SUGGESTED_HOLDOUT = "5";

const POLICIES = [
  ["thompson", "Thompson"],
  ["adaptive", "Adaptive"],
];

const OBJECTIVES = [
  ["clicks", "Clicks, or their revenue"],
  ["conversions", "Conversions"],
  ["value", "Conversions' value"],
];

const SETTINGS = [
  namesField("zones", "Zones", "The spots that requests may name, such as: home, article, footer."),
  namesField(
    "context",
    "Audience attributes",
    "What requests tell of the visitor, such as: device, country.",
  ),
  namesField(
    "separate_by",
    "Labels to keep apart",
    "No page gets two ads that share one, such as: industry, campaign.",
  ),
  {
    name: "objective",
    label: "Objective",
    hint: "What to get the most of. Only under the first do prices rank ads.",
    choices: OBJECTIVES,
  },
  {
    name: "policy",
    label: "Policy",
    hint: "Leaving adaptive discards what it has learnt of zones and audiences.",
    choices: POLICIES,
  },
  priceField(
    "default_bid",
    "Default bid",
    "Without one, ads with no price only fill what is left.",
  ),
];

export function askToCreate() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  ask({
    title: "New placement",
    text: "A placement is a site, a shop or a newsletter, with its own ads and campaigns.",
    verb: "Create",
    doing: "Creating…",
    values: { timezone: "UTC" },
    fields: [
      nameField("name", "my-site", "Your ad server sends this with each request."),
      timeZoneField(timeZone, "For dates, daily budgets and reports."),
    ],
    async act({ name, ...settings }) {
      const orMissing = (refusal) => refusal.status !== 404 && Promise.reject(refusal);
      if (await call("GET", `${placementPath(name)}?limit=1`).catch(orMissing))
        throw new Mistake(`There is a placement called ${name} already.`);
      await call("PUT", placementPath(name), settings);
      location.assign(placementAddress(name));
    },
  });
}

function askToDelete() {
  function parse(typed) {
    if (typed !== placementName) throw new Mistake(`That is not “${placementName}”.`);
  }
  ask({
    ...DELETE,
    title: `Delete ${placementName}?`,
    text: "This erases its ads, campaigns, counts and reports, and cannot be undone.",
    fields: [{ name: "name", label: "Its name, to confirm", parse, isNeeded: true }],
    async act() {
      await call("DELETE", placementPath());
      location.assign("./");
    },
  });
}

export function askForSettings(placement) {
  ask({
    title: `Settings of ${placementName}`,
    text: "Zones, audiences and conversions are learnt by the adaptive policy, so using any turns that on.",
    values: placement,
    fields: [...SETTINGS, timeZoneField(placement.timezone)],
    instead: { verb: "Delete…", ask: askToDelete },
    act(edited) {
      // The service would switch by itself, but Undo must know to switch back.
      const adapts =
        edited.zones?.length ||
        edited.context?.length ||
        (edited.objective ?? "clicks") !== "clicks";
      const after = adapts ? { policy: "adaptive", ...edited } : edited;
      const switches = after.policy && after.policy !== placement.policy;
      const done = `Saved the settings.${switches ? ` The policy is now ${after.policy}.` : ""}`;
      return change(after, pick(placement, Object.keys(after)), done);
    },
  });
}

export function askForHoldout({ holdout: before }) {
  const field = { ...percentField("holdout", "Holdout (%)", 50), ifEmpty: 0 };
  ask({
    title: "Holdout",
    text: "This share of requests is served by even rotation, and the rest are compared with it. It earns only what rotation earns, but a larger one gives an answer sooner. 0 turns it off.",
    values: { holdout: before },
    fields: [before ? field : { ...field, suggested: SUGGESTED_HOLDOUT }],
    act({ holdout }) {
      const done = `The holdout is ${holdout ? `${typedPercent(holdout)}%` : "off"}.`;
      return change({ holdout }, { holdout: before }, done);
    },
  });
}

export function askToReset() {
  ask({
    title: `Reset ${placementName}?`,
    text: "This erases its counts, its history and all that it has learnt, and cannot be undone. Rewards for earlier selections are refused. Ads, campaigns, spend and reports stay.",
    verb: "Reset",
    doing: "Resetting…",
    style: "danger",
    async act() {
      await send(call("POST", `${placementPath()}/reset`));
      announce(`${placementName} has been reset.`);
    },
  });
}
