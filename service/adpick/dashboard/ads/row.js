// One ad's row: its figures, its terms and its buttons.

import { askForBid, askForTerms, toggleAd } from "../actions/ads.js";
import { chance, count, joined, money, NONE, observedRate, typedNumber } from "../text/format.js";
import { element, rowHeader, setButton, setText, showRows, span } from "../widgets/dom.js";
import { pauseButton } from "../widgets/pause-button.js";
import { minimumShareWatch } from "./minimum-share.js";

// By the `data-column` of each header: its title, and what writes an ad's figure.
export function columnsOf({ model, aim, ranking, hasEstimates, unanswered, campaigns }) {
  const hasGoal = (ad) => campaigns.some(({ id, goal }) => goal && id === ad.campaign);
  const competes = (ad) =>
    ad.state === "serving" && !ad.fill && (ad.probability_best || !hasGoal(ad));
  const odds = (ad) => (hasEstimates && competes(ad) ? chance(ad.probability_best) : NONE);
  const observed = (ad) =>
    aim.total ? observedRate(ad[aim.total], ad, "miss") : observedRate(ad.reward, ad, unanswered);
  return {
    chance: [`Chance of top ${ranking}`, odds],
    estimate: [`Estimated ${aim.shortRateName}`, (ad) => (hasEstimates ? aim.rate(ad.mean) : NONE)],
    interval: [
      "95% interval",
      (ad) => (hasEstimates ? ad.interval.map(aim.rate).join(" to ") : NONE),
    ],
    observed: [`Observed ${aim.shortRateName}`, (ad) => aim.rate(observed(ad))],
    selections: ["Selections", (ad) => count(ad.selections)],
    reward: [model.rewardName, (ad) => model.reward(ad.reward)],
    conversions: ["Conversions", (ad) => count(ad.conversions)],
    value: ["Value", (ad) => money(ad.value)],
  };
}

// Conversions take the room of the interval.
export const isShown = (column, { converts }) =>
  !(converts ? ["interval"] : ["conversions", "value"]).includes(column);

function describeTerms(ad) {
  const delivery = (delivered, cap, period) =>
    cap !== null && `${count(delivered)} of ${count(cap)} ${period}`;
  return [
    ad.fill && "fill: takes only what priced ads leave",
    ad.starts_at && `from ${ad.starts_at}`,
    ad.ends_at && `to ${ad.ends_at}`,
    delivery(ad.delivered, ad.max_selections, "in all"),
    delivery(ad.delivered_today, ad.max_daily_selections, "today"),
  ];
}

// Returns the row, with an `update` method. A button acts on the ad as the row last showed it.
export function adRow(id) {
  let ad, placement;
  const describeMinimumShare = minimumShareWatch();
  const [swatch, state, tags] = [span("swatch"), span("state"), span("tags")];
  const [terms, plainBid] = [span("terms muted"), span("reading")];
  const button = (onclick) => element("button", { className: "editing", onclick });
  const bid = button(() => askForBid(ad, placement));
  const edit = button(() => askForTerms(ad, placement));
  const toggle = pauseButton(id, () => toggleAd(ad));
  const bidCell = element("td", { className: "bid" }, bid, plainBid);
  bidCell.dataset.label = "Bid";
  const cells = Array.from({ length: 8 }, () => element("td", { className: "figure" }));
  const row = element(
    "tr",
    {},
    rowHeader(span("name", swatch, span("id", id)), tags, terms),
    ...cells,
    element("td", { className: "standing" }, state),
    bidCell,
    element("td", { className: "buttons editing" }, edit, toggle),
  );

  function update(newAd, newPlacement, looks) {
    [ad, placement] = [newAd, newPlacement];
    Object.entries(columnsOf(placement)).forEach(([column, [label, write]], at) => {
      Object.assign(cells[at].dataset, { column, label });
      cells[at].hidden = !isShown(column, placement);
      setText(cells[at], write(ad));
    });
    row.dataset.state = ad.state;
    swatch.style.background = looks.has(id) ? looks.of(id).background : "";
    setText(state, ad.state);
    setText(terms, joined(" · ", [...describeTerms(ad), describeMinimumShare(ad, placement)]));
    const labels = Object.entries({ ...(ad.campaign && { campaign: ad.campaign }), ...ad.labels });
    showRows(tags, labels, {
      key: String,
      create: ([key, value]) =>
        span(key === "campaign" ? "tag campaign" : "tag", span("muted", `${key} `), value),
    });
    setText(plainBid, typedNumber(ad.bid) || NONE);
    const aboutBid = `Set the bid of ${id}, now ${ad.bid ?? "none"}`;
    setButton(bid, typedNumber(ad.bid) || "Set", aboutBid, ad.state !== "deleted");
    setButton(edit, "Terms", `Terms of ${id}`, ad.state !== "deleted");
    toggle.show(ad);
  }

  return Object.assign(row, { update });
}
