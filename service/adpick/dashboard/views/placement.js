// One placement's page. Each poll brings the overview and the campaigns; the rest comes less often.

import { askToAdd } from "../actions/ads.js";
import { askToBook } from "../actions/campaigns.js";
import { askForHoldout, askForSettings, askToReset } from "../actions/placement.js";
import { adParameters, showAds, takeAds } from "../ads/table.js";
import { showCampaigns } from "../campaigns/table.js";
import { showCurves } from "../charts/curves.js";
import { Looks, onThemeChange } from "../charts/looks.js";
import { choiceFromAddress, placementName, toAddress } from "../data/address.js";
import { read } from "../data/api.js";
import { occasional, refresh } from "../data/poller.js";
import { showAudiences } from "../panels/audiences.js";
import { showBars } from "../panels/bars.js";
import { isNew, showGettingStarted } from "../panels/getting-started.js";
import { showHistory } from "../panels/history.js";
import { readLift, showLift } from "../panels/lift.js";
import { readRecentDays, showMoney } from "../panels/money.js";
import { offerReport } from "../panels/report.js";
import { showSlots } from "../panels/slots.js";
import { showTiles } from "../panels/tiles.js";
import { counted, dateIn, joined, MODELS, OBJECTIVES } from "../text/format.js";
import { find, keepingStill, setText } from "../widgets/dom.js";

function describeSettings(placement) {
  const { zones, separate_by, reward_model, unanswered, default_bid } = placement;
  return joined(" · ", [
    counted(placement.total, "ad"),
    zones.length && counted(zones.length, "zone"),
    `${placement.policy} policy`,
    placement.objective !== "clicks" && `aims at ${placement.objective}`,
    reward_model !== "bernoulli" && `${reward_model} rewards`,
    unanswered === "ignore" && "unanswered selections are ignored",
    separate_by.length && `one ad of each ${separate_by.join(" and ")} a page`,
    default_bid && `default bid ${default_bid}`,
    placement.timezone,
  ]);
}

// The overview, and what several panels conclude from it.
function interpret(overview) {
  const { reward_model, noise_sd, totals, ranks_by_bid, policy, zones, context } = overview;
  const model = MODELS[reward_model];
  const aim = OBJECTIVES[overview.objective] ?? model;
  return {
    ...overview,
    model,
    aim,
    converts: overview.converts || aim !== model,
    audienceNames: policy === "adaptive" && zones.length ? [...context, "zone"] : context,
    hasPrices: Boolean(
      overview.default_bid ||
      overview.leaders.some(({ bid }) => bid) ||
      overview.campaigns.some(({ cpc, cpm }) => cpc || cpm),
    ),
    today: dateIn(overview.timezone, overview.history.now),
    ranking: ranks_by_bid ? `${aim.shortRateName} × bid` : aim.rateName.toLowerCase(),
    // A model that learns its scale from the rewards has none until one is not zero.
    hasEstimates:
      overview.axis !== null &&
      (model === MODELS.bernoulli || noise_sd !== null || totals.successes > 0),
  };
}

export function placementView() {
  const looks = new Looks();
  const earnings = occasional(() => readRecentDays(latest.today), drawOccasional);
  const lift = occasional(readLift, drawOccasional);
  const audiences = occasional(() => read("context"), drawOccasional);
  const [resolution, zone] = ["#resolution", "#zone"].map(find);
  let latest = null;

  function drawOccasional() {
    keepingStill(() => {
      showMoney(earnings.answer, latest);
      showLift(lift.answer, latest);
      showAudiences(audiences.answer, latest, looks);
    });
  }

  function draw() {
    if (!latest?.total) return;
    looks.assign(latest.leaders.map(({ id }) => id));
    showTiles(latest);
    showBars(latest, looks, (id) => {
      looks.togglePicked(id);
      draw();
    });
    showCurves(latest, looks);
    showSlots(latest);
    drawOccasional();
    showHistory(latest.history, latest.model, looks);
    showAds(latest, looks);
  }

  // Each is fetched at once when something that it depends on has been changed.
  function fetchOccasional({ holdout, audienceNames, history, leaders, today, report_days, aim }) {
    const resting = leaders.filter(({ state }) => state !== "serving").map(({ id }) => id);
    lift.want([holdout, history.started]);
    if (report_days) earnings.want([today, report_days]);
    if (audienceNames.length)
      audiences.want([audienceNames, aim.total, history.started, resting.sort()]);
  }

  document.title = `${placementName} · adpick`;
  setText("#name", placementName);
  find("#no-ads").after(find("#getting-started"));
  for (const [button, askFor] of Object.entries({
    "#add-ads": askToAdd,
    "#book": askToBook,
    "#edit-settings": askForSettings,
    "#reset": askToReset,
    "#holdout": askForHoldout,
  }))
    find(button).addEventListener("click", () => askFor(latest));
  zone.addEventListener("change", () => refresh());
  resolution.value = choiceFromAddress(
    "period",
    Array.from(resolution, ({ value }) => value),
  );
  resolution.addEventListener("change", () => {
    toAddress({ period: resolution.value });
    refresh();
  });
  onThemeChange(draw);

  return {
    root: find("#placement"),
    async load() {
      const choices = Object.entries({ resolution: resolution.value, zone: zone.value });
      const chosen = choices.filter(([, value]) => value);
      const overview = await read("overview", [...adParameters(), ...chosen]);
      const booked = overview.total_campaigns ? await read("campaigns") : { campaigns: [] };
      return { ...overview, ...booked };
    },
    show(overview) {
      latest = interpret(overview);
      setText("#settings", describeSettings(latest));
      for (const part of ["#headlines", "#learnt", "#reset"]) find(part).hidden = !latest.total;
      find("#no-ads").hidden = latest.total > 0;
      showCampaigns(latest);
      showGettingStarted(isNew(latest), latest);
      offerReport(latest);
      takeAds(latest);
      draw();
      if (latest.total) fetchOccasional(latest);
    },
  };
}
