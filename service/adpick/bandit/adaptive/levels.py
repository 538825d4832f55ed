"""Fits each period's level, each ad's intercept and the wear, afresh at every review.

    log odds of a click = level[period] + intercept[stretch] − wear × usage + offset

A stretch is an ad between two of its changes. Tables have a line a period and a column a stretch:
first each row's present stretch, and then the former ones. The offset stands for the slots and
audiences in which the ad was shown in that period.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.periods import PRIORS, Periods
from adpick.bandit.adaptive.pool import Pool, fit_pool
from adpick.bandit.counts import Bools, Floats, Ints

_USAGE_CLICKS = 1000.0
_MOST_ITERATIONS = 20
_TOLERANCE = 0.1
# Keeps the equations well conditioned.
_LEAST_VARIANCE = 1e-7


class Fit(NamedTuple):
    pool: Pool
    # By period: its level, whether the level jumped there, and what its evidence weighs.
    levels: Floats
    jumps: Bools
    weights: Floats
    # The latest period whose level can be trusted. Its level is 0.
    present: int
    # Of the levels.
    covariance: Floats
    # By period and row: the stretch, the log odds without the offset, and the weighted clicks that
    # came, that the fit expects, and that are probably still to come.
    stretches: Ints
    log_odds: Floats
    clicks: Floats
    expected: Floats
    awaited: Floats
    # By stretch: the intercept, and the clicks and misses as if at a level and offset of 0.
    intercepts: Floats
    evidence: Floats
    # By row, the log odds that wear has taken by now.
    worn: Floats

    @property
    def is_current(self) -> Bools:
        """By period and row, whether the ad has not changed since."""
        return self.stretches < len(self.worn)

    def intercepts_under(self, priors: Floats) -> Floats:
        """By row, the intercept with these prior clicks and misses in place of the pool's."""
        clicks, misses = self.evidence[:, : len(self.worn)] + priors[:, : len(self.worn)]
        return np.asarray(np.log(clicks / misses))

    def level_variances(self, reference: Floats) -> Floats:
        """For each ad, the variance of the levels that it was measured at, less a mix of levels."""
        expected = self.expected * self.is_current
        weights = expected / (expected.sum(axis=0) + self.pool.clicks)
        contrasts = weights - np.outer(reference, weights.sum(axis=0))
        variances: Floats = (contrasts * (self.covariance @ contrasts)).sum(axis=0)
        return np.maximum(variances, 0.0)


def fit_levels(periods: Periods, offsets: Floats) -> Fit:
    clicks = periods.clicks()
    weights = _weights(clicks.sum(axis=1), periods.table[1].sum(axis=1))
    clicks = clicks * weights[:, None]
    trials = np.maximum(periods.table[1] * weights[:, None], clicks)
    used = clicks.cumsum(axis=0) - clicks[PRIORS]
    usage = np.log1p(np.maximum(used - clicks / 2.0, 0.0) / _USAGE_CLICKS)

    stretches, rows = _stretches(periods.changes, trials)
    is_in = stretches[:, rows] == np.arange(len(rows))
    problem = _Problem(
        clicks[:, rows] * is_in, trials[:, rows] * is_in, offsets[:, rows], usage[:, rows]
    )
    problem.start()
    drifts = spans(trials) * constants.DRIFT_VARIANCE
    # Where clicks are still to come, the level falls steadily towards the present.
    waiting = slice(periods.last_complete() + 1, None)
    drifts[waiting] *= constants.LATE_VARIANCE / (drifts[waiting].sum() + 1e-12)
    jumps, covariance = problem.climb(drifts)
    present = _present(periods, clicks.sum(axis=1) * (weights > 0.5), problem.levels, covariance)
    evidence = problem.settle(present)

    log_odds = problem.levels[:, None] + problem.intercepts[stretches] - problem.wear * usage
    expected = trials * special.expit(log_odds + offsets)
    awaited = trials * special.expit(log_odds + offsets - problem.levels[:, None]) - expected
    awaited[: present + 1] = 0.0
    return Fit(
        pool=problem.pool,
        levels=problem.levels,
        jumps=jumps,
        weights=weights,
        present=present,
        covariance=covariance,
        stretches=stretches,
        log_odds=log_odds,
        clicks=clicks,
        expected=expected,
        awaited=np.maximum(awaited, 0.0),
        intercepts=problem.intercepts,
        evidence=evidence,
        worn=problem.wear * np.log1p(used[-1] / _USAGE_CLICKS),
    )


