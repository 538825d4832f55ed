"""Finds ads by their labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from adpick.bandit.counts import Bools, Ints

# By key, the values that a request names.
Wanted = Mapping[str, Sequence[str]]


class _Index:
    """One key's values. A value's code is its place from 1, and 0 is an ad without the label."""

    def __init__(self, value_of: Mapping[int, str]) -> None:
        self._code_of = {value: at for at, value in enumerate({*value_of.values()}, 1)}
        rows = np.fromiter(value_of, np.intp, len(value_of))
        codes = np.fromiter(map(self._code_of.get, value_of.values()), np.intp, len(value_of))
        # It ends with a 0, which stands for all the later rows.
        self._codes = np.zeros(rows.max(initial=0) + 2, np.intp)
        self._codes[rows] = codes
        by_code = rows[np.lexsort((rows, codes))]
        ends = np.bincount(codes, minlength=1).cumsum().tolist()
        self._rows_of = {it: by_code[ends[at - 1] : ends[at]] for it, at in self._code_of.items()}
        self.most_rivals = max(map(len, self._rows_of.values()), default=1) - 1

    def codes(self, rows: Ints) -> Ints:
        return self._codes.take(rows, mode="clip")

    def groups(self, values: Iterable[str]) -> list[Ints]:
        """The rows that have each value."""
        return [self._rows_of[value] for value in dict.fromkeys(values) if value in self._rows_of]

    def count(self, values: Iterable[str]) -> int:
        return sum(map(len, self.groups(values)))

    def rows_with(self, values: Iterable[str]) -> Ints:
        groups = self.groups(values)
        return groups[0] if len(groups) == 1 else np.concatenate([self._codes[:0], *groups])

    def has(self, rows: Ints, values: Iterable[str]) -> Bools:
        is_named = np.zeros(len(self._code_of) + 1, bool)
        is_named[[self._code_of[value] for value in values if value in self._code_of]] = True
        return is_named[self.codes(rows)]


_NO_ADS = _Index({})


class Labels:
    """A key is indexed when it is first asked for, and again after one of its labels changes."""

    def __init__(self) -> None:
        # By key and row.
        self._values = defaultdict[str, dict[int, str]](dict)
        self._indexes: dict[str, _Index] = {}

    def change(self, row: int, old: Mapping[str, str], new: Mapping[str, str]) -> None:
        for key, value in new.items():
            if old.get(key) != value:
                self._values[key][row] = value
                self._indexes.pop(key, None)
        for key in old:
            if key not in new:
                del self._values[key][row]
                self._indexes.pop(key, None)

    def index(self, key: str) -> _Index:
        if key not in self._indexes and key in self._values:
            self._indexes[key] = _Index(self._values[key])
        return self._indexes.get(key, _NO_ADS)

    def count(self, wanted: Wanted) -> int:
        """An ad counts once for each of these labels that it has."""
        return sum(self.index(key).count(values) for key, values in wanted.items())

    def narrow(self, rows: Ints, only: Wanted | None, without: Wanted | None) -> Ints:
        """Those with one of the values for each key of `only`, and none of those in `without`."""
        for key, values in (only or {}).items():
            rows = rows[self.index(key).has(rows, values)]
        for key, values in (without or {}).items():
            rows = rows[~self.index(key).has(rows, values)]
        return rows
