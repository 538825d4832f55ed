// One campaign's row: its terms, its delivery against the line, its spend and its buttons.

import { askForTerms, toggleCampaign } from "../actions/campaigns.js";
import { searchAds } from "../ads/table.js";
import { count, counted, days, moment, money, NONE, share, unitPrice } from "../text/format.js";
import { element, rowHeader, setText, span } from "../widgets/dom.js";
import { pauseButton } from "../widgets/pause-button.js";

const isDate = (time) => !time.includes(":");
const when = (time) => (isDate(time) ? days(time) : moment(Date.parse(time) / 1000));

function describeFlight({ starts_at: start, ends_at: end }) {
  if (start && end) return isDate(start + end) ? days(start, end) : `${when(start)} – ${when(end)}`;
  return start ? `from ${when(start)}` : end && `until ${when(end)}`;
}

function describeTerms(campaign) {
  const { cpm, cpc } = campaign;
  const price = cpm ? `${unitPrice(cpm)} CPM` : cpc && `${unitPrice(cpc)} CPC`;
  return [price, describeFlight(campaign)]
    .filter(Boolean)
    .map((term) => ` · ${term}`)
    .join("");
}

function describePace({ state, goal, delivered, delivered_today, due, projected }) {
  if (goal === null) return `${count(delivered_today)} today`;
  if (delivered >= goal) return "goal met";
  if (state === "scheduled") return "not started";
  if (state === "ended") return `ended at ${share(delivered / goal)} of its goal`;
  const outlook = state === "behind" ? ` · heading for ${share(projected / goal)}` : "";
  return `${count(due)} due by now${outlook}`;
}

// A figure, a bar with a mark for where it should be by now, and a line of detail.
function gauge(label) {
  const [figure, fill, mark, detail] = ["", "fill", "mark", "detail muted"].map((it) => span(it));
  const bar = span("meter", fill, mark);
  const cell = element("td", { className: "gauge text" }, figure, bar, detail);
  cell.dataset.label = label;
  function show(text, note, had, whole, due = null) {
    const along = (part) => `${Math.min((100 * part) / whole, 100)}%`;
    setText(figure, text);
    setText(detail, note);
    bar.hidden = !whole;
    mark.hidden = !due || had >= whole;
    fill.style.width = along(had);
    mark.style.left = along(due);
  }
  return [cell, show];
}

// Returns the row, with an `update` method.
export function campaignRow(id) {
  let campaign, placement;
  const [state, terms] = [span("state"), span("")];
  const ads = element("button", { className: "link", onclick: () => searchAds(`campaign=${id}`) });
  const [[delivery, showDelivery], [spending, showSpend]] = ["Delivery", "Spend"].map(gauge);
  const edit = element("button", { ariaLabel: `Edit ${id}` }, "Edit");
  edit.onclick = () => askForTerms(campaign, placement);
  const toggle = pauseButton(`the campaign ${id}`, () => toggleCampaign(campaign));
  const row = element(
    "tr",
    {},
    rowHeader(span("id", id), span("detail muted", ads, terms)),
    delivery,
    spending,
    element("td", { className: "standing" }, state),
    element("td", { className: "buttons editing" }, edit, toggle),
  );

  function update(newCampaign, newPlacement) {
    [campaign, placement] = [newCampaign, newPlacement];
    const { goal, delivered, due, spend, spend_today, budget, daily_budget } = campaign;
    const of = (text, limit, format) => (limit === null ? text : `${text} of ${format(limit)}`);
    const [inAll, today] = [
      of(money(spend), budget, money),
      of(money(spend_today), daily_budget, money),
    ];
    showDelivery(of(count(delivered), goal, count), describePace(campaign), delivered, goal, due);
    if (!(spend || campaign.cpm || campaign.cpc)) showSpend(NONE, "no price");
    else if (budget === null) showSpend(inAll, `${today} today`, spend_today, daily_budget);
    else showSpend(inAll, `${today} today`, spend, budget);
    row.dataset.state = campaign.state;
    setText(state, campaign.state);
    setText(ads, campaign.ads ? counted(campaign.ads, "ad") : "No ads");
    ads.classList.toggle("error", !campaign.ads);
    setText(terms, describeTerms(campaign));
    toggle.show(campaign);
  }

  return Object.assign(row, { update });
}
