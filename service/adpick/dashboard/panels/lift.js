// The measured lift over even rotation.

import { read } from "../data/api.js";
import { addDays, counted, days, NONE, signedPercent, typedPercent } from "../text/format.js";
import { find, setText } from "../widgets/dom.js";
import { setTile } from "./tiles.js";

// An interval within this of zero shows that the two groups do about equally well.
const NEGLIGIBLE = 0.05;

// `dates` is a list of [name, value]. A reward by ad spoils its own day, but not those after it.
export async function readLift(dates = []) {
  const reply = await read("lift", dates);
  const { last_day_by_ad: spoilt, last_day: last } = reply;
  if (!spoilt || spoilt === last) return reply;
  return readLift([["from", addDays(spoilt, 1)], ...dates.filter(([end]) => end === "to")]);
}

// What the policy aims at comes first, since it may rightly give up clicks for that.
function measures(reply, { model, objective }) {
  const measure = (name, prefix) => ({
    name,
    lift: reply[`${prefix}lift`],
    interval: reply[`${prefix}interval`],
    reason: reply.reasons[`${prefix}lift`],
  });
  const has = (total) => reply.policy[total] || reply.holdout[total];
  const [value, conversions] = [
    has("value") && measure("value", "value_"),
    has("conversions") && measure("conversions", "conversion_"),
  ];
  const aim = { value, conversions }[objective];
  const revenue = has("revenue") && measure("revenue", "revenue_");
  const all = [aim, revenue, measure(model.rewardNoun, ""), value, conversions];
  return [...new Set(all.filter(Boolean))];
}

function describeInterval([low, high]) {
  const isLevel = Math.max(-low, high) <= NEGLIGIBLE;
  const verdict = isLevel ? ": about the same" : low > 0 || high < 0 ? "" : ": too early to call";
  return `95% interval ${signedPercent(low)} to ${signedPercent(high)}${verdict}`;
}

function describeLack({ name, reason }, { last_day_by_ad: spoilt }) {
  if (spoilt) return "Some rewards came without a decision id, so only later days can be measured.";
  if (!reason) return `There is no ${name} to compare.`;
  return name === "clicks"
    ? reason.replace("reward is", "clicks are").replace("reward", name)
    : reason;
}

// Returns a title, a figure, and the sentences that go with it.
export function describeLift(reply, placement, { isBrief } = {}) {
  const all = measures(reply, placement);
  const [first = all[0], second] = all.filter(({ lift }) => lift !== null);
  const lack =
    isBrief && first !== all[0]
      ? `None for ${all[0].name}: the report says why.`
      : all[0].lift === null && describeLack(all[0], reply);
  const sentences = [
    first.lift !== null && `${describeInterval(first.interval)}.`,
    lack,
    second &&
      `In ${second.name}: ${signedPercent(second.lift)}, ${describeInterval(second.interval)}.`,
  ];
  return [
    `Lift in ${first.name} over even rotation, ${days(reply.first_day, reply.last_day)}`,
    first.lift === null ? NONE : signedPercent(first.lift),
    sentences.filter(Boolean).join(" "),
  ];
}

export const selectionsOf = ({ policy, holdout }) => policy.selections + holdout.selections;

// `answer` is { reply } or { error }, or null before the first.
export function showLift(answer, placement) {
  const { holdout, was_reset, totals } = placement;
  const reply = answer?.reply;
  let texts = ["Lift over even rotation", NONE, answer?.error?.message ?? ""];
  if (reply && selectionsOf(reply)) {
    texts = describeLift(reply, placement, { isBrief: true });
    if (was_reset && selectionsOf(reply) > totals.selections) texts[2] += " A reset keeps it.";
  } else if (reply && holdout) texts[2] = "Waiting for traffic.";
  else if (reply) texts[2] = "Not measured. It takes a holdout: a few requests served by rotation.";
  setTile("lift", ...texts);

  const size = holdout ? `${typedPercent(holdout)}% holdout` : "Holdout off";
  const held = reply?.holdout.selections;
  setText("#holdout-size", held ? `${size}, ${counted(held, "selection")}` : holdout ? size : "");
  setText("#holdout", holdout ? "Change…" : "Turn on a holdout…");
  find("#holdout").ariaLabel = holdout ? "Change the holdout" : null;
}
