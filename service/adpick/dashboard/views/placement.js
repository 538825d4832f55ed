// One placement's page. The overview brings most figures; the lift and audiences come less often.

import { adActions } from "../actions/ads.js";
import { changesTo } from "../actions/changes.js";
import { placementActions } from "../actions/placement.js";
import { adTable } from "../ads/table.js";
import { curveChart } from "../charts/curves.js";
import { Looks, onThemeChange } from "../charts/looks.js";
import { choiceFromAddress, toAddress } from "../data/address.js";
import { read } from "../data/api.js";
import { occasional } from "../data/poller.js";
import { showAudiences } from "../panels/audiences.js";
import { showBars } from "../panels/bars.js";
import { isNew, showGettingStarted } from "../panels/getting-started.js";
import { historyPanel } from "../panels/history.js";
import { readLift, showLift } from "../panels/lift.js";
import { reportPanel } from "../panels/report.js";
import { showSlots } from "../panels/slots.js";
import { showTiles } from "../panels/tiles.js";
import { counted, dateIn, MODELS } from "../text/format.js";
import { find, keepingStill, setText } from "../widgets/dom.js";

function describeSettings({ total, policy, reward_model, unanswered, default_bid }) {
  return [
    counted(total, "ad"),
    `${policy} policy`,
    `${reward_model} rewards`,
    `unanswered selections ${unanswered === "miss" ? "count as misses" : "are ignored"}`,
    ...(default_bid === null ? [] : [`default bid ${default_bid}`]),
  ].join(" · ");
}

// The overview, and what several panels conclude from it.
function interpret(overview) {
  const { reward_model, noise_sd, totals, ranks_by_bid } = overview;
  const model = MODELS[reward_model];
  return {
    ...overview,
    model,
    today: dateIn(overview.timezone, overview.history.now),
    ranking: ranks_by_bid ? `${model.shortRateName} × bid` : model.rateName.toLowerCase(),
    // A model that learns its scale from the rewards has none until one is not zero.
    hasEstimates: model === MODELS.bernoulli || noise_sd !== null || totals.successes > 0,
  };
}

export function placementView(name, refresh) {
  const looks = new Looks();
  const changes = changesTo(name, refresh);
  const actions = placementActions(changes);
  const table = adTable(adActions(changes), refresh);
  const [showCurves, showHistory, showReport] = [curveChart(), historyPanel(), reportPanel(name)];
  const lift = occasional(() => readLift(name), drawOccasional);
  const audiences = occasional(() => read(name, "context"), drawOccasional);
  const resolution = find("#resolution");
  let latest = null;

  function drawOccasional() {
    keepingStill(() => {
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
    table.draw(latest, looks);
  }

  // Each is fetched at once when something that it depends on has been changed.
  function fetchOccasional({ holdout, context, history, leaders }) {
    const resting = leaders.filter(({ state }) => state !== "serving").map(({ id }) => id);
    lift.want([holdout, history.started]);
    if (context.length) audiences.want([context, history.started, resting.sort()]);
  }

  document.title = `${name} · adpick`;
  setText("#name", name);
  find("#learnt").before(find("#getting-started"));
  find("#reset").addEventListener("click", actions.askToReset);
  find("#holdout").addEventListener("click", () => actions.askForHoldout(latest));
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
    load() {
      const period = resolution.value ? [["resolution", resolution.value]] : [];
      return read(name, "overview", [...table.parameters(), ...period]);
    },
    show(overview) {
      latest = interpret(overview);
      setText("#settings", describeSettings(latest));
      find("#learnt").hidden = find("#reset").hidden = latest.total === 0;
      showGettingStarted(isNew(latest), latest);
      showReport(latest);
      table.take(latest);
      draw();
      if (latest.total) fetchOccasional(latest);
    },
  };
}
