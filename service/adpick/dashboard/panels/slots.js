// How much each slot of the page is clicked.

import { refresh } from "../data/poller.js";
import { element, find, setText, showRows, span } from "../widgets/dom.js";

// Under the adaptive policy each zone has factors of its own. Returns whether the choice changed.
function offerZones({ zones, policy }) {
  const menu = find("#zone");
  const [chosen, offered] = [menu.value, policy === "adaptive" ? zones : []];
  menu.hidden = !offered.length;
  showRows(menu, offered, { key: String, create: (zone) => new Option(zone) });
  if (offered.includes(chosen)) menu.value = chosen;
  return menu.value !== chosen;
}

export function showSlots(placement) {
  const { slot_factors: factors, slot_factors_rough: rough } = placement;
  if (offerZones(placement)) return void refresh();
  // The chosen zone may have one slot while others have more.
  find("#slots").hidden = factors.length < 2 && placement.requests === placement.totals.selections;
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
