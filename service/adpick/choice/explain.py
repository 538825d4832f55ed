"""The probability that a request gets a given ad in a given slot, by quadrature.

Given the ad's own score, each rival beats it independently, so the number who do has the generating
function ∏ (1 - p + p z). Its first coefficients are the chances of the ad's ranks. They are
integrated over the score, on one grid for all the ads of a page, which is refined where it matters.
"""

from functools import cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import ndtri

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.posteriors import Posterior
from adpick.choice.ranking import Tier, rank_all
from adpick.choice.slate import SHUFFLED, Entry, SlateRules, arrange

# Below this, a probability may be off by more than a quarter of itself.
ROUGH = 0.01
_SMALLEST = 1e-12
# Two things are left out: an ad's lowest scores, and rivals that seldom beat a score. Each has at
# most this chance in all. With one place they err only in proportion to the result, so more can go.
_SLACK, _SLACK_FOR_ONE_PLACE = 2.5e-4, 2.5e-3
# The first grid is near these quantiles of the ad's score, from the slack up. Quantiles are dear,
# and any grid will do, so only those at the knots are worked out, and the rest are interpolated.
_FIRST_LEVELS = np.append(np.linspace(0.03, 0.92, 20), 1 - np.geomspace(0.05, 1e-7, 12))
_KNOTS = (0.2, 0.7, 0.99, 1 - 1e-7)
_MOST_REFINEMENTS = 12
# Among more ads than this, the long shots are sampled, and each stands for others like it.
_FEW_RIVALS = 100
_SAMPLE = 700
_MOST_SAMPLED_PAGES, _MOST_SAMPLED_DRAWS = 200, 50_000


class Odds:
    """The chances of one request, and of any other that has the same eligible ads."""

    def __init__(
        self, rng: np.random.Generator, entry: Entry, tiers: list[Tier], rules: SlateRules
    ):
        scale = max(sum(rules.min_shares.values()), 1)
        promised = [row for row in rules.min_shares if entry.waterfall.admits(row)]
        self._shares = {row: rules.min_shares[row] / scale for row in promised}
        self._tiers = [_TierOdds(rng, tier, self._shares) for tier in tiers]
        self._holdout, self._ranks = rules.holdout, rules.ranks(entry.zone, entry.waterfall.places)
        self._by_row: dict[int, Floats] = {}

    def of_page(self, rows: list[int]) -> list[float]:
        """For each slot of a page, the probability that it gets the ad that it has."""
        if new := [row for row in rows if row not in self._by_row]:
            self._by_row.update(zip(new, self._by_slot(new), strict=True))
        chances = [self._by_row[row][slot] for slot, row in enumerate(rows)]
        return [min(max(float(chance), _SMALLEST), 1.0) for chance in chances]

    def _by_slot(self, rows: list[int]) -> Floats:
        """By ad and slot. Follows `slate.arrange`."""
        by_tier = [tier.ranks(rows) for tier in self._tiers]
        ranks = np.concatenate([chances[:, :-1] for chances in by_tier], axis=1)
        taken = sum(self._shares.values())
        held_out = (1 - taken) * self._holdout
        served = (1 - held_out) * ranks
        if taken:
            shares = np.array([self._shares.get(row, 0.0) for row in rows])
            promised_in_higher_tiers = sum(tier.shares.sum() for tier in self._tiers[:-1])
            # A promised ad that is not on the page takes the place of the last one.
            served[:, -1] += (
                (promised_in_higher_tiers - taken) * ranks[:, -1]
                + shares * (1 - ranks[:, :-1].sum(axis=1))
                + by_tier[-1][:, -1]
            )
        if held_out:
            served += held_out * np.hstack([tier.rotation(rows) for tier in self._tiers])
        if (places := len(self._ranks)) > 1:
            served = (1 - SHUFFLED) * served + SHUFFLED / places * served.sum(1, keepdims=True)
        return served.take(self._ranks, axis=1)


