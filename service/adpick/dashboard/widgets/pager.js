// Previous and Next above a table, with the range that it shows. They stay under the pointer.

import { fromAddress } from "../data/address.js";
import { count } from "../text/format.js";
import { element, setEnabled, setText, span } from "./dom.js";

export function pageFromAddress() {
  return /^[1-9]\d{0,5}$/.test(fromAddress("page")) ? Number(fromAddress("page")) : 1;
}

export const offsetOf = (page, size) => (page - 1) * size;
export const lastPage = (total, size) => Math.max(Math.ceil(total / size), 1);

// A button calls `turn` with the page that is wanted, counted from 1.
export function pager(section, size, turn) {
  const [toolbar, rows] = [".toolbar", ".scrolls"].map((part) => section.querySelector(part));
  const range = span("range muted");
  let shown = 1;
  const [previous, next] = Object.entries({ Previous: -1, Next: 1 }).map(([text, step]) => {
    function onclick() {
      // A shorter page must not shorten the document, which would scroll it.
      rows.style.minHeight = `${Math.min(rows.offsetHeight, innerHeight)}px`;
      // The toolbar sticks to the top of the window. This brings the first row back under it.
      const hidden = rows.getBoundingClientRect().top - toolbar.getBoundingClientRect().bottom;
      scrollBy(0, Math.min(hidden, 0));
      turn(shown + step);
    }
    return element("button", { onclick }, text);
  });
  toolbar.append(span("pager", range, previous, next));

  return function show(page, total, ifEmpty) {
    shown = page;
    const [first, last] = [offsetOf(page, size) + 1, Math.min(page * size, total)];
    setText(range, total ? `${count(first)}–${count(last)} of ${count(total)}` : ifEmpty);
    setEnabled(previous, page > 1);
    setEnabled(next, last < total);
    previous.hidden = next.hidden = total <= size;
    if (next.hidden) rows.style.minHeight = "";
  };
}
