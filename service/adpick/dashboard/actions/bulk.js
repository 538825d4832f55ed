// Changes to many ads at once, and how to take them back.

import { call, placementPath } from "../data/api.js";
import { count, counted, inSentence, joined } from "../text/format.js";
import { pastedAds } from "../text/pasted.js";
import { announce } from "../widgets/announcement.js";
import { pick } from "./changes.js";

const MOST_ADS = 100_000;
const NAMED_IN_PREVIEW = 3;

// By id.
async function readAds() {
  const { ads } = await call("GET", `${placementPath()}?limit=${MOST_ADS}`);
  return new Map(ads.map((ad) => [ad.id, ad]));
}

// Opens a dialog that needs the ads. A large placement's take a moment to come.
export async function withAds(open) {
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = true;
  const known = await readAds().catch(({ message }) => announce(message));
  document.body.ariaBusy = null;
  if (known) open(known);
}

export const deleteAd = (id) =>
  call("DELETE", `${placementPath()}/ads?${new URLSearchParams({ id })}`);

function describePasted(ads, known) {
  const added = ads.filter(({ id }) => !known.has(id)).map(({ id }) => id);
  const named = added.slice(0, NAMED_IN_PREVIEW).map((id) => `“${inSentence(id)}”`);
  const more = added.length > named.length ? ", …" : "";
  const paused = ads.filter(({ id }) => known.get(id)?.status === "paused").length;
  const keys = new Set(
    ads.flatMap(({ id, labels, ...rest }) => Object.keys({ ...rest, ...labels })),
  );
  return joined(" · ", [
    added.length && `${counted(added.length, "new ad")}: ${named.join(", ")}${more}`,
    ads.length > added.length && `${count(ads.length - added.length)} here already`,
    paused && `${count(paused)} of them paused`,
    keys.size && `with ${[...keys].join(", ")}`,
  ]);
}

export const adsField = (known, hint) => ({
  name: "ads",
  label: "Ads, one a line",
  hint,
  write: (ids) => ids.join("\n"),
  rows: 6,
  ifEmpty: [],
  parse: (text) => pastedAds(text, known),
  preview: (ads) => describePasted(ads, known),
});

// What to send for the `wanted` ads, and what they were. Labels are added to those they have.
export function plan(wanted, known) {
  const [after, before, added] = [[], [], []];
  for (const ad of wanted) {
    const old = known.get(ad.id);
    const whole = ad.labels ? { ...ad, labels: { ...old?.labels, ...ad.labels } } : ad;
    const was = old && pick(old, Object.keys(ad));
    if (JSON.stringify(was) === JSON.stringify(whole)) continue;
    after.push(whole);
    if (old) before.push(was);
    else added.push(ad.id);
  }

  // Follows the undoing, which pauses the added ads. One that was shown may have clicks to come.
  async function tidy() {
    const now = await readAds();
    const unshown = added.filter((id) => now.get(id)?.selections === 0);
    for (const id of unshown) await deleteAd(id);
    const kept = added.length - unshown.length;
    return kept ? ` Those already shown (${count(kept)}) were paused, not deleted.` : "";
  }
  return { after, before, undoing: added.length ? { added, tidy } : {} };
}
