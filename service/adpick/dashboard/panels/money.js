// What the placement has earned of late. It appears once there are prices or conversions.

import { read } from "../data/api.js";
import { addDays, count, days, money, NONE } from "../text/format.js";
import { element, find, setText, showRows, span } from "../widgets/dom.js";

const DAYS = 7;

// `dates` is a list of [name, value]. There is a row for each day with traffic.
export async function readDays(dates, name) {
  return (await read("report", [...dates, ["by", "date"]], name)).rows;
}

export const readRecentDays = (today) => readDays([["from", addDays(today, 1 - DAYS)]]);
export const sumOf = (rows, measure) => rows.reduce((sum, row) => sum + row[measure], 0);

const summed = (measure) => (rows) => sumOf(rows, measure);
function perThousand(rows) {
  const selections = sumOf(rows, "selections");
  return selections ? (1000 * sumOf(rows, "revenue")) / selections : null;
}

const SELLING = [
  { id: "revenue", title: "Revenue today", of: summed("revenue"), format: money },
  { id: "ecpm", title: "eCPM today", of: perThousand, format: money },
];
const CONVERTING = [
  { id: "value", title: "Value today", of: summed("value"), format: money },
  { id: "conversions", title: "Conversions today", of: summed("conversions"), format: count },
];

function createTile({ id, title }) {
  const parts = [element("dt", {}, title), element("dd"), element("dd")];
  const trend = element("dd", { className: "trend", role: "img" });
  return element("div", { className: "card", id: `tile-${id}` }, ...parts, trend);
}

function updateTile({ children: [, figure, detail, trend] }, { of, format }, rows, dates) {
  const text = (amount) => (amount === null ? NONE : format(amount));
  const amounts = dates.map((date) => of(rows.filter((row) => row.date === date)));
  const most = Math.max(...amounts) || 1;
  setText(figure, text(amounts.at(-1)));
  setText(detail, dates.length > 1 ? `${text(of(rows))} over ${dates.length} days` : "");
  const bars = amounts.map((amount, at) => {
    const bar = Object.assign(span(""), { title: `${days(dates[at])}: ${text(amount)}` });
    bar.style.height = `${(100 * Math.max(amount, 0)) / most}%`;
    return bar;
  });
  const label = bars.map(({ title }) => title).join("; ");
  if (trend.ariaLabel !== label) trend.replaceChildren(...bars);
  trend.ariaLabel = label;
}

// `answer` is { reply } or { error }, or null before the first.
export function showMoney(answer, { today, report_days, hasPrices, converts, aim }) {
  const rows = answer?.reply ?? [];
  const selling = hasPrices || sumOf(rows, "revenue") ? SELLING : [];
  const converting = converts ? CONVERTING : [];
  const tiles = aim.total ? [...converting, ...selling] : [...selling, ...converting];
  const length = Math.min(DAYS, report_days);
  const dates = Array.from({ length }, (_, at) => addDays(today, at + 1 - length));
  find("#money").hidden = !tiles.length || !length || !answer?.reply;
  if (find("#money").hidden) return;
  showRows(find("#money"), tiles, {
    key: ({ id }) => id,
    create: createTile,
    update: (tile, measure) => updateTile(tile, measure, rows, dates),
  });
}
