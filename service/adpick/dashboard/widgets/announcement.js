// The line at the foot of the window that says how the last action went, and offers what follows.

import { find, setEnabled, setText } from "./dom.js";

const bar = find("#outcome");
const [message, offered, dismiss] = bar.children;
// What had the focus before the bar took it.
let origin = null;
// Whether the next Tab leads to the offer.
let isNext = false;

function leave() {
  if (bar.contains(document.activeElement)) origin?.focus({ preventScroll: true });
}

bar.addEventListener("focusin", ({ relatedTarget }) => {
  if (!bar.contains(relatedTarget)) origin = relatedTarget;
});
dismiss.addEventListener("click", () => announce(""));

// The bar comes last in the page, but the keyboard finds it right after what it is about.
addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || find("#dialog").open) return;
  const edge = event.shiftKey ? offered : dismiss;
  if (isNext && !event.shiftKey) {
    event.preventDefault();
    offered.focus();
  } else if (event.target === edge && origin?.isConnected) {
    if (event.shiftKey) event.preventDefault();
    leave();
  }
  isNext = false;
});
addEventListener("pointerdown", () => (isNext = false));

// `offer` is { verb, doing, act }. Its `act` ends by announcing its own outcome.
export function announce(text, offer = null) {
  leave();
  bar.classList.toggle("said", Boolean(text));
  setText(message, text);
  dismiss.hidden = !text;
  offered.hidden = !offer;
  isNext = Boolean(offer);
  if (!offer) return;
  setText(offered, offer.verb);
  setEnabled(offered, true);
  offered.onclick = () => {
    setText(offered, offer.doing);
    setEnabled(offered, false);
    offer.act();
  };
}
