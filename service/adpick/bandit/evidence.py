"""A placement's counts as arrays, a row an ad: all that a model knows between its reviews."""

import struct
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from adpick.bandit.counts import Counts, Floats, Ints

# The first columns are in the order of `Counts`.
_NUMBER, _SUCCESSES, _MISSES, _PENDING, _PRIOR_SUCCESSES, _PRIOR_FAILURES = range(6)
_MEAN, _SCATTER, _FAILURES, _SUCCESSES_BY_AD, _FAILURES_BY_AD, _COLUMNS = range(6, 12)
# For a single row, this is quicker than NumPy.
_ROW = struct.Struct(f"{_COLUMNS}d")
# `outcomes` multiplies by this, since one NumPy call is quicker than a sum for each line.
_OUTCOMES = np.zeros((3, _COLUMNS))
_OUTCOMES[0, [_SUCCESSES, _PRIOR_SUCCESSES]] = _OUTCOMES[1, [_MISSES, _PRIOR_FAILURES]] = 1
_OUTCOMES[2, _NUMBER] = 1


class Evidence:
    def __init__(self, unanswered_are_misses: bool = True) -> None:
        # Rows in use, counting those that a deleted ad has left empty.
        self.rows = 0
        # Of all ads together.
        self.selections = 0
        self.successes = 0
        self.unanswered_are_misses = unanswered_are_misses
        self._table = np.zeros((0, _COLUMNS))
        # By line and slot, from the second slot on: selections, successes and failures. Only the
        # rows that have any get a line. The others share line 0, which stays empty.
        self._later_slots = np.zeros((1, 0, 3))
        self._line_of = np.zeros(0, np.intp)
        self._lines = 1

    @property
    def slots(self) -> int:
        """How many slots have been filled, at least 1."""
        return int(1 + self._later_slots.shape[1])

    def counts(self, rows: Ints) -> Counts:
        return Counts(*self._table.take(rows, axis=0).T[:_FAILURES])

    def outcomes(self, rows: Ints) -> Floats:
        """A new table of three lines: successes and misses, priors included, and the numbers."""
        table: Floats = _OUTCOMES.dot(self._table.take(rows, 0).T)
        return table

    def all_counts(self) -> Counts:
        return Counts(*self._table[: self.rows].T[:_FAILURES])

    def failures(self, rows: Ints) -> Floats:
        return self._table[:, _FAILURES][rows]

    def successes_by_ad(self) -> Floats:
        """For every row, the successes that came by ad, from a slot or audience unknown."""
        return self._table[: self.rows, _SUCCESSES_BY_AD]

    def by_slot(self, rows: Ints) -> Floats:
        """Selections, successes and failures by row and slot. Rewards by ad are in no slot."""
        column, later = self._table.take(rows, axis=0).T, self._later(rows)
        first = np.column_stack(
            (
                column[_SUCCESSES] + column[_MISSES] + column[_PENDING],
                column[_SUCCESSES] - column[_SUCCESSES_BY_AD],
                column[_FAILURES] - column[_FAILURES_BY_AD],
            )
        )
        first = np.maximum(first - later.sum(axis=1), 0)
        return np.concatenate((first[:, None], later), axis=1)

    def trials(self, by_slot: Floats) -> Floats:
        """The selections in `by_slot` that count as a success or a miss."""
        return by_slot[..., 0] if self.unanswered_are_misses else by_slot[..., 1] + by_slot[..., 2]

    def later_trials(self, rows: Ints) -> Floats:
        """Trials by row and slot, from the second slot on."""
        return self.trials(self._later(rows))

    def copy(self) -> "Evidence":
        """For another thread to read."""
        return deepcopy(self)

    def set_ad(self, row: int, number: int, prior_successes: float, prior_failures: float) -> None:
        self._reach(row)
        self._table[row, _NUMBER] = number
        self._table[row, _PRIOR_SUCCESSES:_MEAN] = prior_successes, prior_failures

    def set_counts(self, row: int, record: Sequence[float]) -> None:
        """Takes an ad's counts in their stored order.

        That is selections, successes, failures, mean and scatter. Where there are any, the
        successes and failures by ad follow, and then the first three again for each later slot.
        """
        if row >= self.rows:
            self._reach(row)
        selections, successes, failures, mean, scatter, *rest = record
        misses = selections - successes if self.unanswered_are_misses else failures
        pending, by_ad = selections - successes - misses, rest[:2] or (0, 0)
        cells: Any = self._table
        start = row * _ROW.size
        old = _ROW.unpack_from(cells, start)
        self.selections += int(selections - old[_SUCCESSES] - old[_MISSES] - old[_PENDING])
        self.successes += int(successes - old[_SUCCESSES])
        new = (
            old[_NUMBER],
            successes,
            misses,
            pending,
            old[_PRIOR_SUCCESSES],
            old[_PRIOR_FAILURES],
        )
        _ROW.pack_into(cells, start, *new, mean, scatter, failures, *by_ad)
        if later := rest[2:]:
            if (lacking := len(later) // 3 - self._later_slots.shape[1]) > 0:
                self._later_slots = np.pad(self._later_slots, ((0, 0), (0, lacking), (0, 0)))
            line = self._line_of.item(row) or self._add_line(row)
            cells = self._later_slots
            struct.pack_into(f"{len(later)}d", cells, line * cells.strides[0], *later)

    def clear(self, row: int) -> None:
        self.set_counts(row, (0, 0, 0, 0, 0))
        self._table[row] = self._later_slots[self._line_of[row]] = 0

    def count_unanswered(self, as_misses: bool) -> None:
        self.unanswered_are_misses = as_misses
        column = self._table.T
        unrewarded = column[_MISSES] + column[_PENDING]
        column[_MISSES] = unrewarded if as_misses else column[_FAILURES]
        column[_PENDING] = unrewarded - column[_MISSES]

    def _later(self, rows: Ints) -> Floats:
        return self._later_slots.take(self._line_of.take(rows), axis=0)

    def _add_line(self, row: int) -> int:
        self._line_of[row] = line = self._lines
        self._lines += 1
        if line == len(self._later_slots):
            self._later_slots = np.pad(self._later_slots, ((0, line // 4 + 8), (0, 0), (0, 0)))
        return line

    def _reach(self, row: int) -> None:
        if row < self.rows:
            return
        self.rows = row + 1
        if row >= len(self._table):
            spare = row + row // 16 + 8 - len(self._table)
            self._table = np.pad(self._table, ((0, spare), (0, 0)))
            self._line_of = np.pad(self._line_of, (0, spare))
