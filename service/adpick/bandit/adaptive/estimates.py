"""A review's conclusions about each ad: what to believe, and the bonus that it is drawn with."""

from dataclasses import dataclass, field

import numpy as np

from adpick.bandit.adaptive.arrays import Halved, resized
from adpick.bandit.adaptive.changes import Verdict
from adpick.bandit.adaptive.exploration import upper_bounds
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.periods import PRIORS, Periods
from adpick.bandit.adaptive.pool import Pool
from adpick.bandit.counts import Floats


@dataclass
class Estimates:
    """Each table has a column a row, and a last one for every ad that has joined since."""

    pool: Pool = field(default_factory=Pool)
    # The clicks over which what is learnt about one ad can be expected to pay.
    horizon: float = 0.0
    # Clicks and misses at the present level and an offset of 0: to believe, and to draw from.
    believed: Floats = field(default_factory=lambda: np.ones((2, 1)))
    optimistic: Floats = field(default_factory=lambda: np.ones((2, 1)))
    # What the levels and possible changes add to the variance of the believed log odds.
    variances: Halved = field(default_factory=lambda: np.zeros(1))
    # The part of the optimistic misses that comes from the pool.
    pooled_misses: Halved = field(default_factory=lambda: np.zeros(1))
    # How far the bonus raises the log odds.
    bonuses: Halved = field(default_factory=lambda: np.zeros(1))
    # What one more miss weighs, given where the ad was shown of late.
    miss_weights: Halved = field(default_factory=lambda: np.ones(1))


def estimate(
    periods: Periods, fit: Fit, priors: Floats, verdict: Verdict, offsets: Floats
) -> Estimates:
    """`priors` has each ad's prior clicks and misses."""
    pool, ads = fit.pool, len(periods.numbers)
    odds = np.exp(fit.intercepts_under(priors) - fit.worn + verdict.shifts)
    variances = verdict.variances + fit.level_variances(np.eye(len(fit.levels))[fit.present])
    believed = resized(fit.evidence[:, :ads], ads + 1) + priors
    believed[1, :-1] = believed[0, :-1] / odds

    horizon, bound = upper_bounds(periods, fit, priors, verdict, odds)

    weights, trials = np.exp((offsets[-1] + fit.worn).clip(max=50.0)), periods.table[1, -1]
    usual = (trials @ weights + 1e-9) / (trials.sum() + 1e-9)
    return Estimates(
        pool=pool,
        horizon=horizon,
        believed=believed,
        variances=np.append(variances, 0.0) + _unseen_jumps(periods, fit),
        optimistic=bound[:2],
        pooled_misses=bound[2],
        bonuses=bound[3],
        miss_weights=np.append(np.where(trials > 0, weights, usual), usual),
    )


def _unseen_jumps(periods: Periods, fit: Fit) -> float:
    """The variance of what the level may have done since it could last be measured."""
    sizes = periods.table[1, PRIORS + 1 :].sum(axis=1)
    # The figures are read about half a period after their review.
    unseen = sizes[fit.present :].sum() + sizes[-1] / 2.0
    steps = np.diff(fit.levels[PRIORS + 1 : fit.present + 1]).clip(-1.0, 1.0)
    return float(steps @ steps * unseen / (sizes.sum() + 1.0))
