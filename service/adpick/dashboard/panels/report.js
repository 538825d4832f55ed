// The daily report for a range of dates. It is fetched only when it is asked for.

import { placementName } from "../data/address.js";
import { placementPath, read, send } from "../data/api.js";
import { addDays, counted, days } from "../text/format.js";
import { element, find, setEnabled, setText } from "../widgets/dom.js";
import { offsetOf, pager } from "../widgets/pager.js";
import { describeLift, readLift, selectionsOf } from "./lift.js";
import { readDays } from "./money.js";
import { showReportRows } from "./report-table.js";

const PAGE_SIZE = 25;
const USUAL_DAYS = 7;
// A browser needs a moment to start saving a file.
const FILE_KEPT_MS = 60_000;

const [section, form, complaint] = ["#report", "#report form", "#report .error"].map(find);
const { from, to, show, csv } = form.elements;
const showPager = pager(section, PAGE_SIZE, (page) => work(show, () => showPage(page)));
let placement = null;
let working = false;
// What the rows on show are of, which the fields may since have left.
let [dates, by, byDate] = [[], [], []];

async function work(button, task) {
  if (working) return;
  const label = button.textContent;
  working = true;
  setText(complaint, "");
  setText(button, "Loading…");
  for (const each of [show, csv]) setEnabled(each, false);
  await task().catch((error) => setText(complaint, error.message));
  working = false;
  setText(button, label);
  for (const each of [show, csv]) setEnabled(each, true);
}

async function showPage(page) {
  const range = Object.entries({ by, offset: offsetOf(page, PAGE_SIZE), limit: PAGE_SIZE });
  const { rows, matching } = await read("report", [...dates, ...range]);
  showReportRows(rows, by, byDate, placement);
  const { from: first = "", to: last = "9" } = Object.fromEntries(dates);
  const oldest = addDays(placement.today, 1 - placement.report_days);
  const lost = first < oldest ? `Days before ${days(oldest)} are no longer kept.` : "";
  setText("#report-lost", lost);
  const quiet = `No traffic on ${lost ? "the days that are kept" : "these days"}.`;
  showPager(page, matching, last < oldest ? "" : quiet);
}

async function showReport(wanted, splits) {
  const [lift, sums] = await Promise.all([readLift(wanted), readDays(wanted)]);
  [dates, by, byDate] = [wanted, splits, sums];
  await showPage(1);
  const [title, figure, detail] = selectionsOf(lift) ? describeLift(lift, placement) : [];
  setText("#report-lift", title ? `${title}: ${figure}. ${detail}` : "");
  find("#report-rows").hidden = false;
}

async function saveCsv(wanted, splits) {
  const query = new URLSearchParams([...wanted, ["by", splits], ["format", "csv"]]);
  const href = URL.createObjectURL(await send(`${placementPath()}/report?${query}`));
  const file = [placementName, ...wanted.map(([, date]) => date)].join("_");
  element("a", { href, download: `${file}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), FILE_KEPT_MS);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const wanted = [from, to].filter(({ value }) => value).map(({ name, value }) => [name, value]);
  const splits = new FormData(form).getAll("by");
  if (!splits.length) return setText(complaint, "Choose something to split the rows by.");
  if (event.submitter === csv) return work(csv, () => saveCsv(wanted, splits));
  work(show, () =>
    showReport(wanted, splits).catch((error) => {
      find("#report-rows").hidden = true;
      throw error;
    }),
  );
});

export function offerReport(latest) {
  if (!placement) {
    to.value = latest.today;
    from.value = addDays(latest.today, 1 - Math.min(USUAL_DAYS, latest.report_days));
  }
  placement = latest;
  const { report_days: kept, timezone } = placement;
  form.hidden = !kept;
  setText(
    "#report-span",
    kept
      ? `Exact figures, by days in ${timezone}. They are kept for ${counted(kept, "day")}.`
      : "Reports are turned off.",
  );
}
