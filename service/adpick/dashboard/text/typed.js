// Reads numbers as people type them. A number field would drop the comma of 0,40 and give 40.

export class Mistake extends Error {}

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
