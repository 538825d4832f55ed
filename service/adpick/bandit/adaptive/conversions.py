"""Conversions and refunds by ad, slot, context, period and size. Their trials are the clicks'."""

from dataclasses import dataclass, field

import numpy as np

from adpick.bandit.adaptive.arrays import moved, sample
from adpick.bandit.adaptive.cells import Cells, Codes
from adpick.bandit.adaptive.estimates import Estimates
from adpick.bandit.adaptive.periods import DELAY_EDGES
from adpick.bandit.adaptive.terms import Term
from adpick.bandit.counts import Bools, Floats, Ints
from adpick.definitions import Objective

# A cell's first feature is its slot, with the octave of its values above that, or 0 for no value.
# The top bit marks refunds.
_SLOT, _OCTAVE_SHIFT, _OCTAVES, _REFUND = 0xFF, 8, 128, 0x8000
_MOST_CELLS, _THINNED = 100_000, 80_000


@dataclass
class Conversions:
    # A cell counts conversions or refunds, and the sum of their absolute values.
    cells: Cells = field(default_factory=Cells)
    # Conversions and their net value by row, as the placement's counts stood after these.
    counted: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    # How many recent conversions came how late.
    delays: Floats = field(default_factory=lambda: np.zeros(len(DELAY_EDGES)))

    @property
    def slots(self) -> Codes:
        return np.asarray(self.cells.features[0] & _SLOT)

    @property
    def are_refunds(self) -> Bools:
        return np.asarray(self.cells.features[0] >= _REFUND)

    @property
    def are_orders(self) -> Bools:
        """Conversions that have a value."""
        return np.asarray(~self.are_refunds & (self.cells.counts[1] > 0))

    def successes(self, objective: Objective) -> Floats:
        """By cell."""
        counts = self.are_orders if objective == "value" else ~self.are_refunds
        return np.where(counts, self.cells.counts[0], 0.0)

    def add(self, rows: Ints, features: Codes, periods: Ints, counts: Floats) -> None:
        """`counts` has conversions and values. A refund is no conversion."""
        conversions, values = counts
        self.counted += [np.bincount(rows, line, self.counted.shape[1]) for line in counts]
        sizes = np.array((np.maximum(conversions, 1.0), np.abs(values)))
        octaves = (np.frexp(sizes[1] / sizes[0])[1] + _OCTAVES // 2).clip(1, _OCTAVES - 1)
        features[0] |= ((octaves << _OCTAVE_SHIFT) * (values != 0)).astype(np.uint16)
        features[0, conversions == 0] |= _REFUND
        self.cells.add(rows, features, periods, sizes)
        if len(self.cells) > _MOST_CELLS:
            self._thin()

    def move_rows(self, sources: Ints) -> None:
        self.cells.move_rows(sources)
        self.counted = moved(self.counted, sources)

    def _thin(self) -> None:
        """Large orders are all kept, since one with a weight would pass for several."""
        counts = self.cells.counts
        sizes = (counts / (counts.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
        kept, threshold = sample(sizes, _THINNED)
        self.cells.keep(kept)
        self.cells.counts *= np.maximum(threshold / sizes[kept], 1.0)


@dataclass
class ConversionFit:
    """What conversions add to what the clicks predict of them, as a `Memory` has it for clicks."""

    objective: Objective
    # The placement's conversions and their value at the review.
    reviewed: tuple[int, float] = (0, 0.0)
    # How far conversions follow the clicks' weights: first the intercepts, then each attribute's
    # and pair's affinities. Empty where clicks are too few to be of use.
    slopes: list[float] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    zone_slots: Term = field(default_factory=lambda: Term.new((), 0))
    estimates: Estimates = field(default_factory=Estimates)
    label_variances: dict[str, dict[int, float]] = field(default_factory=dict)
