// What an operator can do to ads.

import { inSentence, typedNumber } from "../text/format.js";
import { ask } from "../widgets/dialog.js";
import { SAVE } from "./changes.js";
import { countField, percentField, priceField, timeField } from "./fields.js";

export function adActions({ changeOne, toggle }) {
  return {
    toggle: (ad) => toggle("ads", ad, inSentence(ad.id)),

    askForBid(ad, { default_bid }) {
      const fallback =
        default_bid === null ? "fills only the slots that no priced ad takes" : `bids ${default_bid}`;
      ask({
        ...SAVE,
        title: `Bid for ${ad.id}`,
        text: `Ads compete on rate × bid. Left empty, this ad ${fallback}.`,
        fields: [priceField("bid", "Bid", ad.bid)],
        act({ bid }) {
          const now = bid === null ? "has no bid" : `bids ${typedNumber(bid)}`;
          return changeOne("ads", ad, { bid }, `${inSentence(ad.id)} now ${now}.`);
        },
      });
    },

    askForTerms(ad, { timezone }) {
      ask({
        ...SAVE,
        title: `Terms for ${ad.id}`,
        text: `An empty field sets no limit. Dates are in ${timezone}, and the last day is included. A time needs an offset, as in 2027-03-01T09:00:00+01:00.`,
        fields: [
          timeField("starts_at", "Starts", ad.starts_at),
          timeField("ends_at", "Ends", ad.ends_at),
          countField("max_selections", "Most selections", ad.max_selections),
          countField("max_daily_selections", "Most selections a day", ad.max_daily_selections),
          percentField("min_share", "Minimum share (%)", ad.min_share, 100),
        ],
        act: (terms) => changeOne("ads", ad, terms, `Saved the terms of ${inSentence(ad.id)}.`),
      });
    },
  };
}