def spans(trials: Floats) -> Floats:
    """For each period, the share of all trials that lie around its start."""
    sizes = trials.sum(axis=1) + 1.0
    sizes[PRIORS] = 0.0
    shares: Floats = (sizes + np.append(0.0, sizes[:-1])) / (2.0 * sizes.sum())
    # Priors come from another time, perhaps long ago.
    shares[: PRIORS + 2] = 1.0
    return shares


def _present(periods: Periods, clicks: Floats, levels: Floats, covariance: Floats) -> int:
    """The latest period whose level can be trusted, given the clicks that are not a burst's."""
    # Where clicks stop, they do so in the middle of a period.
    trusted = np.flatnonzero((clicks > 0) & np.append(clicks[1:] > 0, True))
    if not len(trusted):
        return int(clicks.argmax())
    # A later period may still lack clicks, so it is believed only if its level is clearly higher.
    recent = trusted[max(trusted.searchsorted(periods.last_complete(), "right") - 1, 0) :]
    first = recent[0]
    variances = (
        covariance[recent, recent] + covariance[first, first] - 2 * covariance[first, recent]
    )
    return int(recent[(levels[recent] - np.sqrt(np.abs(variances))).argmax()])


def _weights(clicks: Floats, trials: Floats) -> Floats:
    """Below 1 for a burst of clicks, such as a robot's."""
    rates = clicks / np.maximum(trials, 1.0)
    # A robot may have most of the clicks, or a broken pipe most of the trials, but not both.
    order = 1 + rates[PRIORS + 1 :].argsort()
    votes = np.sqrt(clicks * trials)[order].cumsum()
    usual = rates[order[votes.searchsorted(votes[-1] / 2.0)]]
    allowed = constants.BURST * (usual * trials + 1.0)
    weights: Floats = (allowed / np.maximum(clicks, allowed)) ** 2
    weights[PRIORS] = 1.0
    return weights


def _stretches(changes: Bools, trials: Floats) -> tuple[Ints, Ints]:
    """Returns the stretch by period and row, and the row by stretch."""
    ads = trials.shape[1]
    stretches, rows = np.tile(np.arange(ads), (len(trials), 1)), np.arange(ads)
    for period in np.flatnonzero(changes.any(axis=1))[::-1]:
        changed = changes[period, :-1] | changes[period, -1]
        changed = np.flatnonzero(changed & trials[:period].any(axis=0))
        stretches[:period, changed] = len(rows) + np.arange(len(changed))
        rows = np.append(rows, changed)
    return stretches, rows