class SampledOdds:
    """For separated pages, where an ad's chance hangs on which rivals beat it, not on how many."""

    def __init__(
        self, rng: np.random.Generator, entry: Entry, tiers: list[Tier], rules: SlateRules
    ):
        ads = sum(len(tier.rows) for tier in tiers)
        samples = min(_MOST_SAMPLED_DRAWS // ads + 1, _MOST_SAMPLED_PAGES)
        ranking = np.hstack([rank_all(rng, replace(it, requests=samples), None) for it in tiers])
        self._pages = arrange(rng, [entry] * samples, ranking, rules)[0]

    def of_page(self, rows: list[int]) -> list[float]:
        """The page itself counts as one more sample."""
        hits = (self._pages[:, : len(rows)] == rows).sum(axis=0)
        return [(count + 1) / (len(self._pages) + 1) for count in hits.tolist()]


class _TierOdds:
    """The chances of the places in one tier. An ad of another tier has none."""

    def __init__(self, rng: np.random.Generator, tier: Tier, shares: dict[int, float]):
        self._rows, self._places, self._posterior = tier.rows, tier.places, tier.posterior
        self._bids = np.ones(len(tier.rows)) if tier.bids is None else tier.bids
        self.shares = np.zeros(len(tier.rows))
        if shares:
            for index in np.flatnonzero(np.isin(self._rows, list(shares))):
                self.shares[index] = shares[self._rows[index]]
        self._slack = _SLACK_FOR_ONE_PLACE if tier.places == 1 else _SLACK
        self._weights = self._sample_rivals(rng)

    def ranks(self, rows: list[int]) -> Floats:
        """For each of these ads, the columns of `chances_at`, averaged over its scores."""
        chances = np.zeros((len(rows), self._places + 1))
        found, ads = np.equal.outer(rows, self._rows).nonzero()
        if len(ads):
            chances[found] = self._integrate(ads)
        return chances

    def rotation(self, rows: list[int]) -> Floats:
        """By ad and rank, the chance in the holdout."""
        return np.outer([row in self._rows for row in rows], [1 / len(self._rows)] * self._places)

    def _sample_rivals(self, rng: np.random.Generator) -> Floats:
        """For each ad, how many it stands for. Among many ads, most get 0."""
        if len(self._rows) <= _FEW_RIVALS:
            return np.ones(len(self._rows))
        # So many ads beat this score that a lower one has next to no chance of a place.
        beaten_by = 2 * self._places + 12
        floor = np.partition(self._posterior.draw(rng, 1)[0] * self._bids, -beaten_by)[-beaten_by]
        with np.errstate(over="ignore"):
            above = 1 - self._posterior.cdf(floor / self._bids)
        chances = np.minimum(above * _SAMPLE / beaten_by, 1)
        chances[self.shares > 0] = 1
        # Taken at even steps in the order of their means, the sample has every kind of ad.
        order = (self._posterior.mean() * self._bids).argsort()
        steps = np.floor(chances[order].cumsum() + rng.random())
        sample = order[np.diff(steps, prepend=0) > 0]
        weights = np.zeros(len(chances))
        weights[sample] = 1 / chances[sample]
        return weights

    @np.errstate(over="ignore")
    def _integrate(self, ads: Ints) -> Floats:
        own, bids = self._posterior.take(ads), self._bids[ads]
        knots, to_grid = _first_grid(self._slack)
        scores = to_grid.dot(own.quantile(knots) * bids).ravel()
        if len(ads) > 1:
            scores = np.sort(scores)[[*range(0, len(scores) - 1, len(ads)), -1]]
        field = self._field(ads, scores[0])
        levels, chances = field.chances_at(scores)
        for refinements in range(_MOST_REFINEMENTS + 1):
            halves = (levels[1:] - levels[:-1])[..., None] / 2
            totals: Floats = (halves * (chances[1:] + chances[:-1])).sum(axis=0)
            # The chance of a rank or a better one only grows with the score, which bounds the
            # error of each step. A rank's own chance is the difference of two of those.
            errors = np.abs((chances[1:] - chances[:-1])[..., :-1].cumsum(axis=2)) * halves
            errors[..., 1:] += errors[..., :-1].copy()
            excess = errors / (0.2 * totals[:, :-1]).clip(0.002, 0.025)
            is_rough = excess.sum(axis=0) > 1
            if not np.count_nonzero(is_rough) or refinements == _MOST_REFINEMENTS:
                break
            # A coarse step is split where it halves the distribution of the ad that suffers most.
            excess *= is_rough
            coarse = np.flatnonzero((excess * (excess > 0).sum(axis=0) > 1).any(axis=(1, 2)))
            whose = excess[coarse].max(axis=2).argmax(axis=1)
            middles = (levels[coarse, whose] + levels[coarse + 1, whose]) / 2
            more = field.chances_at(own.take(whose).quantile(middles) * bids[whose])
            levels = np.insert(levels, coarse + 1, more[0], axis=0)
            chances = np.insert(chances, coarse + 1, more[1], axis=0)
        # Below the grid, the chances are taken to be those at its start.
        totals += levels[0, :, None] * chances[0]
        return totals

    def _field(self, ads: Ints, lowest: float) -> "_Field":
        weights = self._weights.copy()
        (rivals,) = weights.nonzero()
        negligible = self._slack / min(len(rivals), _FEW_RIVALS)
        # Most cannot even reach the lowest score, which is cheaper to tell than their ceilings.
        above = 1 - self._posterior.take(rivals).cdf(lowest / self._bids[rivals])
        weights[rivals[above * weights[rivals] < negligible]] = 0
        weights[ads] = 1
        (rivals,) = weights.nonzero()
        posterior, bids, weights = self._posterior.take(rivals), self._bids[rivals], weights[rivals]
        ceilings = posterior.quantile(1 - negligible / weights) * bids
        own = rivals.searchsorted(ads)
        ceilings[own] = np.inf
        return _Field(posterior, bids, ceilings, weights, self.shares[rivals], own, self._places)


class _Field(Struct):
    """The ads whose chances are wanted, which are `own`, among the rivals that were sampled."""

    posterior: Posterior
    bids: Floats
    # The scores that they are taken never to pass. Most cannot reach a winner's.
    ceilings: Floats
    weights: Floats
    shares: Floats
    own: Ints
    places: int

    def chances_at(self, scores: Floats) -> tuple[Floats, Floats]:
        """By score and own ad: the ad's distribution function, and its chance of each rank.

        A last column has the chance that the ad is ranked last on a page taken by the minimum
        share of an ad that is ranked above it.
        """
        own, shares = self.own, self.shares
        at, rivals = (scores[:, None] < self.ceilings).nonzero()
        levels = np.ones((len(scores), len(shares)))
        levels[at, rivals] = self.posterior.take(rivals).cdf(scores[at] / self.bids[rivals])
        beats = np.minimum((1 - levels) * self.weights, 1)

        circle, to_coefficients = _circle(self.places)
        values = np.zeros((2, len(scores), len(own), len(circle)), circle.dtype)
        for point, z in enumerate(circle):
            factors = 1 + beats * (z - 1)
            values[0, ..., point] = others = factors.prod(1, keepdims=True) / factors.take(own, 1)
            if np.count_nonzero(shares):
                above = beats / factors * shares
                values[1, ..., point] = others * z * (above.sum(1, keepdims=True) - above[:, own])
        ranks, behind = values.dot(to_coefficients).real
        return levels.take(own, 1), np.concatenate((ranks, behind[..., -1:]), axis=2)


@cache
def _first_grid(lowest_level: float) -> tuple[Floats, Floats]:
    """A column of levels, and the matrix that turns the quantiles there into the grid."""
    knots, levels = np.append(lowest_level, _KNOTS), np.append(lowest_level, _FIRST_LEVELS)
    parts = [np.interp(ndtri(levels), ndtri(knots), knot) for knot in np.eye(len(knots))]
    return knots[:, None], np.column_stack(parts)


@cache
def _circle(places: int) -> tuple[NDArray[np.inexact], NDArray[np.inexact]]:
    """Points, and the matrix that turns a polynomial's values there into its first coefficients.

    The circle is so small that the higher coefficients, which fold onto those, vanish. With an odd
    number of points no factor is 0. Half of them mirror the others, and are left out.
    """
    points = places | 1
    circle = 1e-7 ** (1 / points) * np.exp(-2j * np.pi * np.arange(points // 2 + 1) / points)
    transform = circle[:, None] ** -np.arange(places) / points
    transform[1:] *= 2
    return np.real_if_close(circle), np.real_if_close(transform)
