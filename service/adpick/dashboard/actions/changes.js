// Sends a placement's changes. Each says how it went, and none replaces another caller's unseen.

import { Refusal, update } from "../data/api.js";
import { refresh } from "../data/poller.js";
import { announce } from "../widgets/announcement.js";
import { describeFailure } from "../widgets/dialog.js";
import { find } from "../widgets/dom.js";

export const DELETE = { verb: "Delete", doing: "Deleting…", style: "danger" };

export const pick = (source, names) =>
  Object.fromEntries(names.map((name) => [name, source[name]]));

// For an action with no dialog: a failure is announced, and can be tried again.
async function attempt(what, act, isInsisting = false) {
  try {
    await act(isInsisting);
  } catch (refusal) {
    const isConflict = refusal.status === 409;
    announce(`Could not ${what}. ${describeFailure(refusal)}`, {
      verb: isConflict ? "Overwrite it" : "Try again",
      doing: "Trying…",
      act: () => attempt(what, act, isConflict),
    });
  }
}

// A promise of the page's next update.
let updated;
// The last change, if it may have been made or if it met another. What it saw is then outdated.
let inDoubt = null;

find("#dialog").addEventListener(
  "close",
  () => inDoubt?.refusal.status === 409 && (inDoubt = null),
);

// Even a call that failed may have changed something.
export const send = (request) => request.finally(() => void (updated = refresh()));

export async function sendChecked(after, before, create) {
  const subject = JSON.stringify([after.campaigns?.[0].id ?? after.ads?.[0]?.id]);
  const isRepeat = inDoubt?.subject === subject;
  try {
    await send(update(isRepeat ? after : { ...after, expect: before }, create));
  } catch (refusal) {
    if (refusal.isUncertain || refusal.status === 409) inDoubt = { subject, refusal };
    if (refusal.status !== 409) throw refusal;
    throw new Refusal(409, `${refusal.message} Nothing was saved. Save again to overwrite it.`);
  }
  const overwrote = isRepeat && inDoubt.refusal.status === 409;
  inDoubt = null;
  return overwrote;
}

// Sends `after`, and offers to undo it by sending `before` and then calling `tidy`.
// `added` are ads that `after` creates: undoing pauses them.
export async function change(after, before, done, { added = [], tidy } = {}) {
  if (await sendChecked(after, before, added.length > 0)) return announce(done);
  const retired = added.map((id) => ({ id, status: "paused", campaign: null }));
  const back = added.length ? { ...before, ads: [...before.ads, ...retired] } : before;
  async function undo(isInsisting) {
    await send(update(isInsisting ? back : { ...back, expect: after }));
    announce(`Undone: ${done}${tidy ? await send(tidy()) : ""}`);
  }
  announce(done, { verb: "Undo", doing: "Undoing…", act: () => attempt("undo that", undo) });
}

// `kind` is "ads" or "campaigns".
export function changeOne(kind, old, changes, done) {
  const before = pick(old, ["id", ...Object.keys(changes)]);
  return change({ [kind]: [{ id: old.id, ...changes }] }, { [kind]: [before] }, done);
}

// Pauses or resumes, and ends when the page shows the outcome.
export function toggle(kind, old, called) {
  const [status, verb, done] =
    old.status === "active" ? ["paused", "pause", "Paused"] : ["active", "resume", "Resumed"];
  return attempt(`${verb} ${called}`, async () => {
    await changeOne(kind, old, { status }, `${done} ${called}.`);
    await updated;
  });
}
