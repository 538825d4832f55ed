"""The exploration rule: each ad is rated at an upper confidence bound.

Tables have a column a row, and a last one for every ad that has joined since the review.
"""

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import resized
from adpick.bandit.adaptive.changes import Verdict
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.periods import PRIORS, Periods
from adpick.bandit.counts import Floats

# The lines of a bound that hold misses.
_MISSES = slice(1, 3)


def upper_bounds(
    periods: Periods, fit: Fit, priors: Floats, verdict: Verdict, odds: Floats
) -> tuple[float, Floats]:
    """Takes the ads' priors and odds. Returns the horizon, and the lines of `add_bonus`."""
    pool, ads, expected = fit.pool, len(odds), fit.expected * fit.is_current
    # A choice only compares ads, so the uncertainty that an ad shares with those now shown is
    # left out. Trials that await their clicks leave the mean as it is, but need no repeating.
    shown = expected @ (periods.table[1, -1] / (expected.sum(axis=0) + 1e-9))
    shown[fit.present] += 1e-9
    variances = verdict.variances + fit.level_variances(shown / shown.sum())
    awaited = (fit.awaited * fit.is_current).sum(axis=0)
    evidence = fit.evidence[:, :ads] + np.array((awaited, awaited * np.exp(-fit.intercepts[:ads])))
    (clicks, misses), scales = _discount(evidence, variances, odds, priors[:, :-1])

    # Two more ads keep the formulas sane for the smallest placements.
    rivals = 2.0 + np.count_nonzero(periods.numbers)
    past = float(periods.table[1].sum()) * pool.rate
    horizon = constants.HORIZON * (past + constants.HEAD_START / rivals)
    boldness = constants.BOLDNESS + constants.FEW_ADS / rivals
    bound = add_bonus(clicks, misses, priors, horizon / pool.rate, boldness)
    bound[_MISSES] *= scales

    # No evidence is final, a prior included: an ad that has long been idle may be another by now.
    clicks, misses = _recent_evidence(fit)
    anew = add_bonus(clicks, misses, priors, horizon / pool.rate, boldness)
    allowance = constants.RETRIAL * periods.counted[1].sum() / rivals
    anew[0] *= clicks + misses + pool.trials < allowance
    # Nor is a change: an ad that seemed to fall may have been shown while clicks were lost.
    former = np.where(fit.is_current, -np.inf, fit.intercepts[fit.stretches]).max(axis=0)
    former_odds = np.exp(np.append(former, -np.inf))
    as_before = np.zeros_like(bound)
    as_before[0] = (clicks + constants.FORMER_CLICKS) * (former_odds > 0)
    as_before[1] = misses + constants.FORMER_CLICKS / (former_odds + 1e-100)
    for retrial in (anew, as_before):
        retrial[_MISSES] *= np.exp(np.append(fit.worn - np.minimum(verdict.shifts, 0.0), 0.0))
        bound = np.where(retrial[0] / retrial[1] > bound[0] / bound[1], retrial, bound)
    return horizon, bound


def add_bonus(
    clicks: Floats, misses: Floats, priors: Floats, horizon: float, boldness: float
) -> Floats:
    """An upper confidence bound, which grows without limit with the horizon, in trials.

    Returns four lines: the clicks with the bonus, the misses, the prior's part of those, and how
    far the bonus raises the log odds.
    """
    squared = boldness**2 * np.log1p(horizon / (priors.sum(axis=0) + clicks + misses))
    trust = 1.0 / (1.0 + constants.DISTRUST * squared)
    alpha, beta = clicks + trust * priors[0], misses + trust * priors[1]
    bonus = alpha * np.sqrt(squared * (1.0 / alpha + 1.0 / beta)) + squared
    return np.array((alpha + bonus, beta, trust * priors[1], np.log1p(bonus / alpha)))


def _recent_evidence(fit: Fit) -> Floats:
    """Clicks and misses from the latter half of the time since each ad's last change."""
    sizes = fit.expected.sum(axis=1) + fit.awaited.sum(axis=1) + 1e-9
    sizes[PRIORS] = 0.0
    middles = sizes.sum() - sizes @ fit.is_current / 2.0
    shares = np.clip((sizes.cumsum()[:, None] - middles) / (sizes[:, None] + 1e-9), 0.0, 1.0)
    clicks, expected = ((np.array((fit.clicks, fit.expected)) + fit.awaited) * shares).sum(axis=1)
    trials = expected / special.expit(fit.intercepts[: len(clicks)])
    return resized(np.array((clicks, np.maximum(trials - clicks, 0.0))), len(clicks) + 1)


def _discount(
    evidence: Floats, variances: Floats, odds: Floats, priors: Floats
) -> tuple[Floats, Floats]:
    """The evidence that is worth as much as this is with `variances` added, and a column of none.

    Then come the factors for the misses which, with the priors added, give the ads these `odds`.
    """
    information = evidence.prod(axis=0) / (evidence.sum(axis=0) + 1e-9)
    information += priors.prod(axis=0) / priors.sum(axis=0)
    kept = evidence / (1.0 + variances * information)
    scales = (kept[0] + priors[0]) / (kept[1] + priors[1]) / odds
    return resized(kept, len(odds) + 1), np.append(scales, 1.0)
