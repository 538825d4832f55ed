"""Every ad's clicks and trials by period: short periods near the present, long ones in the past.

An event counts in the period of its selection, however late it arrives.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

from adpick.bandit.adaptive.arrays import Halved, moved, tabulate
from adpick.bandit.counts import Bools, Floats, Ints

PRIORS = 0
# A period is long enough with this many clicks, or else with this many selections.
_FEWEST_CLICKS, LONGEST_INTERVAL = 8.0, 5000
_FEWEST_PERIODS, _MOST_PERIODS, _MOST_CELLS = 8, 28, 80_000
# Delays are counted in bins of half an octave, from 1 ms to over 30 days.
DELAY_EDGES = np.append(0.0, 2.0 ** (np.arange(64) / 2))
_REMEMBERED_DELAYS = 5000.0
_ARRIVED = 0.98


@dataclass
class Periods:
    """The first period holds the ads' priors."""

    # By row: the ad's number, 0 for none. Deleted ads that are remembered follow the placement's
    # own rows, and have 0 too.
    numbers: Floats = field(default_factory=lambda: np.zeros(0))
    # Clicks and trials by row, as the placement's counts stood after the events read so far.
    counted: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    # Clicks and trials, by period and row.
    table: Floats = field(default_factory=lambda: np.zeros((2, 2, 0)))
    # By period of arrival and row: the clicks whose selection is unknown. `table` lacks them.
    untraced: Halved = field(default_factory=lambda: np.zeros((2, 0)))
    # By period and row, whether the ad changed as the period began. The last column is for all ads.
    changes: Bools = field(default_factory=lambda: np.zeros((2, 1), bool))
    # By period, the time of its first selection.
    starts: Floats = field(default_factory=lambda: np.zeros(2))
    # The time of the latest selection.
    latest: float = 0.0
    # How many recent clicks came how late.
    delays: Floats = field(default_factory=lambda: np.zeros(len(DELAY_EDGES)))

    def move_rows(self, sources: Ints, numbers: Floats) -> None:
        """Takes each row's former row, or -1 for a new ad, and its ad's number."""
        self.numbers = numbers.copy()
        self.counted = moved(self.counted, sources)
        self.table = moved(self.table, sources)
        self.untraced = moved(self.untraced, sources)
        self.changes = np.column_stack((moved(self.changes[:, :-1], sources), self.changes[:, -1]))

    def advance(self, times: Floats, are_clicks: Bools, now_ms: int, conversions: int) -> None:
        """Opens periods for a journal's new selections, and notes how late its clicks came.

        `conversions` are those that the placement aims at. If they outnumber its clicks, they set
        the periods' length.
        """
        if not len(times):
            return
        # Should the clock have been set back, new selections must still reach the latest period.
        if self.latest > max(times.max(), now_ms):
            self.latest = float(times[~are_clicks].min(initial=now_ms)) - 1.0
            self.starts = np.minimum(self.starts, self.latest)
        self._cut(np.sort(times[times > self.latest]), int(are_clicks.sum()), conversions)

        # The latest selection before it in the journal tells when an event came. A click that
        # reaches the same review as its selection was never missed.
        clock = np.maximum(np.maximum.accumulate(times), self.latest)
        delays = np.where(times > self.latest, 0.0, np.maximum(clock - times, 1.0))[are_clicks]
        self.delays = with_delays(self.delays, delays)
        self.latest = float(clock[-1])

    def of(self, times: Floats) -> Ints:
        return np.maximum(self.starts.searchsorted(times, side="right") - 1, PRIORS + 1)

    def add(self, periods: Ints, rows: Ints, counts: Floats) -> None:
        """`counts` has the events' traced clicks, their trials and their untraced clicks."""
        added = np.array([tabulate(periods, rows, line, self.untraced.shape) for line in counts])
        self.table = np.maximum(self.table + added[:2], 0.0)
        self.untraced += added[2]
        clicks, trials, untraced = added.sum(axis=1)
        self.counted += (clicks + untraced, trials)

    def totals(self) -> tuple[int, int]:
        """The trials and the clicks that have been read, of the ads that still exist."""
        clicks, trials = self.counted @ (self.numbers != 0)
        return int(trials), int(clicks)

    def clicks(self) -> Floats:
        """By period and row, with the untraced ones put where their selections probably were.

        Those came at the same time or earlier. So where untraced clicks grow more frequent, as
        when a lump arrives, they are spread back over the ad's trials in the thinner periods.
        """
        if not self.untraced.any():
            return np.asarray(self.table[0])
        untraced, trials = self.untraced[PRIORS + 1 :], self.table[1, PRIORS + 1 :]
        sizes = trials.sum(axis=1) + 1e-9
        pooled = isotonic_regression(untraced.sum(axis=1) / sizes, weights=sizes, increasing=False)
        clicks: Floats = self.table[0].copy()
        for start, end in pairwise(pooled.blocks):
            # An ad that was hardly shown there has its clicks from earlier.
            arrived, weights = untraced[start:end].sum(axis=0), trials[:end].copy()
            weights[:start] *= weights[start:].sum(axis=0) < arrived
            weights[-1] += 1e-9
            clicks[PRIORS + 1 : PRIORS + 1 + end] += arrived * weights / weights.sum(axis=0)
        return clicks

    def last_complete(self) -> int:
        """The latest period that is old enough to have nearly all its clicks."""
        arrived = self.delays.cumsum()
        delay = DELAY_EDGES[arrived.searchsorted(_ARRIVED * arrived[-1])]
        ends = np.append(self.starts[PRIORS + 2 :] - 1.0, self.latest)
        last = int((ends <= self.latest - delay).sum())
        # Untraced clicks show no delays, only when the last of them came.
        if self.untraced.sum() > self.counted[0].sum() / 2.0:
            last = min(last, int(np.flatnonzero(self.untraced.any(axis=1)).max(initial=0)))
        return max(last, PRIORS + 1)

    def merge(self, levels: Floats, weights: Floats, closed_ms: float) -> tuple[Ints, Floats]:
        """Joins neighbours until few enough are left: the shortest for their age, at like levels.

        Returns, for each old period, the new one and what its clicks and trials were multiplied by.
        """
        firsts, scales = np.arange(len(levels)), np.ones((2, len(levels)))
        sizes = self.table[1].sum(axis=1) + 1.0
        contrasts = np.abs(np.diff((levels, np.log(weights)))).sum(axis=0)
        contrasts += self.changes[1:].any(axis=1)
        # Periods that await their clicks say little as yet, so they get no more than their share.
        waiting = sizes[self.last_complete() + 1 :].sum()
        while len(firsts) > self._room():
            joined = np.add.reduceat(sizes, firsts)[PRIORS + 1 :]
            costs = (joined[:-1] + joined[1:]) / (joined[::-1].cumsum()[:0:-1] + waiting)
            costs += contrasts[firsts[PRIORS + 2 :] - 1]
            firsts = np.delete(firsts, PRIORS + 2 + costs.argmin())
        merged = firsts.searchsorted(np.arange(len(levels)), side="right") - 1
        if len(firsts) == len(levels):
            return merged, scales

        # Once no click can come any more, a burst is left with what it weighed, and a trial at a
        # lower level counts as part of one.
        scales *= weights / np.maximum.reduceat(weights, firsts)[merged]
        scales[1] *= np.exp(
            levels - np.maximum.reduceat(levels + np.log(weights), firsts)[merged]
        ).clip(max=1.0)
        scales[:, np.append(self.starts[1:], np.inf) >= closed_ms] = 1.0
        self.table *= scales[..., None]
        self.table = np.add.reduceat(self.table, firsts, axis=1)
        self.untraced = np.add.reduceat(self.untraced, firsts)
        self.starts, self.changes = self.starts[firsts], self.changes[firsts]
        return merged, scales

    def _room(self) -> int:
        return min(max(_MOST_CELLS // len(self.numbers), _FEWEST_PERIODS), _MOST_PERIODS)

    def _cut(self, times: Floats, new_clicks: int, conversions: int) -> None:
        """Opens periods among these new selections, much as prompt reviews would have."""
        clicks, trials = self.table[:, PRIORS + 1 :].sum(axis=2)
        clicks = clicks + self.untraced[PRIORS + 1 :].sum(axis=1)
        total = trials.sum() + len(times)
        successes = max(clicks.sum() + new_clicks, conversions)
        length = min(_FEWEST_CLICKS * total / (successes + 1e-9), LONGEST_INTERVAL)
        if len(times) and (clicks[-1] >= _FEWEST_CLICKS or trials[-1] > length):
            self._open(times[0])
        pieces = int(len(times) / max(length, total / _MOST_PERIODS, LONGEST_INTERVAL / 10))
        pieces = min(pieces, _MOST_CELLS // len(self.numbers))
        for piece in range(1, pieces):
            self._open(times[piece * len(times) // pieces])

    def _open(self, start: float) -> None:
        if start > self.starts[-1]:
            self.starts = np.append(self.starts, start)
            self.untraced = np.concatenate((self.untraced, np.zeros_like(self.untraced[:1])))
            self.table = np.concatenate((self.table, np.zeros_like(self.table[:, :1])), axis=1)
            self.changes = np.concatenate((self.changes, np.zeros_like(self.changes[:1])))


def with_delays(counts: Floats, delays: Floats) -> Floats:
    """Adds these to a histogram, in which the earlier ones fade."""
    added = np.bincount(DELAY_EDGES[:-1].searchsorted(delays), minlength=len(counts))
    return np.asarray(counts * np.exp(-len(delays) / _REMEMBERED_DELAYS) + added)
