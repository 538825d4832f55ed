"""How widely a group's weights vary, and so how much an attribute matters (empirical Bayes)."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import sum_by
from adpick.bandit.adaptive.pool import Pool
from adpick.bandit.adaptive.terms import SHARED_VARIANCE, Term, prior_sd
from adpick.bandit.counts import Floats, Ints

# The standard deviations that are considered.
_SDS = np.geomspace(0.02, 3.0, 96)
# Reports start from these odds of no effect, so that chance is seldom said to matter.
_CAUTIOUS_ODDS = 4.0


class Group(NamedTuple):
    """Where a term's weights are in the regression's vector."""

    term: Term
    shared: slice
    own: slice
    # Of each of its affinities there.
    lines: Ints
    rows: Ints


class Inherited(NamedTuple):
    """What the labels add to the prior of a term's affinities. Each broadcasts to line and row."""

    means: Floats | float = 0.0
    # To the variance: from the keys in which the ad shares no label, and from all keys.
    alone: Floats | float = 0.0
    unknown: Floats | float = 0.0
    importance: float = 0.0

    def of(self, group: Group) -> "Inherited":
        """For the affinities in the regression's vector."""
        shape = group.term.affinities.shape
        means, alone, unknown = (
            np.broadcast_to(table, shape)[group.lines, group.rows] if np.ndim(table) else table
            for table in (self.means, self.alone, self.unknown)
        )
        return Inherited(means, alone, unknown, self.importance)


class Derivatives(NamedTuple):
    """The log likelihood's first three derivatives by each weight, up to their signs."""

    gradient: Floats
    information: Floats
    skews: Floats

    def at_cavity(self, variances: Floats | float) -> "Derivatives":
        """Takes the curvature where a weight with little evidence would be without that evidence.

        At the mode, a lone click has raised its own curvature. Among very many such weights, that
        passes for a spread, which then raises it further.
        """
        skewness = self.skews / (self.information + 1e-12)
        moves = (variances * self.gradient / (1.0 + variances * self.information)).clip(-3.0, 3.0)
        information = self.information * np.exp(-skewness * moves)
        on_the_way = self.information * special.exprel(-skewness * moves)
        gradient = self.gradient + moves * (on_the_way - information)
        # The skewness is 1 − 2 × the rate, or −tanh(log odds / 2), so it moves by tanh's sum rule.
        shifts = np.tanh(moves / 2.0)
        skewness = (skewness + shifts) / (1.0 + skewness * shifts)
        return Derivatives(gradient, information, information * skewness)


def fit_variances(
    group: Group, inherited: Inherited, of_shared: Floats, of_own: Derivatives, pool: Pool
) -> float:
    """Takes the shared weights' information, and the affinities' derivatives.

    Returns by what share the affinities' spread has moved.
    """
    term, own = group.term, of_own.information
    damping = 1.0 / (1.0 + (term.variance + inherited.unknown) * own)
    # What each affinity tells of its ad and of its value.
    weights = damping * own
    of_ads = sum_by(group.rows, weights, term.affinities.shape[1]) + pool.information
    of_lines = sum_by(group.lines, weights, len(term.keys))
    if not term.names:
        of_lines = of_shared
    of_lines = of_lines + 1.0 / term.shared_variance

    # What all lines have in common belongs to the intercepts.
    known = 1.0 - 1.0 / (of_lines * term.shared_variance)
    term.shared -= known * (known @ term.shared) / (known @ known + 1e-9)
    term.shared_variance = shared_variance(term.shared, known)
    if not term.names:
        return 0.0
    term.shared_variance = min(term.shared_variance, constants.MOST_SHARED_VARIANCE)

    # The share of each affinity's evidence that the intercept and the shared weight leave to it.
    free = (1.0 - weights / of_ads[group.rows]) * (1.0 - weights / of_lines[group.lines])
    deviations = term.affinities[group.lines, group.rows] - inherited.means
    scores = of_own.gradient + own * deviations
    scores *= 1.0 / (1.0 + (term.variance + inherited.alone) * own)
    # Few clicks are skewed, and one alone says nothing of a spread.
    squares = scores * (scores - damping * free * of_own.skews / (own + 1e-12))
    before = math.sqrt(term.variance)
    sd, cautious = estimate_spread(
        prior_sd(term.names), term.variance, squares, weights * free, free
    )
    term.importance = math.hypot(cautious, inherited.importance)
    term.variance = step_towards(term.variance, sd)
    return abs(sd - before) / max(sd, constants.AFFINITY_SD)


def shared_variance(weights: Floats, known: Floats) -> float:
    """MacKay's update, with one made-up weight. `known` is how far the clicks decide each."""
    return float((weights @ weights + SHARED_VARIANCE) / (known.sum() + 1))


def step_towards(variance: float, sd: float) -> float:
    """Half way, since groups explain the same clicks and would otherwise overshoot together."""
    before = math.sqrt(variance)
    return before * min(sd, 2.0 * before)


def estimate_spread(
    median: float, variance: float, squares: Floats, expected: Floats, counts: Floats
) -> tuple[float, float]:
    """The posterior mean of the weights' standard deviation, and a more cautious one for reports.

    The prior is a spike at no effect, and otherwise log-normal around `median`.

    For each weight, `squares` has its squared score under the present `variance`, `expected` what
    that should be, and `counts` how far it counts as evidence of its own.
    """
    # What each says when it is not held back by the present variance.
    release = 1.0 / np.maximum(1.0 - variance * expected, 1e-6)
    information = expected * release
    # Weights whose information is within a factor of two are taken together.
    bins = np.maximum(np.frexp(information + 1e-9)[1] + 8, 0)
    sizes = sum_by(bins, counts)
    information = sum_by(bins, counts * information) / (sizes + 1e-9)
    sums = sum_by(bins, counts * squares * release**2)

    variances = _SDS[:, None] ** 2
    widening = 1.0 + variances * information
    fits = (sums * variances / widening - sizes * np.log(widening)).sum(axis=1) / 2.0
    usual, cautious = special.softmax(fits + _log_priors(median), axis=1)
    return float(usual @ _SDS), float(cautious @ _SDS)


@cache
def _log_priors(median: float) -> Floats:
    """Of the standard deviations, in two lines: the usual prior and the cautious one."""
    log_priors = np.tile(special.log_softmax(-0.5 * np.log(_SDS / median) ** 2), (2, 1))
    log_priors[:, 0] = np.log((constants.NO_EFFECT_ODDS, _CAUTIOUS_ODDS))
    return log_priors
