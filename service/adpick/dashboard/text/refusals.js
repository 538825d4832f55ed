// Puts the API's refusals into the page's words.

import { typedPercent } from "./format.js";

const BY_STATUS = {
  401: "The key is no longer accepted. Sign in again",
  413: "That is too much to send at once. Send it in smaller parts",
};
const FIELDS = {
  starts_at: "start",
  ends_at: "end",
  min_share: "minimum share",
  max_selections: "cap",
  max_daily_selections: "daily cap",
  daily_budget: "daily budget",
  default_bid: "default bid",
  separate_by: "labels to keep apart",
  reward_model: "the reward model",
  timezone: "time zone",
  cpc: "CPC",
  cpm: "CPM",
};
const percent = (fraction) => `${typedPercent(Number(fraction))}%`;
const REWORDINGS = [
  [/^Value error, /, ""],
  [/^(Input|String|List|Dictionary) should/, "It should"],
  [/ after validation/, ""],
  [/^(Redis did not [\w ]+): \w+$/, "$1"],
  [
    /^min_share would add up to (\S+)/,
    (_, sum) => `minimum shares would add up to ${percent(sum)}`,
  ],
  [/at most 1 is possible/, "at most 100% is possible"],
  [/^ \(([\d.e-]+)\)/, (_, share) => ` (${percent(share)})`],
  [/set one of them to null/, "empty one of them"],
  [/needs ends_at/, "needs an end"],
  [/has an ends_at that is not after its starts_at/, "would end before it starts"],
  [/^the date in "from" is after the date in "to"/, "the first day is after the last"],
  [new RegExp(`\\b(${Object.keys(FIELDS).join("|")})\\b`, "g"), (name) => FIELDS[name]],
];
// The service quotes what users wrote as Python does.
const QUOTED = /((?<!\w)'(?:[^'\\]|\\.)*'|"[^"]*'[^"]*")/;

export function inPlainWords(status, detail) {
  const reworded = (text) => REWORDINGS.reduce((so, [old, now]) => so.replace(old, now), text);
  const parts = (BY_STATUS[status] ?? detail).split(QUOTED);
  const cause = parts.map((part, at) => (at % 2 ? part : reworded(part))).join("");
  return `${cause[0].toUpperCase()}${cause.slice(1)}.`;
}
