// Which attributes of the context matter, and which ad leads for each of their values.

import { count, joined, NONE, share } from "../text/format.js";
import { element, find, header, setCells, setText, showRows, span } from "../widgets/dom.js";

const VALUES_AT_FIRST = 5;
const NEARLY_ALL = 0.995;
// An attribute's importance is a spread in log odds: 0.1 is about 10% of a small click rate.
const VERDICTS = [
  [0.5, "matters a lot"],
  [0.2, "matters"],
  [0, "matters little so far"],
];

// Those whose importance is still rough go last, in their own order.
const byImportance = (a, b) => a.rough - b.rough || (a.rough ? 0 : b.importance - a.importance);

function describeImportance({ importance, rough, values }) {
  if (!values.length) return "no values seen yet";
  if (rough) return "too early to tell";
  const [, verdict] = VERDICTS.find(([least]) => importance >= least);
  return `${verdict} · ×${Math.exp(importance).toFixed(2)}`;
}

function describeScope({ values, sent, distinct }) {
  const listed = values.filter(({ value }) => value !== null).length;
  return joined(" ", [
    listed && sent < NEARLY_ALL && `Sent with ${share(sent)} of the traffic.`,
    listed < distinct && `Only the commonest ${listed} of ${count(distinct)} values are listed.`,
  ]);
}

function createAttribute({ name }) {
  const card = find("#attribute").content.firstElementChild.cloneNode(true);
  const more = card.querySelector("button");
  setText(card.querySelector("h3 .id"), name);
  more.addEventListener("click", () => {
    more.ariaExpanded = card.classList.toggle("whole");
    setText(more, more.ariaExpanded === "true" ? "Fewer values" : "More values");
  });
  return card;
}

function createValue({ value }) {
  const name = header("row", value === null ? "muted" : "id", value ?? "Rarer values");
  const leader = element("td", { className: "text" }, span("name", span("swatch"), span("id")));
  return element("tr", {}, name, element("td"), leader);
}

function updateAttribute(card, attribute, aim, looks) {
  const { rough, values, sent } = attribute;
  setText(card.querySelector(".scope"), describeScope(attribute));
  setText(card.querySelector(".verdict"), describeImportance(attribute));
  card.querySelector("table").hidden = !values.length;
  card.querySelector("button").hidden = values.length <= VALUES_AT_FIRST;
  showRows(card.querySelector("tbody"), values, {
    key: ({ value }) => value,
    create: createValue,
    update(row, value) {
      const [leader] = rough ? [] : value.leaders;
      const [swatch, id] = row.querySelector(".name").children;
      row.classList.toggle("further", values.indexOf(value) >= VALUES_AT_FIRST);
      setCells(row, 1, [share(value.share * sent)]);
      swatch.style.background = leader ? looks.of(leader.ad).background : "";
      setText(id, leader?.ad ?? NONE);
      setCells(row, 3, [aim.rate(leader?.rate ?? null)]);
    },
  });
}

// `answer` is { reply } or { error }, or null before the first.
export function showAudiences(answer, { audienceNames, aim }, looks) {
  find("#audiences").hidden = !audienceNames.length;
  setText("#audiences .measure", aim.rateName.toLowerCase());
  setText("#audiences .error", answer?.error?.message ?? "");
  const attributes = answer?.reply?.attributes ?? [];
  showRows(find("#attributes"), attributes.toSorted(byImportance), {
    key: ({ name }) => name,
    create: createAttribute,
    update: (card, attribute) => updateAttribute(card, attribute, aim, looks),
  });
}
