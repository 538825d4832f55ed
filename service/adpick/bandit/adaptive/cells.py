"""Clicks and trials by ad, slot, context and period: the evidence about audiences and slots."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.adaptive.arrays import Halved, Keys, PeriodIndexes, sample, sum_by
from adpick.bandit.counts import Bools, Floats, Ints

Codes: TypeAlias = NDArray[np.uint16]

# A full table is thinned to this share of its room, so that it is not thinned at every review.
_THINNED = 0.8
# Below about this many clicks' worth of trials, which cells were kept would decide what is scarce.
_SCARCE_CLICKS = 20.0


@dataclass
class Cells:
    """One entry for each combination that has occurred, sorted by row, features and period."""

    rows: Keys = field(default_factory=lambda: np.zeros(0, np.intp))
    # A line for the slot, and then one with the codes of each attribute.
    features: Codes = field(default_factory=lambda: np.zeros((1, 0), np.uint16))
    periods: PeriodIndexes = field(default_factory=lambda: np.zeros(0, np.intp))
    # Clicks and trials.
    counts: Halved = field(default_factory=lambda: np.zeros((2, 0)))
    # At the last thinning, a cell was sampled if it had less than this share of its abundance.
    threshold: float = 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, rows: Ints, features: Codes, periods: Ints, counts: Floats) -> None:
        self.rows = np.concatenate((self.rows, rows))
        self.features = np.concatenate((self.features, features), axis=1)
        self.periods = np.concatenate((self.periods, periods))
        self.counts = np.concatenate((self.counts, counts), axis=1)
        if not len(self):
            return
        # NumPy sorts narrow integers in linear time.
        narrow_rows = self.rows.astype(np.min_scalar_type(self.rows.max()))
        order = np.lexsort((self.periods.astype(np.uint8), *self.features[::-1], narrow_rows))
        self.keep(order)
        firsts = self.firsts(self.periods)
        sums = np.array([np.bincount(firsts.cumsum() - 1, line) for line in self.counts])
        self.keep(np.flatnonzero(firsts))
        self.counts = np.maximum(sums, 0.0)

    def firsts(self, by: Ints) -> Bools:
        """Which cells differ from the one before in their row, their features or `by`."""
        differs = (self.features[:, 1:] != self.features[:, :-1]).any(axis=0)
        return np.append(True, differs | (self.rows[1:] != self.rows[:-1]) | (by[1:] != by[:-1]))

    def move_rows(self, sources: Ints) -> None:
        targets = np.full(max(sources.max(initial=0), self.rows.max(initial=0)) + 2, -1)
        targets[sources] = np.arange(len(sources))
        self.rows = targets.take(self.rows)
        if (self.rows < 0).any():
            self.keep(np.flatnonzero(self.rows >= 0))

    def thin(self, room: int) -> None:
        """Keeps a weighted sample, which favours clicks, and whatever an ad has little of."""
        clicks, trials = self.counts
        sizes = (np.maximum(trials - clicks, 0.0) + clicks / self.rate()) / self._abundances()
        kept, self.threshold = sample(sizes, int(_THINNED * room))
        self.keep(kept)
        self.counts *= np.maximum(self.threshold / sizes[kept], 1.0)

    def dispersions(self) -> Floats | float:
        """By cell, about how many times as much clicks like its own vary as without thinning."""
        if not self.threshold:
            return 1.0
        sampled_size = self.threshold * self._abundances()
        clicks = sampled_size * self.rate()
        # Cells that are much larger than that were never sampled.
        added = (clicks + np.maximum(clicks - 1.0, 0.0)) * (
            sampled_size / np.maximum(self.counts[1], sampled_size)
        ) ** 2
        return np.asarray(1.0 + added)

    def rate(self) -> float:
        clicks, trials = self.counts.sum(axis=1)
        return float((clicks + 0.5) / (max(trials, clicks) + 1.0))

    def _abundances(self) -> Floats:
        """By cell, the least of its ad's trials in its period, in its slot and in each value."""
        fewest: Floats = np.full(len(self), np.inf)
        for line in (self.periods, *self.features):
            ranks = (np.bincount(line) > 0).cumsum()
            groups = self.rows * ranks[-1] + ranks.take(line)
            np.minimum(fewest, sum_by(groups, self.counts[1]).take(groups), out=fewest)
        return fewest + _SCARCE_CLICKS / self.rate()

    def keep(self, cells: Ints) -> None:
        self.rows, self.periods = self.rows.take(cells), self.periods.take(cells)
        self.features, self.counts = self.features.take(cells, 1), self.counts.take(cells, 1)
