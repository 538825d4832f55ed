"""A placement's counts as arrays, a row an ad: all that a model knows between its reviews."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.counts import Counts, Floats, Ints

# A label's code is the CRC-32 of its key, followed by that of its value. 0 is no label.
LabelCodes: TypeAlias = NDArray[np.uint64]
KEY_SHIFT = 32
_DIGESTS = 2**61 - 1

# The first columns are an ad's record as it is stored, up to its later slots.
_SELECTIONS, _SUCCESSES, _FAILURES, _MEAN, _SCATTER, _SUCCESSES_BY_AD, _FAILURES_BY_AD = range(7)
RECORD_LENGTH = 7
_NUMBER, _PRIOR_SUCCESSES, _PRIOR_FAILURES, _COLUMNS = range(RECORD_LENGTH, RECORD_LENGTH + 4)
_ROW_BYTES = 8 * _COLUMNS
# For a single row, these are quicker than NumPy.
_TOTALS, _RECORD = struct.Struct("2d"), struct.Struct(f"{RECORD_LENGTH}d")


@cache
def _outcome_weights(unanswered_are_misses: bool) -> Floats:
    """`outcomes` multiplies by these, since one NumPy call is quicker than a sum for each line."""
    successes, misses, numbers = weights = np.zeros((3, _COLUMNS))
    successes[[_SUCCESSES, _PRIOR_SUCCESSES]] = misses[_PRIOR_FAILURES] = numbers[_NUMBER] = 1
    if unanswered_are_misses:
        misses[_SELECTIONS], misses[_SUCCESSES] = 1, -1
    else:
        misses[_FAILURES] = 1
    return weights


class Evidence:
    def __init__(self, unanswered_are_misses: bool = True) -> None:
        # Rows in use, counting those that a deleted ad has left empty.
        self.rows = 0
        # Of all ads together.
        self.selections = 0
        self.successes = 0
        self.conversions = 0
        self.value = 0.0
        self.unanswered_are_misses = unanswered_are_misses
        # Changes with any ad's labels, and is the same in every process.
        self.label_digest = 0
        self._table = np.zeros((0, _COLUMNS))
        self._converted = np.zeros((0, 2))
        self._labels: LabelCodes = np.zeros((0, 0), np.uint64)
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
        return self._as_counts(self._table.take(rows, axis=0).T)

    def outcomes(self, rows: Ints) -> Floats:
        """A new table of three lines: successes and misses, priors included, and the numbers."""
        weights = _outcome_weights(self.unanswered_are_misses)
        table: Floats = weights.dot(self._table.take(rows, 0).T)
        return table

    def all_counts(self) -> Counts:
        return self._as_counts(self._table[: self.rows].T)

    def labels(self) -> LabelCodes:
        """A line for every row."""
        return self._labels[: self.rows]

    def failures(self, rows: Ints) -> Floats:
        return self._table[:, _FAILURES][rows]

    def converted(self, rows: Ints) -> Floats:
        """For each row, its conversions and their value, less refunds."""
        return self._converted.take(rows, axis=0)

    def successes_by_ad(self) -> Floats:
        """For every row, the successes that came by ad, from a slot or audience unknown."""
        return self._table[: self.rows, _SUCCESSES_BY_AD]

    def by_slot(self, rows: Ints) -> Floats:
        """Selections, successes and failures by row and slot. Rewards by ad are in no slot."""
        records, later = self._table.take(rows, axis=0), self._later(rows)
        first = records[:, :_MEAN]
        first[:, [_SUCCESSES, _FAILURES]] -= records[:, [_SUCCESSES_BY_AD, _FAILURES_BY_AD]]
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

    def set_ad(
        self,
        row: int,
        number: int,
        prior_successes: float,
        prior_failures: float,
        labels: Mapping[str, str] = {},
    ) -> None:
        self._reach(row)
        self._set_labels(row, number, labels)
        self._table[row, _NUMBER:] = number, prior_successes, prior_failures

    def set_counts(self, row: int, record: Sequence[float]) -> None:
        """Takes an ad's counts in their stored order.

        That is selections, successes, failures, mean and scatter. Where there are any, the
        successes and failures by ad follow, and then the first three again for each later slot.
        """
        if row >= self.rows:
            self._reach(row)
        cells: Any = self._table
        start = row * _ROW_BYTES
        selections, successes = _TOTALS.unpack_from(cells, start)
        self.selections += int(record[_SELECTIONS] - selections)
        self.successes += int(record[_SUCCESSES] - successes)
        # The zeros stand in for the counts by ad, where a record has none.
        _RECORD.pack_into(cells, start, *(*record, 0, 0)[:RECORD_LENGTH])
        if later := record[RECORD_LENGTH:]:
            if (lacking := len(later) // 3 - self._later_slots.shape[1]) > 0:
                self._later_slots = np.pad(self._later_slots, ((0, 0), (0, lacking), (0, 0)))
            line = self._line_of.item(row) or self._add_line(row)
            cells = self._later_slots
            struct.pack_into(f"{len(later)}d", cells, line * cells.strides[0], *later)

    def set_converted(self, row: int, conversions: float, value: float) -> None:
        self._reach(row)
        self.conversions += int(conversions - self._converted.item(row, 0))
        self.value += value - self._converted.item(row, 1)
        self._converted[row] = conversions, value

    def clear(self, row: int) -> None:
        self.set_converted(row, 0, 0)
        self.set_counts(row, (0, 0, 0, 0, 0))
        self._set_labels(row, 0, {})
        self._table[row] = self._later_slots[self._line_of[row]] = 0

    def _as_counts(self, column: Floats) -> Counts:
        unrewarded = column[_SELECTIONS] - column[_SUCCESSES]
        misses = unrewarded if self.unanswered_are_misses else column[_FAILURES]
        rest = column[_PRIOR_SUCCESSES], column[_PRIOR_FAILURES], column[_MEAN], column[_SCATTER]
        return Counts(column[_NUMBER], column[_SUCCESSES], misses, unrewarded - misses, *rest)

    def _set_labels(self, row: int, number: int, labels: Mapping[str, str]) -> None:
        """Must run before the row takes its new number."""
        if (lacking := len(labels) - self._labels.shape[1]) > 0:
            self._labels = np.pad(self._labels, ((0, 0), (0, lacking)))
        if old := self._labels[row].tolist():
            new = [_crc(key) << KEY_SHIFT | _crc(value) for key, value in labels.items()]
            self._labels[row] = new + [0] * (len(old) - len(new))
            change = number * sum(new) - int(self._table[row, _NUMBER]) * sum(old)
            self.label_digest = (self.label_digest + change) % _DIGESTS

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
            self._labels = np.pad(self._labels, ((0, spare), (0, 0)))
            self._converted = np.pad(self._converted, ((0, spare), (0, 0)))
            self._line_of = np.pad(self._line_of, (0, spare))


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())
