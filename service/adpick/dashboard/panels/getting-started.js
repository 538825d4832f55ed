// The commands that take a placement from nothing to its first click.

import { key, placementPath } from "../data/api.js";
import { find, setText } from "../widgets/dom.js";

// With more than this, the traffic is real, and a made-up click would be out of place.
const MOST_TRIAL_SELECTIONS = 100;

const panel = find("#getting-started");
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
let beganWithNoAds = false;

// A made-up click would also be charged to a campaign.
export const isNew = ({ totals, was_reset, total_campaigns }) =>
  !was_reset &&
  !total_campaigns &&
  totals.successes === 0 &&
  totals.selections < MOST_TRIAL_SELECTIONS;

function commands(placement) {
  const header = key.get() ? ' -H "Authorization: Bearer $ADPICK_ADMIN_KEY"' : "";
  const curl = (method, path) =>
    `curl -sS -X ${method} ${quoted(new URL(path, location).href)}${header}`;
  const body = (value) => `-d ${quoted(JSON.stringify(value))}`;
  const takeId = String.raw`sed -E 's/.*"decision_id":"([^"]+)".*/\1/'`;
  return [
    `${curl("PUT", placementPath(placement))} ${body({ ads: ["a", "b", "c"] })}`,
    `id=$(${curl("POST", "select")} ${body({ placement })} | ${takeId}); echo "$id"`,
    `${curl("POST", "reward")} -d '{"decision_id":"'"$id"'","reward":1}'`,
  ];
}

export function showGettingStarted(wanted, { name, total, totals }) {
  panel.hidden = !wanted || key.readOnly;
  if (panel.hidden) return;
  beganWithNoAds ||= total === 0;
  const done = [total > 0, totals.selections > 0, false];
  commands(name).forEach((command, at) => {
    const step = panel.querySelector("ol").children[at];
    step.classList.toggle("done", done[at]);
    setText(step.querySelector("pre"), command);
  });
  // A placement that came with ads of its own has no use for a, b and c.
  panel.querySelector("pre").hidden = !beganWithNoAds;
}
