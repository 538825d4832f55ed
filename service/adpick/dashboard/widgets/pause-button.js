// Pause and Resume, for an ad or a campaign.

import { element, setButton } from "./dom.js";

// It stays off for at least this long, so that a double click does not undo itself.
const SHORTEST_PRESS_MS = 500;

// Returns the button, with a `show` method that takes { status, state }.
export function pauseButton(called, toggle) {
  const button = element("button", { className: "editing" });
  let subject;
  let doing = null;

  function show(latest) {
    subject = latest;
    const verb = doing ?? (subject.status === "active" ? "Pause" : "Resume");
    setButton(button, verb, `${verb} ${called}`, !doing && subject.state !== "deleted");
  }

  button.onclick = async () => {
    doing = subject.status === "active" ? "Pausing…" : "Resuming…";
    show(subject);
    await Promise.all([toggle(), new Promise((over) => setTimeout(over, SHORTEST_PRESS_MS))]);
    doing = null;
    show(subject);
  };
  return Object.assign(button, { show });
}
