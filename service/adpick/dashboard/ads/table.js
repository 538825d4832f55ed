// The table of ads. The service sorts, searches and pages it.
//
// While the table is in view its rows stay where they are and only their figures change, since a
// row that moved would take a click that was meant for another.

import { choiceFromAddress, fromAddress, toAddress } from "../data/address.js";
import { refresh } from "../data/poller.js";
import { find, setText, showRows } from "../widgets/dom.js";
import { lastPage, offsetOf, pageFromAddress, pager } from "../widgets/pager.js";
import { adRow, columnsOf, isShown } from "./row.js";

const PAGE_SIZE = 25;
const TYPING_PAUSE_MS = 250;
const USUAL_SORT = "selections";

const [body, searchBox, sortAgain] = ["#ads tbody", "#search", "#sort-again"].map(find);
const headers = [...document.querySelectorAll("#ads [data-sort]")];
const query = {
  sort: choiceFromAddress("sort", [USUAL_SORT, ...headers.map(({ dataset }) => dataset.sort)]),
  order: choiceFromAddress("order", ["desc", "asc"]),
  search: (fromAddress("search") ?? "").trim().slice(0, searchBox.maxLength),
  page: pageFromAddress(),
};
const showPager = pager(find("#ads"), PAGE_SIZE, (page) => ask({ page }));
// The ads in their rows, each with its `number`.
let shown = [];
let [inView, asked] = [false, true];
let typing;

function ask(changes, delayMs = 0) {
  const { sort, order, search, page } = Object.assign(query, { page: 1 }, changes);
  const usual = sort === USUAL_SORT && order === "desc";
  toAddress({ search, sort: !usual && sort, order: !usual && order, page: page > 1 && page });
  clearTimeout(typing);
  typing = setTimeout(() => {
    asked = true;
    refresh();
  }, delayMs);
}

for (const header of headers) {
  const { sort } = header.dataset;
  const first = ["id", "state"].includes(sort) ? "asc" : "desc";
  header.firstChild.addEventListener("click", () => {
    const reversed = query.order === "asc" ? "desc" : "asc";
    ask({ sort, order: query.sort === sort ? reversed : first });
  });
}
searchBox.value = query.search;
searchBox.addEventListener("input", () => ask({ search: searchBox.value.trim() }, TYPING_PAUSE_MS));
sortAgain.addEventListener("click", () => {
  find("#ads .scrolls").focus({ preventScroll: true });
  ask({ page: query.page });
});
new IntersectionObserver((seen) => (inView = seen.at(-1).isIntersecting)).observe(body);

export function adParameters() {
  const { page, ...listing } = query;
  const range = { offset: offsetOf(page, PAGE_SIZE), limit: PAGE_SIZE };
  return [...Object.entries({ ...listing, ...range }), ...shown.map((ad) => ["keep", ad.number])];
}

// The same rows with fresh figures, and then any newcomers for which there is room.
function inPlace(kept, sorted) {
  const held = shown.map((ad, at) => ({ ...ad, ...(kept[at] ?? { state: "deleted" }) }));
  const newcomers = sorted.filter(({ number }) => !held.some((ad) => ad.number === number));
  return [...held, ...newcomers].slice(0, PAGE_SIZE);
}

// Takes the answer to `adParameters`.
export function takeAds({ ads, numbers, kept, matching }) {
  if (query.page > 1 && !ads.length) return ask({ page: lastPage(matching, PAGE_SIZE) });
  const sorted = ads.map((ad, at) => ({ ...ad, number: numbers[at] }));
  const holding = !asked && (inView || body.matches(":focus-within"));
  shown = holding ? inPlace(kept, sorted) : sorted;
  asked = false;
  const isSorted = String(shown.map((ad) => ad.number)) === String(numbers);
  sortAgain.classList.toggle("needless", isSorted);
  showPager(query.page, matching, "No ad matches.");
}

export function showAds(placement, looks) {
  for (const [column, [title]] of Object.entries(columnsOf(placement))) {
    const header = find(`#ads thead [data-column="${column}"]`);
    header.hidden = !isShown(column, placement);
    setText(header.firstElementChild ?? header, title);
  }
  for (const header of headers)
    header.ariaSort = header.dataset.sort === query.sort ? `${query.order}ending` : null;
  const audiences = placement.context.length ? ", over all audiences" : "";
  const cpm = placement.campaigns.some((each) => each.cpm) ? " or CPM price" : "";
  const pacing = placement.campaigns.length ? ", as well as pacing" : "";
  const slots = placement.slot_factors.length > 1 ? " Estimates are for the first slot." : "";
  setText(
    "#ranking",
    `The chance ranks the serving ads by ${placement.ranking}${cpm}${audiences}. It leaves out the bids and candidates that come with requests${pacing}, so traffic may rightly go to other ads.${slots}`,
  );
  showRows(body, shown, {
    key: ({ number }) => number,
    create: ({ id }) => adRow(id),
    update: (row, ad) => row.update(ad, placement, looks),
  });
}

export function searchAds(text) {
  searchBox.value = text;
  ask({ search: text });
  find("#ads").scrollIntoView();
  find("#ads .scrolls").focus({ preventScroll: true });
}
