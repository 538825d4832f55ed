// The histogram of selections, which is also the charts' legend.

import { count, counted, share } from "../text/format.js";
import { element, find, setText, showRows, span } from "../widgets/dom.js";

export function showBars({ leaders, total, totals }, looks, pick) {
  const bars = leaders.map(({ id, selections }) => ({ id, label: id, selections }));
  if (total > leaders.length) {
    const selections = bars.reduce((rest, bar) => rest - bar.selections, totals.selections);
    bars.push({ id: null, label: counted(total - leaders.length, "other"), selections });
  }
  // The others get no bar: thousands of them together would dwarf the leaders.
  const most = Math.max(1, ...leaders.map(({ selections }) => selections));
  const longest = Math.max(...bars.map(({ label }) => label.length));
  const list = find("#bars");
  list.style.setProperty("--id-width", `min(${longest + 2}ch, 45%)`);
  list.style.setProperty("--count-width", `${count(totals.selections).length}ch`);

  showRows(list, bars, {
    key: ({ id }) => id,
    create({ id }) {
      const button = element("button", { disabled: id === null, onclick: () => pick(id) });
      button.append(span("swatch"), span("id"), span("bar"), span(""), span("muted"));
      return element("li", {}, button);
    },
    update({ firstChild: button }, { id, label, selections }) {
      const [swatch, name, bar, amount, fraction] = button.children;
      if (id !== null) button.setAttribute("aria-pressed", looks.picked === id);
      setText(name, label);
      bar.style.width = id === null ? 0 : `${(100 * selections) / most}%`;
      bar.style.background = swatch.style.background = looks.of(id).background;
      setText(amount, count(selections));
      setText(fraction, share(selections / (totals.selections || 1)));
    },
  });
}
