// The headline figures that come with the overview.

import { chance, count, counted, inSentence, joined, moment, NONE } from "../text/format.js";
import { find, setText } from "../widgets/dom.js";

const LONGEST_HEADLINE = 24;

export function setTile(name, ...texts) {
  texts.forEach((text, at) => setText(find(`#tile-${name}`).children[at], text));
}

function describeLeader({ favourite, leaders, totals, hasEstimates, context, ranks_by_bid }) {
  const best = leaders.reduce((a, b) => (b.probability_best > a.probability_best ? b : a));
  if (best.probability_best === 0) return [NONE, "No ad is serving"];
  if (totals.selections === 0) return [NONE, "No selections yet"];
  if (!hasEstimates) return [NONE, "Nothing has been earned yet"];
  if (!favourite) {
    const odds = `${chance(best.probability_best)} chance`;
    const evidence = counted(best.selections, "selection");
    return ["Too early", `${inSentence(best.id)} has ${odds} after ${evidence}`];
  }
  const scope = joined("", [
    context.length && " over all audiences",
    favourite.untried && `, leaving out ${counted(favourite.untried, "hardly tried ad")}`,
    favourite.chance < 0.5 && ": no clear winner",
  ]);
  const bids = ranks_by_bid ? "Bids in requests are not counted." : "Bids are not counted.";
  return [favourite.id, `${chance(favourite.chance)} chance${scope}. ${bids}`];
}

export function showTiles(placement) {
  const { totals, history, rate, reward, model, ranking } = placement;
  const [leader, odds] = describeLeader(placement);
  setTile("leader", `Likeliest top ${ranking}`, leader, odds);
  find("#tile-leader").classList.toggle("long", leader.length > LONGEST_HEADLINE);
  setTile("selections", "Selections", count(totals.selections), `Since ${moment(history.started)}`);
  setTile("rate", model.rateName, model.rate(rate), `${model.rewardName}: ${model.reward(reward)}`);
}
