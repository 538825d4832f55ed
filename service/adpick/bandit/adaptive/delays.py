"""How late clicks come, and so what share of each epoch's clicks has come so far."""

import numpy as np

from adpick.bandit.adaptive.history import PRIORS, History
from adpick.bandit.counts import Floats

# Delays are counted in bins that grow by a quarter of an octave, from 1 ms to over 30 days.
BINS = 128
_EDGES = np.append(0.0, 2.0 ** (np.arange(BINS) / 4))
_REMEMBERED_CLICKS = 5000.0
# Where in an epoch its selections are taken to lie.
_POINTS = (np.arange(8) + 0.5) / 8
# A lack of clicks is put down to lateness if it is this many standard deviations, and this share
# of all clicks has come too late for a review.
_SUDDEN_LACK = 2.0
_OFTEN_LATE = 0.1


def count_delays(counts: Floats, delays: Floats) -> Floats:
    bins = np.minimum(_EDGES.searchsorted(delays, side="right") - 1, BINS - 1)
    counts = counts + np.bincount(bins, minlength=BINS)
    return counts * (_REMEMBERED_CLICKS / max(float(counts.sum()), _REMEMBERED_CLICKS))


def arrived_shares(counts: Floats, history: History) -> Floats:
    """For each epoch, the share of its clicks that should have arrived."""
    if not counts[1:].any():
        return np.ones(len(history.starts))
    ages = np.append(history.latest + 1.0 - history.starts[PRIORS + 1 :], 0.0)
    # A long delay can only have been seen in the selections that are at least that old.
    sizes = np.append(0.0, history.trials[PRIORS + 1 :].sum(axis=1).cumsum())
    old_enough = np.interp((_EDGES[1:] + _EDGES[:-1]) / 2, ages[::-1], sizes[::-1])
    weights = (counts / (old_enough + 0.1 * sizes[-1] + 1.0)).cumsum()
    points = ages[:-1, None] + np.diff(ages)[:, None] * _POINTS
    shares = np.interp(points, _EDGES[1:], weights / weights[-1]).mean(axis=1)
    shares = np.append(1.0, np.maximum(shares, 0.01))
    # Delays vary, so the more of an epoch's clicks are missing, the more its own count decides.
    leeway = (1.0 - shares) ** 2 / (4.0 * shares)
    expected = shares * (history.trials * history.rates()).sum(axis=1)
    shares *= (1.0 + leeway * history.clicks.sum(axis=1)) / (1.0 + leeway * expected)
    return shares


def sent_share(counts: Floats, history: History, arrived: float) -> float:
    """The `arrived` share of the latest epoch, lowered if it suddenly lacks clicks.

    A review can fall between a batch of selections and all of its clicks, however prompt they are.
    """
    clicks = float(history.clicks[-1].sum())
    expected = arrived * float(history.trials[-1] @ history.rates()[-1])
    is_sudden = expected - clicks > _SUDDEN_LACK * expected**0.5
    if is_sudden and counts[1:].sum() > _OFTEN_LATE * counts.sum():
        return arrived * (clicks + 1.0) / (expected + 1.0)
    return arrived
