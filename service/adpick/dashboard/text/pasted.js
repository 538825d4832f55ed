// Reads ads and labels as people paste them: from a list, a document, code or a spreadsheet.

import { Mistake, name, price } from "./typed.js";

const LONGEST_ID = 128;
const ID_HEADING = /^((ad|creative)[ _-]?)?ids?$|^(ad|creative)s?$/i;
const LIST_MARKER = /^([-*•–◦▪]|\d+[.)])\s+/;
// Spaces, and the invisible marks that copying brings along.
const EDGES = /^[\s\p{Cf}]+|(?<![\s\p{Cf}])[\s\p{Cf}]+$/gu;
const QUOTED = /^(?:"((?:[^"]|"")*)"|'([^']*)'|“([^”]*)”)$/;

const trim = (text) => text.replace(EDGES, "");
const linesOf = (text) => text.split(/\r\n|[\r\n\u2028\u2029]/).filter(trim);

function unquote(text) {
  const [, double, single, curly] = QUOTED.exec(text) ?? [];
  return double?.replaceAll('""', '"') ?? single ?? curly ?? text;
}

function checkedId(id) {
  if (/^\d([.,]\d+)?E\+\d+$/.test(id))
    throw new Mistake(`“${id}” is a number that a spreadsheet has rounded. Format it as text.`);
  if (!id) throw new Mistake("A row has no id.");
  if ([...id].length > LONGEST_ID)
    throw new Mistake(`“${id.slice(0, 20)}…” is longer than ${LONGEST_ID} characters.`);
  return id;
}

function readList(lines, known) {
  const bare = lines.map(trim).filter((line) => !/^[[\]]$/.test(line));
  const hasMarkers = bare.every((line) => LIST_MARKER.test(line));
  const items = bare.map((line) => (hasMarkers ? line.replace(LIST_MARKER, "") : line));
  const ids = items.map((item) => (known.has(item) ? item : trim(item.replace(/[,;]$/, ""))));
  if (ids.length && ids.every((id) => /[,;]/.test(id) && !QUOTED.test(id) && !known.has(id)))
    throw new Mistake(
      `“${ids[0].slice(0, 40)}” could be one id or several. Give each ad a line of its own, or put the id in quotes.`,
    );
  const hasHeading = ids.length > 1 && ID_HEADING.test(ids[0]) && !known.has(ids[0]);
  return ids.slice(hasHeading ? 1 : 0).map((id) => ({ id: known.has(id) ? id : unquote(id) }));
}

// Columns other than the id, the bid and the campaign are labels.
function readTable(lines) {
  const [headings, ...rows] = lines.map((line) => line.split("\t").map(trim).map(unquote));
  const idAt = headings.findIndex((heading) => ID_HEADING.test(heading));
  if (idAt < 0)
    throw new Mistake(
      "These are several columns. Paste the ids alone, or begin with a row of headings such as id, bid, campaign and advertiser.",
    );
  return rows.map((cells) => {
    const ad = { id: cells[idAt] ?? "" };
    cells.forEach((cell, at) => {
      if (!cell || at === idAt) return;
      if (!headings[at]) throw new Mistake(`“${cell}” is in a column with no heading.`);
      const key = name(headings[at].toLowerCase().replace(/\s+/g, "_"));
      if (key === "bid") ad.bid = price(cell);
      else if (key === "campaign") ad.campaign = cell;
      else ad.labels = { ...ad.labels, [key]: cell };
    });
    return ad;
  });
}

// Returns [{ id, bid?, campaign?, labels? }], each ad once. `known` has the existing ads by id.
export function pastedAds(text, known) {
  const lines = linesOf(text);
  // A stored id is taken as it stands, however it looks.
  const stored = lines.filter((line) => line !== trim(line) && known.has(line));
  const others = lines.filter((line) => line === trim(line) || !known.has(line));
  const isTable = others.some((line) => trim(line).replace(LIST_MARKER, "").includes("\t"));
  const entries = isTable ? readTable(others) : readList(others, known);
  const byLook = new Map([...known.keys()].map((id) => [id.normalize(), id]));
  const ads = new Map(stored.map((id) => [id, { id }]));
  for (const entry of entries) {
    const look = checkedId(entry.id).normalize();
    const id = known.has(entry.id) ? entry.id : (byLook.get(look) ?? entry.id);
    byLook.set(look, id);
    ads.set(id, { ...ads.get(id), ...entry, id });
  }
  return [...ads.values()];
}

export function pastedLabels(text) {
  const pairs = linesOf(text).map((line) => {
    const [, key, value] = /^([^=:\t]+)[=:\t](.+)$/.exec(trim(line)) ?? [];
    if (!key) throw new Mistake(`“${trim(line)}” is not a label, such as advertiser = acme.`);
    if (/[,;]\s*[\w.-]+\s*=/.test(value)) throw new Mistake("Give each label a line of its own.");
    return [name(trim(key)), unquote(trim(value))];
  });
  const [twice] = pairs.find(([key], at) => pairs.findIndex(([its]) => its === key) < at) ?? [];
  if (twice) throw new Mistake(`An ad can have only one ${twice}.`);
  return Object.fromEntries(pairs);
}

export const labelsAsText = (labels) =>
  Object.entries(labels)
    .map(([key, value]) => `${key} = ${value}`)
    .join("\n");
