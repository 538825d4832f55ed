// Builds elements. Text always goes in as text, so an ad id can never become markup.

const STILL_PIXELS = 4;

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);
export const header = (scope, className, text) => element("th", { scope, className }, text);
export const rowHeader = (...children) => element("th", { scope: "row" }, ...children);

// `target` is an element or a selector. Unchanged text is left alone, so that highlighted text
// stays highlighted and an alert is read out once.
export function setText(target, text) {
  const node = typeof target === "string" ? find(target) : target;
  if (node.textContent !== text) node.textContent = text;
}

const rowKeys = new WeakMap();

// Gives `parent` one child for each item. Children are reused by key, so they keep the focus.
export function showRows(parent, items, { key, create, update }) {
  const existing = new Map([...parent.children].map((row) => [rowKeys.get(row), row]));
  const rows = items.map((item) => {
    const row = existing.get(key(item)) ?? create(item);
    rowKeys.set(row, key(item));
    update?.(row, item);
    return row;
  });
  if (rows.length === existing.size && rows.every((row, at) => row === parent.children[at])) return;
  const focused = document.activeElement;
  parent.replaceChildren(...rows);
  if (parent.contains(focused)) focused.focus({ preventScroll: true });
}

// Fills the cells of a table row from position `first` on.
export function setCells(row, first, texts) {
  texts.forEach((text, at) => setText(row.cells[first + at] ?? row.insertCell(), text));
}

// Not `disabled`, which would drop the keyboard's focus.
export const setEnabled = (button, enabled) => button.setAttribute("aria-disabled", !enabled);

export function setButton(button, text, label, enabled) {
  setText(button, text);
  button.ariaLabel = label;
  setEnabled(button, enabled);
}

function stopEvents(type, isUnwanted) {
  function listener(event) {
    if (!isUnwanted(event)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  document.addEventListener(type, listener, { capture: true });
}

export function guardClicks() {
  stopEvents("click", ({ target }) => target.closest('[aria-disabled="true"]'));
  // The first click of a double click may have put another button under the pointer.
  const changing = ":is(dialog, #outcome, tbody) button";
  stopEvents("click", ({ detail, target }) => detail > 1 && target.closest(changing));
  // So may a later click, unless the reader has done something to aim it.
  let last = null;
  for (const type of ["wheel", "keydown", "touchmove"])
    addEventListener(type, () => (last = null), { passive: true });
  addEventListener("pointermove", ({ x, y }) => {
    if (last && Math.hypot(x - last.x, y - last.y) > STILL_PIXELS) last = null;
  });
  stopEvents("click", ({ detail, target, x, y }) => {
    const button = target.closest("button");
    const isStill = detail && last && Math.hypot(x - last.x, y - last.y) <= STILL_PIXELS;
    if (isStill && button !== last.button && button?.matches("tbody button")) return true;
    last = { button, x, y };
  });
  stopEvents("keydown", ({ repeat, key }) => repeat && key === "Enter");
}

// Runs `draw`. If that moves the row under the pointer, scrolls to put the row back.
export function keepingStill(draw) {
  const row = find("tbody tr:hover");
  const [top, index] = [row?.getBoundingClientRect().top, row?.rowIndex];
  draw();
  if (top >= 0 && top < innerHeight && row.rowIndex === index)
    scrollBy(0, row.getBoundingClientRect().top - top);
}
