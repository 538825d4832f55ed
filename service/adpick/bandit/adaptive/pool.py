"""The prior that a placement's own ads suggest for any one of them (empirical Bayes)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants
from adpick.bandit.counts import Floats

# A prior's strength is roughly the number of clicks it is worth. These are the ones considered.
_LOG_STRENGTHS = np.log(constants.POOL_CLICKS / 2.0 ** np.arange(7))[:, None]
# More ads than this cost time and no longer move the fit.
_MOST_ADS = 2000


class Pool(NamedTuple):
    """Beta(clicks, misses)."""

    clicks: float = 1.0
    misses: float = 1.0

    @property
    def trials(self) -> float:
        return self.clicks + self.misses

    @property
    def rate(self) -> float:
        return self.clicks / self.trials

    @property
    def information(self) -> float:
        """The precision of an untried ad's log odds."""
        return self.clicks * self.misses / self.trials


def fit_pool(clicks: Floats, misses: Floats) -> Pool:
    """Averages over the strengths by how well each explains the ads' counts.

    The likelihood, unlike the spread of observed rates, is not biased by the policy's own habit
    of dropping unlucky ads early.
    """
    tried = np.flatnonzero(clicks + misses > 0)
    if not len(tried):
        return Pool()
    tried = tried[:: 1 + len(tried) // _MOST_ADS]
    clicks, misses = clicks[tried], misses[tried]
    trials = clicks + misses

    strengths = np.exp(_LOG_STRENGTHS)
    means = np.full_like(strengths, (clicks.sum() + 0.5) / (trials.sum() + 1.0))
    for _ in range(4):
        # However often an ad was selected, it is only one draw from the prior.
        weights = 1.0 / (1.0 + trials * (means * (1.0 - means) / strengths))
        means = ((weights @ clicks + 0.5) / (weights @ trials + 1.0))[:, None]

    alpha, beta = strengths / (1.0 - means), strengths / means
    fits = (special.betaln(alpha + clicks, beta + misses) - special.betaln(alpha, beta)).sum(axis=1)
    # Before any evidence the strength is log-normal, around the middle of those considered.
    fits -= 0.5 * (_LOG_STRENGTHS[:, 0] - _LOG_STRENGTHS.mean()) ** 2
    belief = special.softmax(fits)
    mean = float(belief @ means[:, 0])
    strength = float(np.exp(belief @ _LOG_STRENGTHS[:, 0]))
    return Pool(strength / (1.0 - mean), strength / mean)
