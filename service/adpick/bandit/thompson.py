"""Textbook Thompson sampling for clicks (Thompson 1933)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal
from adpick.bandit.model import Model, Segment
from adpick.bandit.posteriors import Beta
from adpick.bandit.slots import fit_slots
from adpick.definitions import PlacementSettings

# The memory is this tag, then doubles: the selections and successes at the review, and the factors.
_TAG = b"slots 1:"
_DOUBLE = np.dtype("<f8")
# A review is due once the selections or the successes have moved by this share.
_REVIEW_GROWTH = 0.05
_FEWEST_SELECTIONS = 200
_FEWEST_SUCCESSES = 5


class Thompson(Model):
    """Beta(N1 + 1, N0 + 1) for each ad. A selection counts as its slot's factor of a trial."""

    def __init__(self, settings: PlacementSettings, memory: bytes = b"") -> None:
        super().__init__(settings)
        self._memory = memory if memory.startswith(_TAG) else b""
        stored = np.frombuffer(self._memory[len(_TAG) :], _DOUBLE).tolist() or [0, 0, 1.0]
        self._selections, self._successes = stored[:2]
        self._factors = np.array(stored[2:])
        self._surplus = self._factors[1:] - 1

    def posterior(
        self, evidence: Evidence, rows: Ints, segments: Sequence[Segment], bids: Floats | None
    ) -> Beta:
        return _corrected(evidence, rows, self._surplus)

    def belief(self, evidence: Evidence, rows: Ints) -> Beta:
        if evidence.slots == 1:
            return self.posterior(evidence, rows, (), None)
        # An ad that keeps to one slot is known no better than that slot's factor is. Taking the
        # factors as exact would call one of two identical ads the better in a third of all cases.
        fit = fit_slots(evidence)
        alpha, beta = _corrected(evidence, rows, fit.factors[1:] - 1)
        variance = fit.added_variance(evidence.trials(evidence.by_slot(rows)))
        widening = 1 + variance * alpha * (alpha + beta) / beta
        kept = np.maximum(1 / widening, 1 / np.minimum(alpha, beta))
        return Beta(alpha * kept, beta * kept)

    def slot_factors(self, evidence: Evidence, zone: int = 0) -> Floats:
        if evidence.slots == 1:
            return np.ones(1)
        return fit_slots(evidence).factors if self.review_due(evidence) else self._factors

    def review_due(self, evidence: Evidence) -> bool:
        return evidence.slots > 1 and (
            evidence.slots > len(self._factors)
            or _moved(self._selections, evidence.selections, max(_FEWEST_SELECTIONS, evidence.rows))
            or _moved(self._successes, evidence.successes, _FEWEST_SUCCESSES)
        )

    def review(self, evidence: Evidence, journal: Journal) -> Self:
        stored = (evidence.selections, evidence.successes, *fit_slots(evidence).factors)
        return type(self)(self.settings, _TAG + np.array(stored, _DOUBLE).tobytes())

    def memory(self) -> bytes:
        return self._memory


def _moved(before: float, now: float, least: int) -> bool:
    return abs(now - before) >= max(least, _REVIEW_GROWTH * before)


def _corrected(evidence: Evidence, rows: Ints, surplus: Floats) -> Beta:
    """`surplus` is what a trial in each later slot weighs beyond 1."""
    shapes = evidence.outcomes(rows)
    shapes += 1.0
    alpha, beta = shapes[0], shapes[1]
    if len(surplus) and (later := min(len(surplus), evidence.slots - 1)):
        beta += evidence.later_trials(rows)[:, :later].dot(surplus[:later])
        np.maximum(beta, 1.0, out=beta)
    return Beta(alpha, beta)
