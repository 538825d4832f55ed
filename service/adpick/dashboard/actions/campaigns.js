// Booking, changing and deleting a campaign, and giving it ads.

import { call, placementPath } from "../data/api.js";
import { counted } from "../text/format.js";
import { Mistake } from "../text/typed.js";
import { announce } from "../widgets/announcement.js";
import { ask } from "../widgets/dialog.js";
import { adsField, plan, withAds } from "./bulk.js";
import { change, DELETE, pick, send, sendChecked, toggle } from "./changes.js";
import { amountField, countField, nameField, priceField, timeField } from "./fields.js";

// Without its campaign an ad would serve with no price and no end.
const retired = (id) => ({ id, campaign: null, status: "paused" });
const adsOf = (id, known) =>
  [...known.values()].filter((ad) => ad.campaign === id).map((ad) => ad.id);
const aboutDates = (timezone) => `Dates are in ${timezone}, and the last day is included.`;

function termFields(campaign) {
  // A date picker cannot hold a time.
  const date = (name, label) => ({
    ...timeField(name, label),
    type: campaign[name]?.includes(":") ? "text" : "date",
  });
  const goal = countField("goal", "Goal", "Selections to deliver evenly by the end, and no more.");
  return [
    date("starts_at", "Starts"),
    date("ends_at", "Ends"),
    { ...goal, wide: true },
    priceField("cpm", "CPM", "The price of 1,000 selections."),
    priceField("cpc", "CPC", "Or the price of a click."),
    amountField("budget", "Budget"),
    amountField("daily_budget", "Daily budget"),
  ];
}

// Makes `ads` the campaign's only ones.
function planAds(id, ads, known) {
  const kept = new Set(ads.map((ad) => ad.id));
  const leaving = adsOf(id, known).filter((ad) => !kept.has(ad));
  const joining = ads.map((ad) => ({ ...ad, campaign: id }));
  return plan([...joining, ...leaving.map(retired)], known);
}

function askToDelete({ id }, known) {
  const ads = adsOf(id, known);
  const fate = ads.length ? ` It has ${counted(ads.length, "ad")}, which will be paused.` : "";
  ask({
    ...DELETE,
    title: `Delete ${id}?`,
    text: `This erases its terms and its running totals, and cannot be undone. Its reports stay.${fate}`,
    async act() {
      const { after, before } = planAds(id, [], known);
      if (after.length) await sendChecked({ ads: after }, { ads: before });
      await send(call("DELETE", `${placementPath()}/campaigns?id=${id}`));
      announce(`Deleted ${id}.`);
    },
  });
}

export const toggleCampaign = (campaign) => toggle("campaigns", campaign, campaign.id);

export const askToBook = ({ campaigns, timezone }) =>
  withAds((known) =>
    ask({
      title: "Book a campaign",
      text: `Only the name is needed. ${aboutDates(timezone)}`,
      verb: "Book",
      doing: "Booking…",
      fields: [nameField("id", "spring-sale"), ...termFields({}), adsField(known)],
      async act({ ads = [], ...terms }) {
        if (campaigns.some(({ id }) => id === terms.id))
          throw new Mistake(`There is a campaign called ${terms.id} already.`);
        const { after, before } = planAds(terms.id, ads, known);
        await sendChecked({ campaigns: [terms], ads: after }, { ads: before }, true);
        announce(`Booked ${terms.id}, with ${counted(ads.length, "ad")}.`);
      },
    }),
  );

export const askForTerms = (campaign, { timezone }) =>
  withAds((known) => {
    const { id } = campaign;
    ask({
      title: `Campaign ${id}`,
      text: `An empty field sets no limit. ${aboutDates(timezone)}`,
      values: { ...campaign, ads: adsOf(id, known) },
      fields: [...termFields(campaign), adsField(known, "An ad that you take out is paused.")],
      instead: { verb: "Delete…", ask: () => askToDelete(campaign, known) },
      act({ ads, ...terms }) {
        const { after = [], before = [], undoing } = ads ? planAds(id, ads, known) : {};
        return change(
          { campaigns: [{ id, ...terms }], ads: after },
          { campaigns: [pick(campaign, ["id", ...Object.keys(terms)])], ads: before },
          `Saved ${id}.`,
          undoing,
        );
      },
    });
  });
