// The "Over time" panel: two charts, and the same figures in words and as a table.

import { showHistoryCharts } from "../charts/history.js";
import { count, counted, inSentence, moment, NONE, share } from "../text/format.js";
import { element, find, header, rowHeader, setCells, setText, showRows } from "../widgets/dom.js";

const ADS_IN_READOUT = 3;

const details = find("#periods");
let latest;

function describe(period, { ads, resolution }, model, looks) {
  if (!period) return "No traffic in this period.";
  const named = ads
    .map((id, at) => ({ id, ...period.ads[at] }))
    .filter((ad) => ad.selections && (looks.picked === null || looks.picked === ad.id))
    .sort((a, b) => b.selections - a.selections)
    .slice(0, ADS_IN_READOUT);
  const traffic = period.selections
    ? `${counted(period.selections, "selection")} at ${model.rate(period.rate)}`
    : `${model.reward(period.reward)} in ${model.rewardNoun} for earlier selections`;
  const all = `${moment(period.start, resolution)}: ${traffic}`;
  const each = named.map(
    (ad) => `${inSentence(ad.id)} had ${share(ad.share)} at ${model.rate(ad.rate)}`,
  );
  return [all, ...each].join(" · ");
}

function showTable({ ads, periods, resolution }, model) {
  const titles = ["Period from", "Selections", model.rewardName, model.rateName, ...ads];
  find("#periods thead tr").replaceChildren(...titles.map((title) => header("col", "id", title)));
  showRows(find("#periods tbody"), periods.toReversed(), {
    key: ({ start }) => `${start} ${resolution} ${ads.length}`,
    create: ({ start }) => element("tr", {}, rowHeader(moment(start, resolution))),
    update: (row, period) =>
      setCells(row, 1, [
        count(period.selections),
        model.reward(period.reward),
        model.rate(period.rate),
        ...period.ads.map((ad) =>
          ad?.selections ? `${share(ad.share)} at ${model.rate(ad.rate)}` : NONE,
        ),
      ]),
  });
}

function describeSpan({ periods, resolution, now }) {
  if (!periods.length) return "No traffic yet.";
  const length = find(`#resolution [value="${resolution}"]`).textContent;
  const end = periods.at(-1).start + resolution;
  const quiet =
    now - end > Math.max(resolution, 30) ? ` No traffic since ${moment(end, resolution)}.` : "";
  return `Each step is ${length} on its own, not a running total.${quiet}`;
}

details.addEventListener("toggle", () => details.open && showTable(...latest));

export function showHistory(history, model, looks) {
  const readOut = (period) => setText("#readout", describe(period, history, model, looks));
  latest = [history, model];
  setText("#history-span", describeSpan(history));
  find("#history").hidden = !history.periods.length;
  if (!history.periods.length) return;
  setText("#rates-title", model.rateName);
  readOut(history.periods.at(-1));
  showHistoryCharts(history, model, looks, readOut);
  if (details.open) showTable(history, model);
}
