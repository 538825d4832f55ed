// Picks the view that the address names, and says when its figures cannot be trusted.

import { placementName } from "./data/address.js";
import { key, Refusal } from "./data/api.js";
import { refresh, startPolling } from "./data/poller.js";
import { clock } from "./text/format.js";
import { listView } from "./views/list.js";
import { placementView } from "./views/placement.js";
import { find, guardClicks, keepingStill, setText } from "./widgets/dom.js";

const view = placementName ? placementView() : listView();
const signIn = find("#sign-in");
let shownAt = null;

function warn(message) {
  const age = shownAt ? ` The figures below are from ${clock(shownAt)}.` : "";
  setText("#trouble", message ? message + age : "");
  find("#trouble").hidden = !message;
  document.body.classList.toggle("stale", Boolean(message));
  setText("#freshness", message ? "Not updating" : shownAt ? `Updated ${clock(shownAt)}` : "");
}

function hideFigures() {
  shownAt = null;
  view.root.hidden = find("#getting-started").hidden = true;
}

function show(figures) {
  shownAt = new Date();
  view.root.hidden = false;
  if (!signIn.hidden) view.root.focus();
  signIn.hidden = true;
  document.body.classList.toggle("read-only", key.readOnly);
  find("#sign-out").hidden = !key.get();
  warn("");
  view.show(figures);
}

function askForKey(refusal) {
  const complaint = refusal.status === 403 ? refusal.message : "That key was not accepted.";
  setText(signIn.querySelector(".error"), key.get() ? complaint : "");
  key.forget();
  hideFigures();
  warn("");
  find("#sign-out").hidden = true;
  signIn.hidden = false;
  signIn.elements.key.focus();
}

function fail(error) {
  if (error.status === 401 || (error.status === 403 && key.get())) {
    askForKey(error);
    return false;
  }
  if (error.status === 404) hideFigures();
  if (!(error instanceof Refusal)) reportError(error);
  keepingStill(() => warn(error.message));
  return error.status !== 422;
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(signIn.elements.key.value.trim());
  signIn.reset();
  refresh();
});

find("#sign-out").addEventListener("click", () => {
  key.forget();
  location.reload();
});

guardClicks();
startPolling({
  load: view.load,
  show: (figures) => keepingStill(() => show(figures)),
  fail,
  overdue: () => keepingStill(() => warn("The service is not answering.")),
});
