// What an operator can do to ads.

import { counted, inSentence, joined, typedNumber } from "../text/format.js";
import { Mistake } from "../text/typed.js";
import { announce } from "../widgets/announcement.js";
import { ask } from "../widgets/dialog.js";
import { adsField, deleteAd, plan, withAds } from "./bulk.js";
import { change, changeOne, DELETE, send, toggle } from "./changes.js";
import {
  campaignField,
  countField,
  labelsField,
  percentField,
  priceField,
  timeField,
} from "./fields.js";

const PASTING =
  "Paste ids, or a spreadsheet's columns under headings such as id, bid, campaign and advertiser.";

function explainBid(ad, { default_bid, campaigns, objective }) {
  const { id, cpm, cpc } = campaigns.find((each) => each.id === ad.campaign) ?? {};
  if (cpm) return `A bid has no effect while the ad is in ${id}, which is sold by CPM.`;
  if (objective !== "clicks")
    return "The price of a click. Under this objective it does not rank the ad.";
  const usual = cpc ?? default_bid;
  const fallback = usual ? `bids ${usual}` : "fills only the slots that no priced ad takes";
  return `Ads compete on rate × bid. Left empty, this ad ${fallback}.`;
}

function add(known, { ads, ...given }) {
  const shared = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const wanted = ads.map((ad) => {
    const labels = (shared.labels || ad.labels) && { labels: { ...shared.labels, ...ad.labels } };
    return { ...shared, ...ad, ...labels };
  });
  const { after, before, undoing } = plan(wanted, known);
  if (!after.length) throw new Mistake("There is nothing new to add or change.");
  const done = [
    undoing.added && `Added ${counted(undoing.added.length, "ad")}.`,
    before.length && `Changed ${counted(before.length, "ad")}.`,
  ];
  return change({ ads: after }, { ads: before }, joined(" ", done), undoing);
}

function askToDelete({ id }) {
  ask({
    ...DELETE,
    title: `Delete ${id}?`,
    text: "This erases its counts and cannot be undone. Clicks and conversions that are still to come are refused, so pause an ad that was shown of late. Its reports stay.",
    async act() {
      await send(deleteAd(id));
      announce(`Deleted ${inSentence(id)}.`);
    },
  });
}

export const askToAdd = ({ campaigns }) =>
  withAds((known) =>
    ask({
      title: "Add ads",
      text: "New ads serve at once. What you fill in below also goes to any that are here already.",
      verb: "Add",
      doing: "Adding…",
      fields: [
        { ...adsField(known, PASTING), isNeeded: true },
        ...(campaigns.length ? [campaignField(campaigns, null, "–")] : []),
        priceField("bid", "Bid", "The price of a click."),
        labelsField("One a line. Ads that share a label can learn from each other."),
      ],
      act: (changes) => add(known, changes),
    }),
  );

export const toggleAd = (ad) => toggle("ads", ad, inSentence(ad.id));

export function askForBid(ad, placement) {
  ask({
    title: `Bid for ${ad.id}`,
    text: explainBid(ad, placement),
    values: ad,
    fields: [priceField("bid", "Bid")],
    act({ bid }) {
      const now = bid === null ? "has no bid" : `bids ${typedNumber(bid)}`;
      return changeOne("ads", ad, { bid }, `${inSentence(ad.id)} now ${now}.`);
    },
  });
}

export function askForTerms(ad, { timezone, campaigns }) {
  ask({
    title: `Terms for ${ad.id}`,
    text: `An empty field sets no limit. Dates are in ${timezone}, and the last day is included. A time needs an offset, as in 2027-03-01T09:00:00+01:00.`,
    values: ad,
    fields: [
      timeField("starts_at", "Starts"),
      timeField("ends_at", "Ends"),
      countField("max_selections", "Most selections"),
      countField("max_daily_selections", "Most selections a day"),
      percentField("min_share", "Minimum share (%)", 100),
      campaignField(campaigns, ad.campaign, "None"),
      labelsField("One a line."),
    ],
    instead: { verb: "Delete…", ask: () => askToDelete(ad) },
    act: (terms) => changeOne("ads", ad, terms, `Saved the terms of ${inSentence(ad.id)}.`),
  });
}
