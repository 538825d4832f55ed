// Previous and Next under a table, with the range that it shows.

import { fromAddress } from "../data/address.js";
import { count } from "../text/format.js";
import { element, setEnabled, setText, span } from "./dom.js";

export function pageFromAddress() {
  return /^[1-9]\d{0,5}$/.test(fromAddress("page")) ? Number(fromAddress("page")) : 1;
}

export const offsetOf = (page, size) => (page - 1) * size;
export const lastPage = (total, size) => Math.max(Math.ceil(total / size), 1);

// A button calls `turn` with the page that is wanted, counted from 1, and scrolls to `section`.
export function pager(section, size, turn) {
  let shown = 1;
  const range = span("range muted");
  const [previous, next] = Object.entries({ Previous: -1, Next: 1 }).map(([text, step]) => {
    function onclick() {
      turn(shown + step);
      section.scrollIntoView();
    }
    return element("button", { onclick }, text);
  });
  section.querySelector(".pager").append(range, previous, next);

  return function show(page, total, ifEmpty) {
    shown = page;
    const [first, last] = [offsetOf(page, size) + 1, Math.min(page * size, total)];
    setText(range, total ? `${count(first)}–${count(last)} of ${count(total)}` : ifEmpty);
    setEnabled(previous, page > 1);
    setEnabled(next, last < total);
    previous.hidden = next.hidden = total <= size;
  };
}
