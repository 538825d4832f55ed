// The measured lift over even rotation.

import { counted, NONE, signedPercent, typedPercent } from "../text/format.js";
import { find, setText } from "../widgets/dom.js";
import { setTile } from "./tiles.js";

// With prices the policy aims at revenue, and may rightly give up clicks for it.
function measures(reply, model) {
  const reward = { name: model.rewardNoun, lift: reply.lift, interval: reply.interval };
  const revenue = { name: "revenue", lift: reply.revenue_lift, interval: reply.revenue_interval };
  return reply.policy.revenue || reply.holdout.revenue ? [revenue, reward] : [reward];
}

function describeInterval([low, high]) {
  const verdict = low > 0 || high < 0 ? "" : ": too early to call";
  return `95% interval ${signedPercent(low)} to ${signedPercent(high)}${verdict}`;
}

// Returns a title, a figure, and the sentences that go with it.
export function describeLift(reply, model) {
  const [first, second] = measures(reply, model);
  const title = `Lift in ${first.name} over even rotation`;
  const sentences = [first.lift === null ? reply.reason : `${describeInterval(first.interval)}.`];
  if (second && second.lift !== null) {
    const figure = signedPercent(second.lift);
    sentences.push(`In ${second.name}: ${figure}, ${describeInterval(second.interval)}.`);
  }
  return [title, first.lift === null ? NONE : signedPercent(first.lift), sentences.join(" ")];
}

export const wasMeasured = ({ policy, holdout }) => policy.selections + holdout.selections > 0;

// `answer` is { reply } or { error }, or null before the first.
export function showLift(answer, { model, holdout }) {
  const reply = answer?.reply;
  let texts = ["Lift over even rotation", NONE, answer?.error?.message ?? ""];
  if (reply && wasMeasured(reply)) texts = describeLift(reply, model);
  else if (reply && holdout) texts[2] = "Waiting for traffic.";
  else if (reply) texts[2] = "Not measured. It takes a holdout: a few requests served by rotation.";
  setTile("lift", ...texts);

  const size = holdout ? `${typedPercent(holdout)}% holdout` : "Holdout off";
  const held = reply?.holdout.selections;
  setText("#holdout-size", held ? `${size}, ${counted(held, "selection")}` : holdout ? size : "");
  setText("#holdout", holdout ? "Change…" : "Turn on a holdout…");
  find("#holdout").ariaLabel = holdout ? "Change the holdout" : null;
}
