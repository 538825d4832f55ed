"""What an ad inherits from the other ads that have its labels.

Each of an ad's weights is the sum of a weight for each of its labels, and one of its own. So the
labels' weights only move the mean of its prior. They are fitted afresh, with the ads' own weights
integrated out, which leaves a small linear problem however many cells there are.

Tables are by line and row. The intercepts are a table of one line.
"""

import math

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import solve, tabulate
from adpick.bandit.adaptive.labels import Membership
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.pool import fit_pool
from adpick.bandit.adaptive.terms import Singles, Term
from adpick.bandit.adaptive.variances import Derivatives, Inherited, estimate_spread, step_towards
from adpick.bandit.counts import Floats, Ints

_SOLVER_TOLERANCE = 0.01
# Far more clicks than were expected make a linear fit overshoot without limit.
_LARGEST_MEAN = 4.0
_MOST_ROUNDS = 6
_TOLERANCE = 0.1


class LabelGroups:
    """One term's label weights: a group for each key."""

    def __init__(self, membership: Membership, name: str, own_variance: float) -> None:
        self._membership, self._name, self._own_variance = membership, name, own_variance
        # However many keys there are, together they are expected to explain as much as one.
        median = constants.LABEL_AFFINITY_SD if name else constants.LABEL_SD
        self._median = median / math.sqrt(len(membership.keys))
        known = membership.labels.variances.get(name, {})
        self.variances = np.array([known.get(key, self._median**2) for key in membership.keys])
        # By row, what the keys in which it shares no label add to the variance of its own weight.
        self._alone = self.variances @ (membership.places < 0)

    def added_variances(self, information: Floats) -> Floats:
        """What is unknown about each ad's labels, leaving its own evidence out."""
        weights = information * self._damping(information)
        totals = self._membership.by_label(weights)
        added = np.zeros_like(weights)
        for places, variance in zip(self._membership.places, self.variances, strict=True):
            others = np.maximum(totals.take(places, 1) - weights, 0.0) * (places >= 0)
            added += variance / (1.0 + variance * others)
        return added

    def fit(
        self, scores: Floats, information: Floats, shared: Floats, shared_variance: float
    ) -> tuple[Inherited, Floats]:
        """Takes the log likelihood's gradient and curvature where the ads' weights are 0.

        What all ads have in common on a line is fitted too, from `shared`, and then left out.
        Also returns the gradient that is left once the weights have moved.
        """
        membership, damping = self._membership, self._damping(information)
        weights = information * damping
        of_ads = weights.sum(axis=0) + 1e-12

        def contrasts(table: Floats) -> Floats:
            """What an ad's affinities have in common belongs to its intercept."""
            return table - weights * (table.sum(axis=0) / of_ads) if self._name else table

        def by_weight(table: Floats) -> Floats:
            return np.column_stack((table.sum(axis=1), membership.by_label(table)))

        def explained(solution: Floats) -> Floats:
            return weights * (solution[:, :1] + membership.by_row(solution[:, 1:]))

        precisions = 1.0 / np.append(shared_variance, self.variances[membership.key_of])
        gradient = by_weight(contrasts(scores * damping))
        gradient[:, 0] -= shared / shared_variance
        solution = solve(
            lambda each: by_weight(contrasts(explained(each))) + precisions * each,
            by_weight(weights) + precisions,
            gradient,
            _SOLVER_TOLERANCE,
        )
        left, effects = scores * damping - explained(solution), solution[:, 1:]
        residuals, unknown = contrasts(left), self.added_variances(information)
        by_ad = residuals, left - residuals, weights, weights * damping
        importance = self._learn(effects, by_ad, shared_variance)
        means = membership.by_row(effects).clip(-_LARGEST_MEAN, _LARGEST_MEAN)
        return Inherited(means, self._alone, unknown, importance), residuals

    def _damping(self, information: Floats) -> Floats:
        return np.asarray(1.0 / (1.0 + (self._own_variance + self._alone) * information))

    def _learn(self, effects: Floats, by_ad: tuple[Floats, ...], shared_variance: float) -> float:
        """Estimates each key's variance, as `fit_variances` does. Returns their importance.

        `by_ad` has the scores, what was left to the intercepts, the information and the skews.
        """
        membership, learnt, importance = self._membership, {}, 0.0
        by_label = [membership.by_label(table) for table in by_ad]
        of_labels = 1.0 / (1.0 + self.variances[membership.key_of] * by_label[2])
        by_label[0] += by_label[2] * effects
        by_label[3] *= of_labels
        for at, (key, variance) in enumerate(zip(membership.keys, self.variances, strict=True)):
            # An ad that shares no label of this key has one to itself.
            mine, alone = membership.key_of == at, membership.places[at] < 0
            scores, left, expected, skews = (
                np.hstack((shared[:, mine] * of_labels[:, mine], own[:, alone]))
                for shared, own in zip(by_label, by_ad, strict=True)
            )
            free = 1.0 - expected / (expected.sum(axis=1, keepdims=True) + 1.0 / shared_variance)
            if self._name:
                free *= 1.0 - expected / (expected.sum(axis=0) + 1e-12)
            seen = expected > 0
            # Without `left`, a level that is slightly too low would pass for a spread.
            squares = scores**2 - (scores + left) * free * skews / (expected + 1e-12)
            sd, cautious = estimate_spread(
                self._median, variance, squares[seen], (expected * free)[seen], free[seen]
            )
            learnt[key] = step_towards(variance, sd)
            importance = math.hypot(importance, cautious)
        membership.labels.variances[self._name] = learnt
        return importance


