"""Lets degraded selections learn from the selections and rewards that are still held."""

from collections.abc import Sequence

import numpy as np

from adpick.bandit.evidence import Evidence
from adpick.engine.mirror import Mirror, row_of


class HeldCounts:
    """The counts as they will be once all that is held is stored."""

    def __init__(self) -> None:
        # By ad number: selections, successes, failures and the sum of the rewards.
        self._held: dict[int, list[float]] = {}
        self._evidence = Evidence()
        # The mirror's cursor when `_evidence` was copied from it.
        self._cursor: int | None = None

    def note_selection(self, mirror: Mirror, number: int) -> None:
        self._note(mirror, number, (1, 0, 0, 0))

    def note_reward(self, mirror: Mirror, number: int, value: float) -> None:
        self._note(mirror, number, (0, value != 0, value == 0, value))

    def evidence(self, mirror: Mirror) -> Evidence:
        if self._cursor != mirror.cursor:
            self._cursor, self._evidence = mirror.cursor, mirror.catalogue.evidence.copy()
            for number, held in self._held.items():
                self._assume(mirror, number, held)
        return self._evidence

    def forget(self, *, rewards: bool) -> None:
        """Call it once all the held rewards, or else all the held selections, are stored."""
        kept = {
            n: [held[0], 0, 0, 0] if rewards else [0, *held[1:]] for n, held in self._held.items()
        }
        self._held = {number: held for number, held in kept.items() if any(held)}
        self._evidence, self._cursor = Evidence(), None

    def _note(self, mirror: Mirror, number: int, more: Sequence[float]) -> None:
        held = self._held.get(number, (0, 0, 0, 0))
        self._held[number] = [before + added for before, added in zip(held, more, strict=True)]
        if self._cursor == mirror.cursor:
            self._assume(mirror, number, more)

    def _assume(self, mirror: Mirror, number: int, more: Sequence[float]) -> None:
        if not mirror.has(number):
            return
        rows = np.array([row_of(number)])
        counts = self._evidence.counts(rows)
        successes = counts.successes.item() + more[1]
        failures = self._evidence.failures(rows).item() + more[2]
        selections = max(counts.selections.item() + more[0], successes + failures)
        mean = (counts.successes.item() * counts.success_mean.item() + more[3]) / max(successes, 1)
        record = (selections, successes, failures, mean, counts.success_scatter.item())
        self._evidence.set_counts(row_of(number), record)
