"""What a conversion is worth: its order's size by ad and audience, less refunds.

Everything is relative to the placement's usual order, so the currency's unit does not matter.
"""

from typing import NamedTuple

import numpy as np

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import sum_by
from adpick.bandit.adaptive.conversions import Conversions
from adpick.bandit.adaptive.terms import Term, find_lines, prior_sd
from adpick.bandit.adaptive.variances import estimate_spread
from adpick.bandit.adaptive.vocabulary import Vocabulary
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.journal import NO_SLOT

# An ad's cap and the orders' variance each start from this many made-up orders.
_PRIOR_ORDERS = 2.0
# The squared coefficient of variation: of those, and of the orders within one cell's octave.
_PRIOR_NOISE, _OCTAVE_NOISE = 0.5, 0.04
# Orders that are known only by their total may hide a huge one, so they count as this many at most.
_LUMP = 5.0
_CAP_STEPS, _PASSES = 40, 3
_LEAST_KEPT = 1e-3


class Orders(NamedTuple):
    usual: float
    # By row, and last for an ad that has joined since: the log of its worth, and its variance.
    effects: Floats
    variances: Floats
    # For each attribute, the same by line for all ads, and by line and row.
    shared: list[Floats]
    affinities: list[Floats]


def fit_orders(conversions: Conversions, terms: list[Term], vocabulary: Vocabulary) -> Orders:
    """There must be an order. `terms` are the slot's and the attributes'."""
    cells, ads = conversions.cells, conversions.counted.shape[1] + 1
    orders = np.flatnonzero(conversions.are_orders)
    rows, sizes = cells.rows[orders], cells.counts[1] / cells.counts[0]
    counts = np.minimum(cells.counts[0], np.where(conversions.slots == NO_SLOT, _LUMP, np.inf))[
        orders
    ]

    median = np.quantile(sizes[orders], 0.5, method="inverted_cdf", weights=counts)
    usual = float(_capped_means(0 * rows, counts, sizes[orders], median, 1)[0].item())
    sizes = np.minimum(sizes, _capped_means(rows, counts, sizes[orders], usual, ads)[1][cells.rows])
    ratios = sizes[orders] / usual
    own_means = sum_by(rows, counts * ratios)[rows] / sum_by(rows, counts)[rows]
    scatter = counts @ (ratios / own_means - 1.0) ** 2 + _PRIOR_ORDERS * _PRIOR_NOISE
    noise = scatter / (counts.sum() - len(np.unique(rows)) + _PRIOR_ORDERS) + _OCTAVE_NOISE

    # Each group of weights: the orders' places in it, its length, and its prior's median.
    groups = [(rows, ads, constants.ORDER_SD)]
    all_lines = find_lines(terms, vocabulary, cells.features[:, orders])
    for term, lines in zip(terms[1:], all_lines[1:], strict=True):
        width, sd = len(term.keys), prior_sd(term.names) / 2.0
        groups += [(lines, width, sd), (lines * ads + rows, width * ads, sd)]
    fits = [np.zeros((2, length)) for _, length, _ in groups]
    for _ in range(_PASSES if len(groups) > 1 else 1):
        for (places, length, sd), fit in zip(groups, fits, strict=True):
            ratios *= np.exp(fit[0, places])
            fit[:] = _shrunk_logs(places, counts / noise, ratios, length, sd)
            ratios /= np.exp(fit[0, places])

    kept, of_kept = _kept_shares(conversions, sizes, ads)
    return Orders(
        usual=usual * float(np.average(ratios, weights=counts)),
        effects=fits[0][0] + np.log(kept),
        variances=fits[0][1] + of_kept,
        shared=[fit[0] for fit in fits[1::2]],
        affinities=[fit[0].reshape(-1, ads)[:, :-1] for fit in fits[2::2]],
    )


def _capped_means(
    groups: Ints, counts: Floats, sizes: Floats, prior: float, length: int
) -> tuple[Floats, Floats]:
    """Each group's mean order, and the cap at which one order moves it by about its own error."""
    orders, means = sum_by(groups, counts, length), np.full(length, prior)
    reach = constants.ORDER_CAP * np.sqrt(orders + 1.0)
    for _ in range(_CAP_STEPS):
        totals = sum_by(groups, counts * np.minimum(sizes, (reach * means)[groups]), length)
        means = (totals + _PRIOR_ORDERS * prior) / (orders + _PRIOR_ORDERS)
    return means, reach * means


def _shrunk_logs(
    groups: Ints, information: Floats, ratios: Floats, length: int, median: float
) -> Floats:
    """Two lines: the log of each group's mean ratio, shrunk to the others', and its variance."""
    known = sum_by(groups, information, length)
    seen = np.flatnonzero(known)
    known, sums = known[seen], sum_by(groups, information * ratios, length)[seen]
    logs, weights = np.log(sums / known), known / (1.0 + median**2 * known)
    scores = known * (logs - weights @ logs / weights.sum())
    sd, _ = estimate_spread(median, 0.0, scores**2, known, 1.0 - weights / weights.sum())
    fit = np.array((np.zeros(length), np.full(length, sd**2)))
    fit[1, seen] /= 1.0 + sd**2 * known
    fit[0, seen] = scores * fit[1, seen]
    return fit


def _kept_shares(conversions: Conversions, sizes: Floats, ads: int) -> tuple[Floats, Floats]:
    """By row, the share of the value that is not refunded, and the variance of its log."""
    rows, counts = conversions.cells.rows, conversions.cells.counts[0]
    orders = sum_by(rows, counts * conversions.are_orders, ads)
    paid, refunded = (
        sum_by(rows, counts * sizes * which, ads)
        for which in (conversions.are_orders, conversions.are_refunds)
    )
    lost = orders * np.minimum(refunded, paid) / (paid + 1e-300)
    known = orders + constants.REFUND_ORDERS
    lost += constants.REFUND_ORDERS * lost.sum() / (orders.sum() + 1.0)
    kept = np.maximum(1.0 - lost / known, _LEAST_KEPT)
    return kept, (1.0 - kept) / (kept * known + 1.0)
