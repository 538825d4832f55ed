// Builds elements. Text always goes in as text, so an ad id can never become markup.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves unchanged text alone, so that a selection survives and an alert is read out once.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const rowKeys = new WeakMap();

// Gives `parent` one child an item. A child lasts as long as its key, and so keeps the focus.
export function showRows(parent, items, { key, create, update }) {
  const existing = new Map([...parent.children].map((row) => [rowKeys.get(row), row]));
  const rows = items.map((item) => {
    const row = existing.get(key(item)) ?? create(item);
    rowKeys.set(row, key(item));
    update(row, item);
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

// Stops clicks on a button that is not enabled. Also stops the second click of a double click
// where the first has changed what lies under the pointer.
export function guardClicks() {
  function stopIf(unwanted, event) {
    if (!unwanted) return;
    event.preventDefault();
    event.stopPropagation();
  }
  const on = (type, listener) => document.addEventListener(type, listener, { capture: true });
  const isIn = ({ target }, selector) => target.closest(selector);
  const isSecond = (event) =>
    event.detail > 1 && isIn(event, ":is(dialog, #outcome, tbody) button");
  on("click", (event) => stopIf(isIn(event, '[aria-disabled="true"]') || isSecond(event), event));
  on("keydown", (event) => stopIf(event.repeat && event.key === "Enter", event));
}

// Scrolls by as much as `draw` has pushed the ad under the pointer, when panels above it grow.
export function keepingStill(draw) {
  const row = find("#ads tbody tr:hover");
  const [top, index] = [row?.getBoundingClientRect().top, row?.rowIndex];
  draw();
  if (top >= 0 && top < innerHeight && row.rowIndex === index)
    scrollBy(0, row.getBoundingClientRect().top - top);
}
