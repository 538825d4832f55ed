// What an operator can change. Each action says how it went, and all but a reset can be undone.

import { call, placementPath, update } from "../data/api.js";
import { inSentence, typedNumber, typedPercent } from "../text/format.js";
import { percentage, price, wholeNumber } from "../text/typed.js";
import { announce } from "../widgets/announcement.js";
import { ask, describeFailure } from "../widgets/dialog.js";

const SUGGESTED_HOLDOUT = "5";
const SAVE = { verb: "Save", doing: "Saving…" };

const pick = (source, names) => Object.fromEntries(names.map((name) => [name, source[name]]));

function termFields(ad) {
  const date = (name, label) => ({ name, label, text: ad[name] ?? "", placeholder: "YYYY-MM-DD" });
  const cap = (name, label) => ({
    name,
    label,
    text: typedNumber(ad[name]),
    parse: wholeNumber,
    inputMode: "numeric",
  });
  return [
    date("starts_at", "Starts"),
    date("ends_at", "Ends"),
    cap("max_selections", "Most selections"),
    cap("max_daily_selections", "Most selections a day"),
    percentField("min_share", "Minimum share (%)", ad.min_share, 100),
  ];
}

function percentField(name, label, fraction, most) {
  const text = typedPercent(fraction);
  return { name, label, text, parse: percentage(most), inputMode: "decimal" };
}

// `refresh` returns a promise of the page's next update.
export function actionsOn(name, refresh) {
  let updated;

  // Even a call that failed may have changed something.
  const send = (request) => request.finally(() => void (updated = refresh()));

  // For an action with no dialog: a failure is announced, and can be tried again.
  async function attempt(what, act) {
    try {
      await act();
    } catch (refusal) {
      const again = { verb: "Try again", doing: "Trying…", act: () => attempt(what, act) };
      announce(`Could not ${what}. ${describeFailure(refusal)}`, again);
    }
  }

  // Sends the change `after`, and offers to undo it by sending `before`.
  async function change(after, before, done) {
    await send(update(name, after));
    async function undo() {
      await send(update(name, before));
      announce(`Undone: ${done}`);
    }
    announce(done, { verb: "Undo", doing: "Undoing…", act: () => attempt("undo that", undo) });
  }

  function changeAd(ad, changes, done) {
    const before = pick(ad, ["id", ...Object.keys(changes)]);
    return change({ ads: [{ id: ad.id, ...changes }] }, { ads: [before] }, done);
  }

  return {
    // Ends when the page shows the outcome.
    toggle(ad) {
      const [status, verb, done] =
        ad.status === "active" ? ["paused", "pause", "Paused"] : ["active", "resume", "Resumed"];
      return attempt(`${verb} ${inSentence(ad.id)}`, async () => {
        await changeAd(ad, { status }, `${done} ${inSentence(ad.id)}.`);
        await updated;
      });
    },

    askForBid(ad, { default_bid }) {
      const fallback =
        default_bid === null ? "fills only the slots that no priced ad takes" : `bids ${default_bid}`;
      const text = typedNumber(ad.bid);
      ask({
        ...SAVE,
        title: `Bid for ${ad.id}`,
        text: `Ads compete on rate × bid. Left empty, this ad ${fallback}.`,
        fields: [{ name: "bid", label: "Bid", text, parse: price, inputMode: "decimal" }],
        act({ bid }) {
          const now = bid === null ? "has no bid" : `bids ${typedNumber(bid)}`;
          return changeAd(ad, { bid }, `${inSentence(ad.id)} now ${now}.`);
        },
      });
    },

    askForTerms(ad, { timezone }) {
      ask({
        ...SAVE,
        title: `Terms for ${ad.id}`,
        text: `An empty field sets no limit. Dates are in ${timezone}, and the last day is included. A time needs an offset, as in 2027-03-01T09:00:00+01:00.`,
        fields: termFields(ad),
        act: (changes) => changeAd(ad, changes, `Saved the terms of ${inSentence(ad.id)}.`),
      });
    },

    askForHoldout({ holdout: before }) {
      const field = percentField("holdout", "Holdout (%)", before, 50);
      ask({
        ...SAVE,
        title: "Holdout",
        text: "This share of requests is served by even rotation, and the rest are compared with it. It earns only what rotation earns, but a larger one gives an answer sooner. 0 turns it off.",
        fields: [before ? field : { ...field, suggested: SUGGESTED_HOLDOUT }],
        act({ holdout }) {
          const done = `The holdout is ${holdout ? `${typedPercent(holdout)}%` : "off"}.`;
          return change({ holdout: holdout ?? 0 }, { holdout: before }, done);
        },
      });
    },

    askToReset() {
      ask({
        title: `Reset ${name}?`,
        text: "This erases its counts, its history and all that it has learnt, and cannot be undone. Rewards for earlier selections are refused. Ads, bids, priors, terms and reports stay.",
        verb: "Reset",
        doing: "Resetting…",
        style: "danger",
        async act() {
          await send(call("POST", `${placementPath(name)}/reset`));
          announce(`${name} has been reset.`);
        },
      });
    },
  };
}
