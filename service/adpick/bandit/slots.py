"""How much each slot of a page is clicked, told apart from the ads that were shown in it."""

from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats
from adpick.bandit.evidence import Evidence

_MOST_STEPS = 30
_TOLERANCE = 1e-4


class SlotFit(NamedTuple):
    # Each slot's click rate over the first slot's, for the same ad.
    factors: Floats
    # Of the factors' logarithms.
    covariance: Floats

    def added_variance(self, trials: Floats) -> Floats:
        """What the factors add to the variance of each ad's log rate, given its trials by slot."""
        weighted = trials * self.factors
        shares = weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1)
        return np.asarray((shares @ self.covariance * shares).sum(axis=1))


def fit_slots(evidence: Evidence) -> SlotFit:
    """Finds the most probable factors.

    Clicks are taken as Poisson, with the mean trials × the slot's rate × the ad's multiplier.
    The multipliers have an exponential prior and are integrated out. That leaves a concave
    function of the slots' log rates, which Newton's method climbs in a few steps, even where ads
    seldom change places and fitting ads and slots in turn would take thousands.
    """
    by_slot = evidence.by_slot(np.flatnonzero(evidence.all_counts().selections))
    clicks, trials = by_slot[..., 1], evidence.trials(by_slot)
    if not (clicks.any() and trials.any()):
        return SlotFit(np.ones(evidence.slots), np.zeros((evidence.slots, evidence.slots)))
    # Each slot starts with one click at the usual rate, so that none is ever rated 0.
    prior_trials = trials.sum() / clicks.sum()
    slot_clicks, ad_clicks = clicks.sum(axis=0) + 1, clicks.sum(axis=1) + 1
    rates: Floats = slot_clicks / (trials.sum(axis=0) + prior_trials)
    for _ in range(_MOST_STEPS):
        shares = trials * rates / (trials @ rates + 1)[:, None]
        expected = ad_clicks @ shares + prior_trials * rates
        curvature = np.diag(expected) - (shares.T * ad_clicks) @ shares
        step = np.linalg.solve(curvature, slot_clicks - expected)
        longest = np.abs(step).max()
        rates *= np.exp(step / max(longest, 1))
        if longest < _TOLERANCE:
            break
    over_first = np.eye(len(rates))
    over_first[:, 0] -= 1
    return SlotFit(rates / rates[0], over_first @ np.linalg.solve(curvature, over_first.T))
