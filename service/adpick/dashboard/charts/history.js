// Share of traffic and rate, with one step for each period.

import { MODELS } from "../text/format.js";
import { element, find, span } from "../widgets/dom.js";
import { axis, chart, roomFor } from "./chart.js";
import { themeColour } from "./looks.js";

const FEWEST_STEPS = 12;
const ADS_WITH_RATES = 2;
// With fewer selections or expected clicks in a period, an ad's rate is mostly noise.
const FEWEST_SELECTIONS = 20;
const FEWEST_CLICKS = 3;

const DAY = "{D} {MMM}";
// uPlot's table of time formats: from this tick spacing in seconds, this format, and a second
// line at the start of each day.
const TIME_FORMATS = [
  [86400, DAY],
  [60, "{HH}:{mm}", `\n${DAY}`, null, `\n${DAY}`, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", `\n${DAY}`, null, `\n${DAY}`, null, null, null, 1],
];

const [drawShares, drawRates] = [chart(find("#shares")), chart(find("#rates"))];

// Every period from the first on, with null for one without traffic and one more to end the last.
function timeline({ periods, resolution }) {
  const first = periods[0].start;
  const steps = Math.max(FEWEST_STEPS, (periods.at(-1).start - first) / resolution + 1);
  const byStart = new Map(periods.map((period) => [period.start, period]));
  const times = Array.from({ length: steps + 1 }, (_, step) => first + step * resolution);
  return { times, steps: times.map((time) => byStart.get(time) ?? null) };
}

function sharesOptions({ ads }, steps, looks) {
  const ids = [...ads, null];
  const stacked = steps.map((period) => {
    if (!period?.selections) return ids.map(() => null);
    let below = 0;
    return [...period.ads.map((ad) => (below += ad?.share ?? 0)), 1];
  });
  const paths = uPlot.paths.bars({ align: 1, size: [0.92, Infinity], gap: 0 });
  // The bars are drawn tallest first. Faded patterns are translucent, so each gets a backing.
  const layers = ids.map((id, at) => ({ id, tops: stacked.map((tops) => tops[at]) })).reverse();
  const bar = (fill) => ({ fill, paths, width: 0 });
  return {
    series: layers.flatMap(({ id }) => [bar(themeColour("card")), bar(looks.of(id).pattern)]),
    columns: layers.flatMap(({ tops }) => [tops, tops]),
    range: [0, 1],
    tick: MODELS.bernoulli.tick,
  };
}

function showKey(lines) {
  const entries = lines.map(({ text, stroke, dash = [], width }) => {
    const sample = element("canvas", {
      width: 24 * devicePixelRatio,
      height: 4 * devicePixelRatio,
    });
    const pen = Object.assign(sample.getContext("2d"), {
      strokeStyle: stroke,
      lineWidth: width * devicePixelRatio,
    });
    pen.setLineDash(dash);
    pen.moveTo(0, sample.height / 2);
    pen.lineTo(sample.width, sample.height / 2);
    pen.stroke();
    return span("id", sample, text);
  });
  find("#rates-key").replaceChildren(...entries);
}

function ratesOptions({ ads, resolution }, steps, looks, model) {
  const clicks = model === MODELS.bernoulli;
  const known = steps.filter((period) => period?.selections);
  const typical = known.reduce((sum, { rate }) => sum + rate, 0) / known.length;
  const enough = Math.max(FEWEST_SELECTIONS, clicks ? FEWEST_CLICKS / typical : 0);
  const adRates = (id) =>
    steps.map((period) => {
      const ad = period?.ads[ads.indexOf(id)];
      return ad && (ad.selections >= enough || id === looks.picked) ? ad.rate : null;
    });
  const followed = looks.picked === null ? ads.slice(0, ADS_WITH_RATES) : [looks.picked];
  const lines = [
    {
      text: "All ads",
      rates: steps.map((period) => period?.rate ?? null),
      stroke: themeColour("ink"),
      width: 2.5,
    },
    ...followed.map((id) => {
      const { colour, dash } = looks.of(id);
      return { text: id, rates: adRates(id), stroke: colour, dash, width: 1.5 };
    }),
  ];
  showKey(lines.filter(({ rates }) => rates.some((rate) => rate !== null)));
  const rates = lines.flatMap((line) => line.rates);
  const [low, high] = [Math.min(0, ...rates), Math.max(0, ...rates)];
  const top = high + (high - low) * 0.1 || 0.01;
  return {
    series: lines.map(({ stroke, dash, width }) => ({ stroke, dash, width, paths: stepPaths })),
    columns: lines.map((line) => line.rates),
    range: [low * 1.1, clicks ? Math.min(top, 1) : top],
    tick: model.tick,
  };
}

// uPlot's own steps end at the last point, which would hide a period that precedes a gap.
function stepPaths(plot, series) {
  const stroke = new Path2D();
  const [times, rates] = [plot.data[0], plot.data[series]];
  const x = (at) => plot.valToPos(times[at], "x", true);
  rates.forEach((rate, at) => {
    if (rate === null) return;
    const y = plot.valToPos(rate, "y", true);
    if (at && rates[at - 1] !== null) stroke.lineTo(x(at), y);
    else stroke.moveTo(x(at), y);
    stroke.lineTo(x(at + 1), y);
  });
  return { stroke };
}

// Calls `onHover` with the period under the pointer, or with null if it had no traffic.
export function showHistoryCharts(history, model, looks, onHover) {
  const { times, steps } = timeline(history);
  const onCursor = (plot) => {
    const time = plot.posToVal(plot.cursor.left, "x");
    const step = Math.floor((time - times[0]) / history.resolution);
    if (plot.cursor.left >= 0) onHover(steps[step] ?? null);
  };
  const plot = (draw, { series, columns, range, tick }) => {
    const size = (_, labels) => roomFor(labels ?? []);
    const axes = [
      axis({ size: 42, space: 64, values: TIME_FORMATS, grid: { show: false } }),
      axis({ size, space: 36, values: (_, ticks) => ticks.map(tick) }),
    ];
    const scales = { x: { range: [times[0], times.at(-1)] }, y: { range } };
    draw({ axes, scales, series, padding: [10, 30, 0, 0], onCursor }, [times, ...columns]);
  };
  plot(drawShares, sharesOptions(history, steps, looks));
  plot(drawRates, ratesOptions(history, steps, looks, model));
}
