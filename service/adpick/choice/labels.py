"""Finds ads by their labels."""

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
        self._by_code = rows[np.lexsort((rows, codes))]
        self._ends = np.bincount(codes, minlength=1).cumsum().tolist()

    def codes(self, rows: Ints) -> Ints:
        return self._codes.take(rows, mode="clip")

    def rows_with(self, values: Iterable[str]) -> Ints:
        parts = [self._by_code[self._ends[at - 1] : self._ends[at]] for at in self._known(values)]
        return parts[0] if len(parts) == 1 else np.concatenate([self._by_code[:0], *parts])

    def has(self, rows: Ints, values: Iterable[str]) -> Bools:
        is_named = np.zeros(len(self._ends), bool)
        is_named[self._known(values)] = True
        return is_named[self.codes(rows)]

    def _known(self, values: Iterable[str]) -> list[int]:
        return sorted({self._code_of[value] for value in values if value in self._code_of})


_NO_ADS = _Index({})


class Labels:
    """A key is indexed when it is first asked for, and again after one of its labels changes."""

    def __init__(self) -> None:
        # By key and row.
        self._values: dict[str, dict[int, str]] = {}
        self._indexes: dict[str, _Index] = {}

    def change(self, row: int, old: Mapping[str, str], new: Mapping[str, str]) -> None:
        for key in {key for key, _ in old.items() ^ new.items()}:
            self._indexes.pop(key, None)
            if key in new:
                self._values.setdefault(key, {})[row] = new[key]
            else:
                del self._values[key][row]

    def index(self, key: str) -> _Index:
        if key not in self._indexes and key in self._values:
            self._indexes[key] = _Index(self._values[key])
        return self._indexes.get(key, _NO_ADS)

    def narrow(self, rows: Ints, only: Wanted | None, without: Wanted | None) -> Ints:
        """Those with one of the values for each key of `only`, and none of those in `without`."""
        for key, values in (only or {}).items():
            rows = rows[self.index(key).has(rows, values)]
        for key, values in (without or {}).items():
            rows = rows[~self.index(key).has(rows, values)]
        return rows
