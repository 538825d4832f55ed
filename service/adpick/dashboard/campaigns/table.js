// The table of campaigns, with those that need attention first. As in the table of ads, no row
// moves while it is in view.

import { count } from "../text/format.js";
import { find, setText, showRows } from "../widgets/dom.js";
import { lastPage, offsetOf, pager } from "../widgets/pager.js";
import { campaignRow } from "./row.js";

const PAGE_SIZE = 8;
const URGENCY = ["behind", "serving", "capped", "scheduled", "paused", "ended"];

const byUrgency = (a, b) =>
  URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state) ||
  b.spend_today - a.spend_today ||
  a.id.localeCompare(b.id, [], { numeric: true });

export const countBehind = (campaigns) =>
  campaigns.filter(({ state }) => state === "behind").length;

const [section, body] = ["#campaigns", "#campaigns tbody"].map(find);
const [searchBox, behind] = ["#campaign-search", "#behind"].map(find);
const showPager = pager(section, PAGE_SIZE, draw);
let placement = null;
// By id.
let places = new Map();
let [page, inView] = [1, false];

function sort() {
  places = new Map(placement.campaigns.toSorted(byUrgency).map(({ id }, at) => [id, at]));
}

function draw(wanted) {
  const search = searchBox.value.trim().toLowerCase();
  // One that has just been booked goes first, where it is seen.
  const placeOf = ({ id }) => places.get(id) ?? -1;
  const matching = placement.campaigns
    .filter(({ id }) => id.toLowerCase().includes(search))
    .sort((a, b) => (b.id === search) - (a.id === search) || placeOf(a) - placeOf(b));
  page = Math.min(wanted, lastPage(matching.length, PAGE_SIZE));
  showPager(page, matching.length, "No campaign matches.");
  showRows(body, matching.slice(offsetOf(page, PAGE_SIZE), page * PAGE_SIZE), {
    key: ({ id }) => id,
    create: ({ id }) => campaignRow(id),
    update: (row, campaign) => row.update(campaign, placement),
  });
}

searchBox.addEventListener("input", () => draw(1));
behind.addEventListener("click", () => {
  searchBox.value = "";
  sort();
  draw(1);
});
new IntersectionObserver((seen) => (inView = seen.at(-1).isIntersecting)).observe(body);

export function showCampaigns(latest) {
  placement = latest;
  const { campaigns } = latest;
  section.hidden = !campaigns.length;
  searchBox.hidden = campaigns.length <= PAGE_SIZE && !searchBox.value;
  behind.hidden = !countBehind(campaigns);
  setText(behind, `${count(countBehind(campaigns))} behind`);
  if (!inView && !body.matches(":focus-within")) sort();
  draw(page);
}
