// Writes numbers and times for people.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const threeDigits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
const plain = formatter(threeDigits);
const cents = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const scientific = formatter({ ...threeDigits, notation: "scientific" });
const ratePercent = formatter({ ...threeDigits, style: "percent" });
const tinyPercent = formatter({ maximumSignificantDigits: 2, style: "percent" });
const sharePercent = formatter({ style: "percent", minimumFractionDigits: 1 });
const tickPercent = formatter({ style: "percent", maximumSignificantDigits: 7 });

// Smaller rates would take more room than they are worth.
const SMALLEST_RATE = 1e-6;
const DAY_MS = 86_400_000;

export const NONE = "–";
export const count = formatter({ maximumFractionDigits: 0, signDisplay: "negative" });
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const signedPercent = formatter({ style: "percent", signDisplay: "always" });

// Leaves out the parts that do not apply.
export const joined = (separator, parts) => parts.filter(Boolean).join(separator);

// For a field, and for what an operator has set: every digit, and no separators.
const inFull = formatter({ maximumSignificantDigits: 15, useGrouping: false });
export const typedNumber = (number) => (number == null ? "" : inFull(number));
export const typedPercent = (fraction) => inFull(100 * fraction);

export const unitPrice = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 8 });

// Amounts are often prices, so they keep their cents, and small ones keep three digits.
export function money(number) {
  const size = Math.abs(number);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e12) return scientific(number);
  return size >= 1 ? cents(number) : plain(number);
}

// The reward over the selections whose outcome counts, or null if there are none.
export function observedRate(reward, { selections, successes, failures }, unanswered) {
  const known = unanswered === "miss" ? selections : successes + failures;
  return known ? reward / known : null;
}

// Never rounds up to certainty, or down to impossibility.
export function share(fraction) {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  return fraction > 0.999 && fraction < 1 ? ">99.9%" : sharePercent(fraction);
}

// A chance is worked out numerically, so even an exact 0 or 1 only means very near.
export const chance = (fraction) => share(Math.min(Math.max(fraction, 1e-9), 1 - 1e-9));

function clickRate(rate) {
  if (rate === 0) return "0%";
  if (rate < SMALLEST_RATE) return `<${tickPercent(SMALLEST_RATE)}`;
  return (rate < 100 * SMALLEST_RATE ? tinyPercent : ratePercent)(rate);
}

// The words and number formats of each reward model.
export const MODELS = {
  bernoulli: {
    rateName: "Click rate",
    shortRateName: "rate",
    rewardName: "Clicks",
    rewardNoun: "clicks",
    rate: (rate) => (rate === null ? NONE : clickRate(rate)),
    reward: count,
    tick: tickPercent,
  },
  gaussian: {
    rateName: "Mean reward",
    shortRateName: "mean",
    rewardName: "Total reward",
    rewardNoun: "reward",
    rate: (mean) => (mean === null ? NONE : money(mean)),
    reward: money,
    tick: formatter({ maximumSignificantDigits: 7, notation: "compact" }),
  },
};

// What the estimates are of under these objectives. `total` is the field of an ad that sums it.
export const OBJECTIVES = {
  conversions: {
    ...MODELS.bernoulli,
    rateName: "Conversion rate",
    shortRateName: "conversion rate",
    total: "conversions",
  },
  value: {
    ...MODELS.gaussian,
    rateName: "Value a selection",
    shortRateName: "value",
    total: "value",
  },
};

const LABEL_END = 12;

function withoutMiddle(id) {
  const letters = [...id];
  if (letters.length <= 2 * LABEL_END + 1) return id;
  return [...letters.slice(0, LABEL_END), "…", ...letters.slice(-LABEL_END)].join("");
}

// For a chart, where text cannot wrap. An id stays whole if it would look like another of `ids`.
export function shorten(id, ids) {
  const short = withoutMiddle(id);
  return ids.some((other) => other !== id && withoutMiddle(other) === short) ? id : short;
}

// The isolates keep a right-to-left id from reordering the figures around it.
export const inSentence = (id) => `\u2068${id}\u2069`;

export const clock = (date) => date.toLocaleTimeString([], { hourCycle: "h23" });

// Dates are passed around as text, such as 2027-03-01.
const asDate = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 10);
export const addDays = (date, number) => asDate(Date.parse(date) + number * DAY_MS);

const dayFormat = new Intl.DateTimeFormat([], { dateStyle: "medium", timeZone: "UTC" });
export const days = (first, last = first) => dayFormat.formatRange(new Date(first), new Date(last));

export function dateIn(timeZone, seconds) {
  try {
    const inDigits = { year: "numeric", month: "numeric", day: "numeric", timeZone };
    const date = new Date(seconds * 1000).toLocaleDateString("en-US", inDigits);
    const [month, day, year] = date.split("/");
    return asDate(Date.UTC(year, month - 1, day));
  } catch (error) {
    if (timeZone === "UTC") throw error;
    // The zone is newer than this browser, or is a placeholder such as Factory.
    return dateIn("UTC", seconds);
  }
}

export function moment(seconds, resolution = 60) {
  const style = { dateStyle: "medium", timeStyle: resolution < 60 ? "medium" : "short" };
  return new Date(seconds * 1000).toLocaleString([], { ...style, hourCycle: "h23" });
}
