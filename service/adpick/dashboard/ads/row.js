// One ad's row: its figures, its terms and its buttons.

import { chance, count, NONE, observedRate, typedNumber } from "../text/format.js";
import { element, rowHeader, setEnabled, setText, span } from "../widgets/dom.js";
import { minimumShareWatch } from "./minimum-share.js";

// Pause and Resume stay off for at least this long, so that a double click does not undo itself.
const SHORTEST_PRESS_MS = 500;

// By the `data-column` of each header.
export function columnTitles({ model, ranking }) {
  return {
    chance: `Chance of top ${ranking}`,
    estimate: `Estimated ${model.shortRateName}`,
    interval: "95% interval",
    observed: `Observed ${model.shortRateName}`,
    selections: "Selections",
    reward: model.rewardName,
  };
}

function figures(ad, { model, hasEstimates, unanswered }) {
  const competes = ad.state === "serving" && !ad.fill;
  return {
    chance: hasEstimates && competes ? chance(ad.probability_best) : NONE,
    estimate: hasEstimates ? model.rate(ad.mean) : NONE,
    interval: hasEstimates ? ad.interval.map(model.rate).join(" to ") : NONE,
    observed: model.rate(observedRate(ad.reward, ad, unanswered)),
    selections: count(ad.selections),
    reward: model.reward(ad.reward),
  };
}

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
export function adRow(id, actions) {
  let ad, placement;
  let doing = null;
  const describeMinimumShare = minimumShareWatch();
  const [swatch, state, terms, plainBid] = ["swatch", "state", "terms muted", "reading"].map(
    (className) => span(className),
  );
  const button = (onclick) => element("button", { className: "editing", onclick });
  const bid = button(() => actions.askForBid(ad, placement));
  const edit = button(() => actions.askForTerms(ad, placement));
  const toggle = button(async () => {
    doing = ad.status === "active" ? "Pausing…" : "Resuming…";
    showButtons();
    const press = new Promise((over) => setTimeout(over, SHORTEST_PRESS_MS));
    await Promise.all([actions.toggle(ad), press]);
    doing = null;
    showButtons();
  });
  const bidCell = element("td", { className: "bid" }, bid, plainBid);
  bidCell.dataset.label = "Bid";
  const cells = Array.from({ length: 6 }, () => element("td", { className: "figure" }));
  const row = element(
    "tr",
    {},
    rowHeader(span("name", swatch, span("id", id)), terms),
    ...cells,
    element("td", { className: "standing" }, state),
    bidCell,
    element("td", { className: "buttons editing" }, edit, toggle),
  );

  function showButtons() {
    const verb = doing ?? (ad.status === "active" ? "Pause" : "Resume");
    for (const [shown, text, label] of [
      [bid, typedNumber(ad.bid) || "Set", `Set the bid of ${id}, now ${ad.bid ?? "none"}`],
      [edit, "Terms", `Terms of ${id}`],
      [toggle, verb, `${verb} ${id}`],
    ]) {
      setText(shown, text);
      shown.setAttribute("aria-label", label);
      setEnabled(shown, !doing && ad.state !== "deleted");
    }
  }

  function update(newAd, newPlacement, looks) {
    [ad, placement] = [newAd, newPlacement];
    const titles = columnTitles(placement);
    Object.entries(figures(ad, placement)).forEach(([column, text], at) => {
      Object.assign(cells[at].dataset, { column, label: titles[column] });
      setText(cells[at], text);
    });
    row.dataset.state = ad.state;
    swatch.style.background = looks.has(id) ? looks.of(id).background : "";
    setText(state, ad.state);
    const notes = [...describeTerms(ad), describeMinimumShare(ad, placement)];
    setText(terms, notes.filter(Boolean).join(" · "));
    setText(plainBid, typedNumber(ad.bid) || NONE);
    showButtons();
  }

  return Object.assign(row, { update });
}
