// Gives each leading ad a colour, a hatching and a dash, so that colour is never the only cue.

const TILE = 8;
// Strokes across a tile, as [x1, y1, x2, y2].
const RISING = [
  [0, 8, 8, 0],
  [-1, 1, 1, -1],
  [7, 9, 9, 7],
];
const FALLING = [
  [0, 0, 8, 8],
  [-1, 7, 1, 9],
  [7, -1, 9, 1],
];
const LEVEL = [[0, 4, 8, 4]];
const UPRIGHT = [[4, 0, 4, 8]];
const HATCHINGS = [
  [],
  RISING,
  [[3, 4, 5, 4]],
  FALLING,
  LEVEL,
  [...RISING, ...FALLING],
  UPRIGHT,
  [...LEVEL, ...UPRIGHT],
  [
    [1, 6, 4, 2],
    [4, 2, 7, 6],
  ],
  [
    [0, 2, 4, 2],
    [4, 6, 8, 6],
  ],
];
const DASHES = [[], [8, 3], [2, 3], [9, 3, 2, 3], [4, 4]];

const darkness = matchMedia("(prefers-color-scheme: dark)");
const cache = new Map();

export const onThemeChange = (listener) => darkness.addEventListener("change", listener);
export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function makeLook(colourName, hatching, dash, faded) {
  const size = Math.round(TILE * devicePixelRatio);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
  const pen = tile.getContext("2d");
  const colour = themeColour(colourName) + (faded ? "38" : "");
  pen.scale(size / TILE, size / TILE);
  pen.fillStyle = colour;
  pen.fillRect(0, 0, TILE, TILE);
  pen.strokeStyle = `${themeColour("card")}99`;
  for (const [x1, y1, x2, y2] of hatching) {
    pen.moveTo(x1, y1);
    pen.lineTo(x2, y2);
  }
  pen.stroke();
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
      this.#places.set(
        id,
        HATCHINGS.findIndex((_, place) => !taken.includes(place)),
      );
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
        : ["others", [], []];
      cache.set(key, makeLook(...parts, faded));
    }
    return cache.get(key);
  }
}
