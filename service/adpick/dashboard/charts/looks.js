// Gives each leading ad a colour, a hatching and a dash, so that colour is never the only cue.

import { element } from "../widgets/dom.js";

const TILE = 8;
// Strokes across a tile, as SVG paths. The diagonals also cross the corners, so that tiles join.
const RISING = "M0,8 L8,0 M-1,1 L1,-1 M7,9 L9,7";
const FALLING = "M0,0 L8,8 M-1,7 L1,9 M7,-1 L9,1";
const LEVEL = "M0,4 H8";
const UPRIGHT = "M4,0 V8";
const DOTS = "M3,4 H5";
const PEAKS = "M1,6 L4,2 M4,2 L7,6";
const BRICKS = "M0,2 H4 M4,6 H8";
const MESH = RISING + FALLING;
const GRID = LEVEL + UPRIGHT;
const HATCHINGS = ["", RISING, DOTS, FALLING, LEVEL, MESH, UPRIGHT, GRID, PEAKS, BRICKS];
const DASHES = [[], [8, 3], [2, 3], [9, 3, 2, 3], [4, 4]];

const darkness = matchMedia("(prefers-color-scheme: dark)");
const cache = new Map();

export const onThemeChange = (listener) => darkness.addEventListener("change", listener);
export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function makeLook(colourName, hatching, dash, faded) {
  const size = Math.round(TILE * devicePixelRatio);
  const tile = element("canvas", { width: size, height: size });
  const pen = tile.getContext("2d");
  const colour = themeColour(colourName) + (faded ? "38" : "");
  pen.scale(size / TILE, size / TILE);
  pen.fillStyle = colour;
  pen.fillRect(0, 0, TILE, TILE);
  pen.strokeStyle = `${themeColour("card")}99`;
  pen.stroke(new Path2D(hatching));
  return {
    colour,
    wash: themeColour(colourName) + (faded ? "00" : "14"),
    dash: dash.map((length) => length * devicePixelRatio),
    pattern: pen.createPattern(tile, "repeat"),
    background: `url(${tile.toDataURL()}) 0 0 / ${TILE}px`,
  };
}

export class Looks {
  // The ad that the reader has picked out; the others fade.
  picked = null;
  #places = new Map();

  // An ad keeps its look for as long as it stays among `ids`.
  assign(ids) {
    for (const id of this.#places.keys()) if (!ids.includes(id)) this.#places.delete(id);
    if (!ids.includes(this.picked)) this.picked = null;
    for (const id of ids.filter((id) => !this.#places.has(id))) {
      const taken = [...this.#places.values()];
      const free = HATCHINGS.findIndex((_, place) => !taken.includes(place));
      this.#places.set(id, free);
    }
  }

  togglePicked(id) {
    this.picked = this.picked === id ? null : id;
  }

  has(id) {
    return this.#places.has(id);
  }

  // Any id but a leader's gets the plain look of "other ads".
  of(id) {
    const place = this.#places.get(id);
    const faded = this.picked !== null && this.picked !== id;
    const key = [place, faded, darkness.matches, devicePixelRatio].join();
    if (!cache.has(key)) {
      const parts = this.has(id)
        ? [`ad-${place}`, HATCHINGS[place], DASHES[place % DASHES.length]]
        : ["others", "", []];
      cache.set(key, makeLook(...parts, faded));
    }
    return cache.get(key);
  }
}