def inherit(
    membership: Membership, terms: list[Term], lines: Ints, rows: Ints, derivatives: Derivatives
) -> list[Inherited]:
    """Fits the labels' affinities, term by term, each to what those before it have left.

    Takes the regression's profiles: their lines by term, their rows, and the derivatives there.
    Some label must be shared.
    """
    inherited = [Inherited()] * len(terms)
    for at, (term, line) in enumerate(zip(terms, lines, strict=True)):
        # Labels have affinities for single attributes only.
        if len(term.names) == 1:
            groups = LabelGroups(membership, term.names[0], term.variance)
            tables = (tabulate(line, rows, each, term.affinities.shape) for each in derivatives)
            at_mode = Derivatives(*tables)
            variances = term.variance + groups.added_variances(at_mode.information)
            gradient, information, _ = at_mode.at_cavity(variances)
            scores = gradient + information * term.affinities
            inherited[at], left = groups.fit(scores, information, term.shared, term.shared_variance)
            moves = (gradient - left) / (information + 1e-12)
            derivatives.gradient[:] -= derivatives.information * moves[line, rows]
    return inherited


def prior_variances(term: Term, membership: Membership) -> tuple[Singles | float, float]:
    """Of each of the term's affinities, given the other ads'. Then that of an unknown ad's."""
    if not membership or len(term.names) != 1:
        return term.variance, term.variance
    groups = LabelGroups(membership, term.names[0], term.variance)
    variances = term.variance + groups.added_variances(term.information.astype(float))
    return variances.astype(np.float32), term.variance + groups.variances.sum()


def intercept_priors(membership: Membership, fit: Fit) -> Floats:
    """By row, the clicks and misses of the Beta prior that the other ads give the ad.

    The last column is for an ad of which nothing is known.
    """
    pool, (clicks, misses) = fit.pool, fit.evidence[:, : len(fit.worn)]
    priors = np.tile(np.array(pool)[:, None], len(clicks) + 1)
    if not membership:
        return priors
    effects = np.zeros_like(clicks)
    for _ in range(_MOST_ROUNDS):
        rates = special.expit(special.logit(pool.rate) + effects)
        information = (clicks + misses) * rates * (1.0 - rates)
        scores = clicks - (clicks + misses) * rates + information * effects
        groups = LabelGroups(membership, "", 1.0 / pool.information)
        inherited, residuals = groups.fit(scores[None], information[None], np.zeros(1), 1.0)
        # A long step would overshoot, since the likelihood is not quadratic.
        moves = np.clip(np.ravel(inherited.means) - effects, -1.0, 1.0)
        effects += moves
        pool = fit_pool(clicks, misses * np.exp(effects))
        if np.abs(moves).max() < _TOLERANCE:
            break
    # The ad's own evidence is taken out again, or it would count twice.
    unknown = np.ravel(inherited.unknown)
    effects -= (unknown - inherited.alone) * residuals[0]
    rates = special.expit(special.logit(pool.rate) + effects).clip(1e-15, 1.0 - 1e-15)
    priors[:, :-1] = 1.0 / (np.array((1.0 - rates, rates)) * (1.0 / pool.information + unknown))
    return priors
