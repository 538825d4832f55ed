// The kinds of field that the dialogs are made of. See widgets/dialog.js.

import { typedNumber, typedPercent } from "../text/format.js";
import { percentage, price, wholeNumber } from "../text/typed.js";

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
