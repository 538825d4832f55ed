"""How far above its estimate an ad is rated, so that it is tried while that may still pay.

As in a Gittins index, hope grows with the horizon over the ad's own evidence. It has no bound, so
no ad is dropped for good. All the constants that were tuned in simulation are here.
"""

from typing import NamedTuple

import numpy as np

from adpick.bandit.adaptive.history import History
from adpick.bandit.adaptive.pooling import Pool
from adpick.bandit.counts import Floats

# In clicks, the horizon is _HORIZON × past ^ _AGEING / contenders ^ _CROWDING.
# The past includes the priors, and some clicks for each ad, so that a large catalogue is looked
# through early. A head start, over the square of the number of ads, keeps a placement with few from
# dropping its best ad after an unlucky beginning.
_HORIZON = 4.4
_AGEING = 0.7
_CROWDING = 0.26
_HEAD_START = 3_000_000.0
_CLICKS_AN_AD = 40.0
# In standard deviations, an ad's hope is _BOLDNESS × log(1 + horizon / its trials) ^ _GROWTH.
# The boldness is higher by _FEW_ADS / ads, since among few the runner-up is further behind.
_BOLDNESS = 0.465
_GROWTH = 0.68
_FEW_ADS = 1.0
# Per squared deviation: the clicks that are imagined besides, and how far the pool yields.
_IMAGINED = 1.0
_DISTRUST = 0.7
# The boldness and the growth for an affinity.
_AFFINITY_BOLDNESS = 0.47
_AFFINITY_GROWTH = 0.7
# Hope does the exploring, so draws vary only by these shares of the doubt about an ad, and of the
# hope for its affinities.
WIDTH = 0.08
AFFINITY_WIDTH = 0.12


class Hope(NamedTuple):
    # The trials over which what is learnt about one ad can be expected to pay.
    horizon: float
    # Clicks and misses to draw from, and the part of those misses that comes from the pool.
    shapes: Floats
    pooled_misses: Floats
    # How far their log odds lie above those of the evidence and the pool alone.
    lifts: Floats


def hope_for_ads(history: History, pool: Pool, clicks: Floats, misses: Floats) -> Hope:
    """Takes the evidence by row, and then a column with none."""
    trials = pool.trials + clicks + misses
    tried = history.trials.any(axis=0)
    ads = 2.0 + float(tried.sum())
    contenders = 1.0 + float((pool.trials / trials[:-1]) @ tried)
    past = float(history.trials.sum()) * pool.rate + _HEAD_START / ads**2 + _CLICKS_AN_AD * ads
    horizon = _HORIZON * past**_AGEING / contenders**_CROWDING / pool.rate

    deviations = (_BOLDNESS + _FEW_ADS / ads) * np.log1p(horizon / trials) ** _GROWTH
    # Real rates have heavier tails than a Beta, so the pool yields where hope is high.
    trust = 1.0 / (1.0 + _DISTRUST * deviations**2)
    alpha, beta = clicks + trust * pool.clicks, misses + trust * pool.misses
    bonus = deviations * alpha * np.sqrt(1.0 / alpha + 1.0 / beta) + _IMAGINED * deviations**2
    shapes = np.array((alpha + bonus, beta))
    return Hope(horizon, shapes, trust * pool.misses, np.log1p(bonus / alpha))


def squared_hopes(variances: Floats, horizons: Floats) -> Floats:
    """For affinities. `horizons` are in clicks."""
    growth = np.log1p(variances * horizons.astype(variances.dtype)) ** (2.0 * _AFFINITY_GROWTH)
    return variances * _AFFINITY_BOLDNESS**2 * growth
