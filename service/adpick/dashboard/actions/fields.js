// The kinds of field that the dialogs are made of. See widgets/dialog.js.

import { typedNumber, typedPercent } from "../text/format.js";
import { labelsAsText, pastedLabels } from "../text/pasted.js";
import * as typed from "../text/typed.js";

const kind = (traits) => (name, label, hint) => ({ name, label, hint, ...traits });
const DECIMAL = { write: typedNumber, inputMode: "decimal" };
const withCommas = (listed) => listed.join(", ");

export const priceField = kind({ ...DECIMAL, parse: typed.price });
export const amountField = kind({ ...DECIMAL, parse: typed.amount });
export const countField = kind({ ...DECIMAL, parse: typed.wholeNumber, inputMode: "numeric" });
export const timeField = kind({ placeholder: "YYYY-MM-DD" });
export const namesField = kind({ write: withCommas, parse: typed.names, ifEmpty: [], wide: true });

export function percentField(name, label, most) {
  return { name, label, ...DECIMAL, write: typedPercent, parse: typed.percentage(most) };
}

export function nameField(name, placeholder, hint) {
  return { name, label: "Name", hint, placeholder, parse: typed.name, isNeeded: true, wide: true };
}

export function labelsField(hint) {
  const placeholder = "advertiser = acme\nsize = 300x250";
  const traits = { rows: 3, placeholder, write: labelsAsText, parse: pastedLabels };
  return { name: "labels", label: "Labels", hint, ...traits };
}

export function campaignField(campaigns, chosen, none) {
  const ids = new Set([...campaigns.map(({ id }) => id), chosen].filter(Boolean));
  const choices = [["", none], ...Array.from(ids, (id) => [id, id])];
  return { name: "campaign", label: "Campaign", choices };
}

export function timeZoneField(suggested, hint) {
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone"), suggested]);
  const choices = Array.from(zones, (zone) => [zone, zone.replaceAll("_", " ")]);
  return { name: "timezone", label: "Time zone", hint, suggested, choices };
}
