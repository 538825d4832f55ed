// The list of placements, a page at a time.

import { askToCreate } from "../actions/placement.js";
import { countBehind } from "../campaigns/table.js";
import { placementAddress, toAddress } from "../data/address.js";
import { call, read } from "../data/api.js";
import { occasional, refresh } from "../data/poller.js";
import { isNew, showGettingStarted } from "../panels/getting-started.js";
import { readDays, sumOf } from "../panels/money.js";
import { count, counted, dateIn, MODELS, money, NONE, observedRate } from "../text/format.js";
import { element, find, rowHeader, setCells, setText, showRows, span } from "../widgets/dom.js";
import { lastPage, offsetOf, pageFromAddress, pager } from "../widgets/pager.js";

const PAGE_SIZE = 50;
// The places of some columns.
const [REVENUE, VALUE, RATE, CAMPAIGNS] = [1, 2, 4, 7];
const byProgress = (a, b) => b.totals.selections - a.totals.selections || b.total - a.total;

function createRow({ name }) {
  const link = element("a", { href: placementAddress(name), className: "id" }, name);
  return element("tr", {}, rowHeader(link, " ", span("behind")));
}

// By name. One call at a time, since each may have to read a large placement.
async function readToday(placements) {
  const found = new Map();
  for (const { name, timezone, total, total_campaigns, report_days } of placements) {
    const today = [["from", dateIn(timezone, Date.now() / 1000)]];
    const rows = total && report_days ? await readDays(today, name) : [];
    const { campaigns = [] } = total_campaigns ? await read("campaigns", [], name) : {};
    const [revenue, value] = [sumOf(rows, "revenue"), sumOf(rows, "value")];
    found.set(name, { revenue, value, behind: countBehind(campaigns) });
  }
  return found;
}

function updateRow(row, placement, { revenue, value, behind } = {}) {
  const { totals, reward, total, total_campaigns, policy, reward_model, unanswered } = placement;
  const model = MODELS[reward_model];
  setText(row.querySelector(".behind"), behind ? `${counted(behind, "campaign")} behind` : "");
  setCells(row, 1, [
    revenue ? money(revenue) : NONE,
    value ? money(value) : NONE,
    count(totals.selections),
    model.rate(observedRate(reward, totals, unanswered)),
    model.reward(reward),
    count(total),
    total_campaigns ? count(total_campaigns) : NONE,
    model === MODELS.bernoulli ? policy : `${policy}, ${reward_model}`,
  ]);
}

export function listView() {
  const [root, finder] = ["#placements", "#finder"].map(find);
  const today = occasional(() => readToday(listed), draw);
  const showPager = pager(root, PAGE_SIZE, turn);
  let page = pageFromAddress();
  let listed = [];

  function draw() {
    const figures = today.answer?.reply ?? new Map();
    showRows(root.querySelector("tbody"), listed, {
      key: ({ name }) => name,
      create: createRow,
      update: (row, placement) => updateRow(row, placement, figures.get(placement.name)),
    });
    const isUsed = (name) => [...figures.values()].some((its) => its[name]);
    const hasCampaigns = listed.some(({ total_campaigns }) => total_campaigns);
    for (const { cells } of root.querySelectorAll("tr")) {
      cells[REVENUE].hidden = !isUsed("revenue");
      cells[VALUE].hidden = !isUsed("value");
      cells[CAMPAIGNS].hidden = !hasCampaigns;
    }
  }

  function turn(wanted) {
    page = wanted;
    toAddress({ page: page > 1 && page });
    refresh();
  }

  find("#create").addEventListener("click", askToCreate);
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
      setCells(root.querySelector("thead tr"), RATE, titles);
      listed = placements;
      draw();
      today.want(placements.map(({ name }) => name));
      showPager(page, total, "");
      finder.hidden = total <= PAGE_SIZE;
      const [furthest] = placements.toSorted(byProgress);
      showGettingStarted(finder.hidden && placements.every(isNew), furthest);
    },
  };
}
