// What the charts share: a uPlot that fits its box, themed axes, and labels beside the lines.

import { themeColour } from "./looks.js";

const FONT = "system-ui, sans-serif";

export function axis(options) {
  const line = { stroke: () => themeColour("line"), width: 1 };
  return {
    stroke: () => themeColour("muted"),
    font: `12px ${FONT}`,
    grid: line,
    ticks: { ...line, size: 4 },
    ...options,
  };
}

// The room that an axis's longest label needs, in pixels.
export const roomFor = (labels) => 18 + 7.5 * Math.max(3, ...labels.map(({ length }) => length));

// Returns a function that draws `series` (styles) and `data` in `box`, afresh each time.
// `labels` gives [{text, x, y}], most important first.
export function chart(box) {
  let plot = null;
  let pointer = null;
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  new ResizeObserver(() => box.clientWidth && plot?.setSize(size())).observe(box);
  box.addEventListener("mouseleave", () => (pointer = null));
  box.addEventListener(
    "mousemove",
    () => (pointer = { left: plot.cursor.left, top: plot.cursor.top }),
  );

  return function draw({ series, labels = [], onCursor, ...options }, data) {
    plot?.destroy();
    // uPlot's first series is the x axis.
    options.series = [{}, ...series.map((style) => ({ ...style, points: { show: false } }))];
    const cursor = {
      show: Boolean(onCursor),
      y: false,
      points: { show: false },
      drag: { x: false },
      ...pointer,
    };
    const hooks = {
      draw: [(drawn) => drawLabels(drawn, labels)],
      setCursor: onCursor ? [onCursor] : [],
    };
    plot = new uPlot({ ...size(), legend: { show: false }, cursor, hooks, ...options }, data, box);
  };
}

// A label that would cover an earlier one is left out.
function drawLabels(plot, labels) {
  const { ctx: pen, bbox } = plot;
  const height = 15 * devicePixelRatio;
  const placed = [];
  pen.save();
  Object.assign(pen, {
    font: `600 ${12 * devicePixelRatio}px ${FONT}`,
    textAlign: "left",
    textBaseline: "bottom",
    fillStyle: themeColour("ink"),
    strokeStyle: themeColour("card"),
    lineWidth: 3 * devicePixelRatio,
    lineJoin: "round",
  });
  pen.setLineDash([]);
  for (const label of labels) {
    const { text } = label;
    const width = Math.min(pen.measureText(text).width, bbox.width);
    const centred = plot.valToPos(label.x, "x", true) - width / 2;
    const left = Math.max(bbox.left, Math.min(centred, bbox.left + bbox.width - width));
    const bottom = Math.max(height, plot.valToPos(label.y, "y", true) - height / 5);
    const covers = (other) =>
      left < other.right && left + width > other.left && Math.abs(bottom - other.bottom) < height;
    if (placed.some(covers)) continue;
    placed.push({ left: left - height / 3, right: left + width + height / 3, bottom });
    pen.strokeText(text, left, bottom, width);
    pen.fillText(text, left, bottom, width);
  }
  pen.restore();
}
