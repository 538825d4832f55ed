// The kinds of field that the dialogs are made of. See widgets/dialog.js.

import { typedNumber, typedPercent } from "../text/format.js";
import { labelsAsText, pastedLabels } from "../text/pasted.js";
import { name as checkedName, names, percentage, price, wholeNumber } from "../text/typed.js";

export function priceField(name, label, amount) {
  return { name, label, text: typedNumber(amount), parse: price, inputMode: "decimal" };
}

export function countField(name, label, number) {
  return { name, label, text: typedNumber(number), parse: wholeNumber, inputMode: "numeric" };
}

export function percentField(name, label, fraction, most) {
  const text = typedPercent(fraction);
  return { name, label, text, parse: percentage(most), inputMode: "decimal" };
}

export const timeField = (name, label, time) => ({
  name,
  label,
  text: time ?? "",
  placeholder: "YYYY-MM-DD",
});

export function nameField(name, placeholder) {
  return {
    name,
    label: "Name",
    text: "",
    placeholder,
    parse: checkedName,
    isNeeded: true,
    wide: true,
  };
}

export function namesField(name, label, listed, hint) {
  return { name, label, text: listed.join(", "), parse: names, ifEmpty: [], hint, wide: true };
}

export function labelsField(labels, hint) {
  const placeholder = "advertiser = acme\nsize = 300x250";
  const text = labelsAsText(labels);
  return { name: "labels", label: "Labels", text, rows: 3, placeholder, hint, parse: pastedLabels };
}

export function campaignField(campaigns, chosen, none) {
  const ids = new Set([...campaigns.map(({ id }) => id), chosen].filter(Boolean));
  const choices = [["", none], ...Array.from(ids, (id) => [id, id])];
  return { name: "campaign", label: "Campaign", text: chosen ?? "", choices };
}

export function timeZoneField(text, suggested = text) {
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone"), text, suggested]);
  const choices = Array.from(zones, (zone) => [zone, zone.replaceAll("_", " ")]);
  return { name: "timezone", label: "Time zone", text, suggested, choices };
}
