// The list of placements, a page at a time.

import { placementAddress, toAddress } from "../data/address.js";
import { call } from "../data/api.js";
import { isNew, showGettingStarted } from "../panels/getting-started.js";
import { count, MODELS, observedRate } from "../text/format.js";
import { element, find, rowHeader, setCells, showRows } from "../widgets/dom.js";
import { lastPage, offsetOf, pageFromAddress, pager } from "../widgets/pager.js";

const PAGE_SIZE = 50;
const byProgress = (a, b) => b.totals.selections - a.totals.selections || b.total - a.total;

function createRow({ name }) {
  const link = element("a", { href: placementAddress(name), className: "id" }, name);
  return element("tr", {}, rowHeader(link));
}

function updateRow(row, { totals, reward, total, policy, reward_model, unanswered }) {
  const model = MODELS[reward_model];
  setCells(row, 1, [
    count(totals.selections),
    model.rate(observedRate(reward, totals, unanswered)),
    model.reward(reward),
    count(total),
    model === MODELS.bernoulli ? policy : `${policy}, ${reward_model}`,
  ]);
}

export function listView(refresh) {
  const [root, finder] = ["#placements", "#finder"].map(find);
  const rows = { key: ({ name }) => name, create: createRow, update: updateRow };
  const showPager = pager(root, PAGE_SIZE, turn);
  let page = pageFromAddress();

  function turn(wanted) {
    page = wanted;
    toAddress({ page: page > 1 && page });
    refresh();
  }

  finder.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(placementAddress(finder.elements.placement.value.trim()));
  });

  return {
    root,
    load: () => call("GET", `placements?offset=${offsetOf(page, PAGE_SIZE)}&limit=${PAGE_SIZE}`),
    show({ placements, total }) {
      if (page > lastPage(total, PAGE_SIZE)) return turn(lastPage(total, PAGE_SIZE));
      const clicksOnly = placements.every(({ reward_model }) => reward_model === "bernoulli");
      const titles = clicksOnly
        ? ["Click rate", "Clicks"]
        : ["Click rate or mean", "Clicks or reward"];
      setCells(root.querySelector("thead tr"), 2, titles);
      showRows(root.querySelector("tbody"), placements, rows);
      showPager(page, total, "");
      finder.hidden = total <= PAGE_SIZE;
      const [furthest] = placements.toSorted(byProgress);
      showGettingStarted(finder.hidden && placements.every(isNew), furthest);
    },
  };
}
