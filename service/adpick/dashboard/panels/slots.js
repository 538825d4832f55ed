// How much each slot of the page is clicked.

import { element, find, setText, showRows, span } from "../widgets/dom.js";

export function showSlots({ slot_factors: factors, slot_factors_rough: rough }) {
  find("#slots").hidden = factors.length < 2;
  const most = Math.max(...factors.filter((_, slot) => !rough[slot]));
  showRows(find("#slots ol"), [...factors.keys()], {
    key: (slot) => slot,
    create: (slot) => element("li", {}, span("", `Slot ${slot + 1}`), span("bar"), span("")),
    update({ children: [, bar, figure] }, slot) {
      bar.style.width = rough[slot] ? "0" : `${(100 * factors[slot]) / most}%`;
      setText(figure, rough[slot] ? "too early" : `×${factors[slot].toFixed(2)}`);
    },
  });
}
