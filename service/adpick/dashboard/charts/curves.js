// The leaders' posterior curves.

import { MODELS, shorten } from "../text/format.js";
import { find, setText } from "../widgets/dom.js";
import { axis, chart, roomFor } from "./chart.js";

const HOW_TO_READ = "Narrower is surer. Heights are compressed to keep wide curves visible.";
const ONLY_BY_CLICK = "Narrower is surer. Only ads that are sold by the click have a curve.";
const PER_THOUSAND = {
  rateName: "Revenue per 1,000",
  tick: (revenue) => MODELS.gaussian.tick(1000 * revenue),
};
const draw = chart(find("#curves"));

// Keeps a curve's shape, but brings its peak down to the square root.
function compress({ id, curve: { values, densities } }) {
  const peak = Math.max(...densities);
  const heights = densities.map((density) => density / Math.sqrt(peak || 1));
  return { id, values, heights, top: { x: values[densities.indexOf(peak)], y: Math.sqrt(peak) } };
}

export function showCurves({ leaders, axis: range, axis_in_money, aim, hasEstimates }, looks) {
  const { rateName, tick } = axis_in_money ? PER_THOUSAND : aim;
  const drawn = leaders.filter(({ curve }) => curve);
  const note = drawn.length < leaders.length ? ONLY_BY_CLICK : HOW_TO_READ;
  setText("#curves-title", `Where each ad's true ${rateName.toLowerCase()} lies`);
  find("#curves").hidden = !hasEstimates;
  setText("#curves-note", hasEstimates ? note : "Nothing has been earned yet.");
  if (!hasEstimates) return;
  const [low, high] = range;
  const ids = leaders.map(({ id }) => id);
  const margin = (high - low) * 0.03;
  const curves = drawn.map(compress);
  const inView = curves.filter(({ top }) => top.x >= low && top.x <= high);
  const named = inView.filter(({ id }) => looks.picked === null || looks.picked === id);
  const tallest = Math.max(...curves.map(({ top }) => top.y)) || 1;
  const series = curves.map(({ id }) => {
    const { colour, wash, dash } = looks.of(id);
    return { stroke: colour, fill: wash, dash, width: 2, spanGaps: true, pxAlign: 0 };
  });
  const room = roomFor([tick(Number(high.toPrecision(3)))]);
  draw(
    {
      padding: [4, room / 2, 0, room / 2],
      scales: {
        x: { time: false, range: [low - margin, high + margin] },
        y: { range: [0, 1.1 * tallest] },
      },
      axes: [
        axis({ size: 26, space: Math.max(70, room), values: (_, ticks) => ticks.map(tick) }),
        { show: false },
      ],
      series,
      labels: named.map(({ id, top }) => ({ text: shorten(id, ids), ...top })),
    },
    uPlot.join(curves.map(({ values, heights }) => [values, heights])),
  );
}
