// Reads numbers and names as people type them. A number field would drop the comma of 0,40 and give 40.

export class Mistake extends Error {}

// Of a placement, a campaign, a zone or a label's key.
export function name(text) {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(text)) return text;
  const rule = "up to 64 of A–Z, a–z, 0–9, “_”, “.” and “-”, and starts with a letter or a digit";
  throw new Mistake(`“${text}” cannot be a name. A name has ${rule}.`);
}

export function names(text) {
  const parts = text.split(/[,;\t\n]/).map((part) => part.trim());
  return [...new Set(parts.filter(Boolean).map(name))];
}

// Takes a decimal point or a decimal comma, and returns the number as JavaScript writes it.
function digits(text, example) {
  if (/^[1-9]\d{0,2},\d{3}$/.test(text)) {
    const [whole, fraction] = [text.replace(",", ""), Number(text.replace(",", "."))];
    throw new Mistake(`“${text}” could be ${whole} or ${fraction}. Write one of those.`);
  }
  if (!/^(\d+[.,]?\d*|[.,]\d+)$/.test(text))
    throw new Mistake(`“${text}” is not a plain number, such as ${example}.`);
  return text.replace(",", ".");
}

export function price(text) {
  const number = Number(digits(text, "0.40"));
  // JSON would send infinity as null, which removes the bid.
  if (!Number.isFinite(number)) throw new Mistake("That is too large.");
  return number;
}

// A sum of money, which is often large enough to be written in groups.
export function amount(text) {
  if (/^[1-9]\d{0,2}\.\d{3}$/.test(text)) return price(text.replace(".", ","));
  const isGrouped = /^[1-9]\d{0,2}((\s\d{3})+([.,]\d+)?|(,\d{3})+(,\d{3}|\.\d+))$/.test(text);
  return price(isGrouped ? text.replace(/[,\s](?=\d{3}(\D|$))/g, "") : text);
}

// Returns a fraction. Moving the point, unlike dividing, gives 0.007 for 0.7.
export const percentage = (most) => (text) => {
  const fraction = Number(`${digits(text.replace(/\s*%$/, ""), "2.5")}e-2`);
  if (fraction > most / 100) throw new Mistake(`The most is ${most}%.`);
  return fraction;
};

export function wholeNumber(text) {
  if (!/^(\d{1,15}|[1-9]\d{0,2}([,\s]\d{3}){1,4})$/.test(text))
    throw new Mistake(`“${text}” is not a whole number of up to 15 digits, such as 50000.`);
  return Number(text.replace(/\D/g, ""));
}
