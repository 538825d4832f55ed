// How an ad's minimum share is being met. Its counts go back to before the term, so this measures
// only the requests that the page has seen go by while the term stood and the ad was serving.

import { counted, share, typedPercent } from "../text/format.js";

// With fewer expected selections, the figure is mostly noise.
const FEWEST_SELECTIONS = 100;
const STANDARD_ERRORS = 3;

export function minimumShareWatch() {
  let start = null;

  return function describe({ min_share: least, state, selections }, { requests, started }) {
    const terms = JSON.stringify([least, state, started]);
    if (start?.terms !== terms) start = { terms, selections, requests };
    if (!least) return "";
    const [had, seen] = [selections - start.selections, requests - start.requests];
    const [promise, due] = [`minimum ${typedPercent(least)}%`, least * seen];
    if (state !== "serving" || due < FEWEST_SELECTIONS) return promise;
    const isMet = had >= due - STANDARD_ERRORS * Math.sqrt(due);
    const figure = `in ${share(Math.min(had / seen, 1))} of the last ${counted(seen, "request")}`;
    return isMet
      ? `${promise}, met: ${figure}`
      : `${promise} of those it is eligible for: ${figure}`;
  };
}