class _Problem:
    def __init__(self, clicks: Floats, trials: Floats, offsets: Floats, usage: Floats) -> None:
        self.clicks, self.trials, self.offsets, self.usage = clicks, trials, offsets, usage
        self.levels, self.wear = np.zeros(len(clicks)), 0.0
        mean = (clicks.sum() + 0.5) / (trials.sum() + 1.0)
        self.pool = Pool(1.0, 1.0 / mean)
        self.intercepts = np.full(clicks.shape[1], special.logit(mean))

    def start(self) -> None:
        """Comes near the optimum by scaling the odds, which cannot overshoot as Newton's can."""
        clicks, trials = self.clicks.sum(axis=1), self.trials.sum(axis=1)
        for _ in range(2):
            self._set_intercepts(self._evidence())
            expected = (self.trials * self._rates()).sum(axis=1)
            self.levels += np.log((clicks + 0.5) / (expected + 0.5))
            self.levels -= np.log((trials - clicks + 0.5) / (trials - expected + 0.5))
        self.settle(int(clicks.argmax()))

    def settle(self, present: int) -> Floats:
        """Makes the present level 0, and fits the pool to that. Returns the evidence."""
        self.intercepts += self.levels[present]
        self.levels -= self.levels[present]
        evidence = self._evidence()
        self.pool = fit_pool(*evidence)
        self._set_intercepts(evidence)
        return evidence

    def climb(self, drifts: Floats) -> tuple[Bools, Floats]:
        """Newton's method, on the levels' steps and the wear. Returns the jumps and covariance."""
        # Each level is the sum of the steps up to it. The first step is what all have in common.
        sums = np.tri(len(drifts) + 1)
        sums[-1, :-1] = 0.0
        steady = np.concatenate(([1.0], drifts[1:], [constants.WEAR_VARIANCE])) + _LEAST_VARIANCE
        jumps = np.zeros(len(steady), bool)
        for _ in range(_MOST_ITERATIONS):
            gradient, information, alone, following = self._derivatives()
            current = np.append(self.levels, self.wear)
            pull = sums.T @ (gradient + information @ current)
            pull[0] += current[0]
            information = sums.T @ information @ sums
            covariance = _add_jumps(jumps, pull, information, steady)
            moves = sums @ (covariance @ pull) - current
            longest = max(np.abs(moves).max(), np.abs(alone).max(initial=0.0))
            self.levels += moves[:-1] / max(longest, 1.0)
            self.wear += moves[-1] / max(longest, 1.0)
            self.intercepts += (alone - moves @ following) / max(longest, 1.0)
            if longest < _TOLERANCE:
                break
        return jumps[:-1], (sums @ covariance @ sums.T)[:-1, :-1]

    def _rates(self) -> Floats:
        log_odds = self.levels[:, None] + self.intercepts + self.offsets - self.wear * self.usage
        return np.asarray(special.expit(log_odds))

    def _evidence(self) -> Floats:
        """Each stretch's clicks, and its misses weighted by the odds of where they happened."""
        clicks, trials = self.clicks.sum(axis=0), self.trials.sum(axis=0)
        expected = (self.trials * self._rates()).sum(axis=0)
        odds = expected / np.maximum(trials - expected, 1e-12 * trials + 1e-30)
        return np.array((clicks, np.maximum(trials - clicks, 0.0) * odds / np.exp(self.intercepts)))

    def _set_intercepts(self, evidence: Floats) -> None:
        self.intercepts = np.log(
            (evidence[0] + self.pool.clicks) / (evidence[1] + self.pool.misses)
        )

    def _derivatives(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The gradient and information of the levels and the wear, given the best intercepts.

        Then come each intercept's own Newton step, and how far it follows each of the others.
        """
        rates, own_rates = self._rates(), special.expit(self.intercepts)
        residuals = self.clicks - self.trials * rates
        curvatures = self.trials * rates * (1.0 - rates)
        of_wear = -curvatures * self.usage
        gradient = np.append(residuals.sum(axis=1), -np.vdot(residuals, self.usage))
        information = np.diag(np.append(curvatures.sum(axis=1), -np.vdot(of_wear, self.usage)))
        information[-1, :-1] = information[:-1, -1] = of_wear.sum(axis=1)

        shared = np.vstack((curvatures, of_wear.sum(axis=0)))
        own = curvatures.sum(axis=0) + self.pool.trials * own_rates * (1.0 - own_rates) + 1e-9
        alone = (residuals.sum(axis=0) + self.pool.clicks - self.pool.trials * own_rates) / own
        following = shared / own
        return gradient - shared @ alone, information - following @ shared.T, alone, following


def _add_jumps(jumps: Bools, pull: Floats, information: Floats, steady: Floats) -> Floats:
    """Marks the best supported jump, then the next best, and so on. Returns the covariance."""
    variances = steady + constants.JUMP_VARIANCE * jumps
    covariance = _covariance(information, variances)
    scores = covariance @ pull / variances
    remaining = np.diag(1.0 / variances) - covariance / np.outer(variances, variances)
    known = jumps.sum()
    while True:
        precisions = np.maximum(remaining.diagonal(), 0.0) + 1.0 / constants.JUMP_VARIANCE
        support = scores**2 / precisions * ~jumps
        best = 1 + int(support[1:-1].argmax())
        if not support[best] > constants.JUMP_EVIDENCE:
            break
        jumps[best] = True
        gain = remaining[best] / precisions[best]
        scores = scores - gain * scores[best]
        remaining = remaining - np.outer(gain, remaining[best])
    if jumps.sum() == known:
        return covariance
    return _covariance(information, steady + constants.JUMP_VARIANCE * jumps)


def _covariance(information: Floats, prior_variances: Floats) -> Floats:
    return np.asarray(np.linalg.inv(information + np.diag(1.0 / prior_variances)), float)
