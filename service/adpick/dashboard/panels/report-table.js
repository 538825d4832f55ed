// A page of the report's rows, under the totals of all its pages.

import { count, money, NONE } from "../text/format.js";
import { element, find, header, rowHeader } from "../widgets/dom.js";
import { sumOf } from "./money.js";

const SPLITS = { date: "Date", ad: "Ad", zone: "Zone", campaign: "Campaign" };
const MEASURES = ["selections", "reward", "revenue", "conversions", "value"];

// Each is a title, and what writes a row's figure. Those with nothing to show are left out.
function columns(totals, { model, unanswered }) {
  const rate = ({ reward, selections }) => model.rate(selections ? reward / selections : null);
  const converts = totals.conversions || totals.value;
  return [
    totals.revenue && ["Revenue", (row) => money(row.revenue)],
    converts && ["Value", (row) => money(row.value)],
    converts && ["Conversions", (row) => count(row.conversions)],
    ["Selections", (row) => count(row.selections)],
    [model.rewardName, (row) => model.reward(row.reward)],
    // A report does not know how many selections were answered.
    unanswered === "miss" && [model.rateName, rate],
  ].filter(Boolean);
}

// `byDate` has a row for each day of the whole report.
export function showReportRows(rows, by, byDate, placement) {
  const totals = Object.fromEntries(MEASURES.map((name) => [name, sumOf(byDate, name)]));
  const shown = columns(totals, placement);
  const figures = (sums) => shown.map(([, write]) => element("td", {}, write(sums)));
  const line = (names, sums) => element("tr", {}, ...names, ...figures(sums));
  const nameCell = (row) => (split) =>
    header("row", split === "date" ? "text" : "text id", row[split] ?? NONE);
  const titles = element(
    "tr",
    {},
    ...by.map((split) => header("col", "text", SPLITS[split])),
    ...shown.map(([title]) => header("col", "", title)),
  );
  const total = line([Object.assign(rowHeader("Total"), { colSpan: by.length })], totals);
  total.className = "total";
  find("#report thead").replaceChildren(titles, total);
  find("#report tbody").replaceChildren(...rows.map((row) => line(by.map(nameCell(row)), row)));
  find("#report .scrolls").hidden = !rows.length;
}
