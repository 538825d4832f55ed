"""Which rows of a report only repeat the figures of others, and so must not be added up.

A row whose name looks like a total's is a suspect. An ad may be called "Total Gym", so a suspect is
left out only if its figures or its place in the file also mark it as a total.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adpick import limits
from adpick.transfer.naming import AD_ID_ADVICE, is_label, is_nameless
from adpick_tables.cells import is_nothing
from adpick_tables.names import loosely
from adpick_tables.rows import FileError, Row
from adpick_tables.table import Column, columns_named
from adpick_tables.vocabulary import TOTAL_WITH_NAME, TOTAL_WORDS, is_total_label

# Reports round fractional clicks, so their totals may be a little off.
_CLICK_TOLERANCE = 0.5
_MARKS = frozenset((*TOTAL_WORDS, "all", "(all)", "alle", "tous", "todos"))

Mask: TypeAlias = NDArray[np.bool_]


class Marks:
    """What the other cells of each row say about its being a total."""

    def __init__(self, date_index: int | None) -> None:
        self._date_index = date_index
        self._rows = 0
        # For a row that names an ad: the columns that it claims to sum that ad over.
        self.summed_over: dict[int, frozenset[int]] = {}
        # The rows with the word "Total" or the like in any column.
        self.called_total: set[int] = set()

    def add(self, name: str, row: Row) -> None:
        marked = set()
        for at, cell in enumerate(row.cells):
            if not cell[:1].isdigit() and _is_mark(cell):
                marked.add(at)
        nameless = is_nameless(name)
        if nameless or marked:
            labels = row.cells if nameless else map(row.cell, marked)
            if any(map(is_total_label, labels)):
                self.called_total.add(self._rows)
        if self._date_index is not None and is_nothing(row.cell(self._date_index)):
            marked.add(self._date_index)
        if marked and not nameless:
            self.summed_over[self._rows] = frozenset(marked)
        self._rows += 1


class OwnReport:
    """adpick writes no totals, so a row is one only if it was plainly added to the file later."""

    def __init__(self, header: Row) -> None:
        # By its heading, since the name of an ad, a zone or a campaign may look like a date.
        self._date_index = min(columns_named(header, "date"), default=None)
        self._has_placements = loosely(header.cells[0]) == "placement"
        self.placements: set[str] = set()
        self._totals: list[bool] = []
        # Without dates, the rows that may be totals or an ad's.
        self._doubtful: list[bool] = []

    def add(self, name: str, row: Row) -> None:
        if self._date_index is None:
            self._totals.append(not name)
        else:
            dated = row.cell(self._date_index)[:1].isdigit()
            self._totals.append(not dated and (_is_suspect(name) or any(map(_is_mark, row.cells))))
        self._doubtful.append(self._date_index is None and is_total_label(name))
        if self._has_placements:
            self.placements.add(row.cells[0])

    def find_totals(self, selections: NDArray[np.float64]) -> Mask:
        totals, doubtful = np.array(self._totals), np.array(self._doubtful)
        of_the_others = selections[~totals].sum() - selections
        return np.asarray(totals | (doubtful & (selections == of_the_others)))


@dataclass(frozen=True)
class Rows:
    ads: Column
    lines: NDArray[np.uint32]
    # A row's impressions and clicks.
    figures: NDArray[np.float64]
    marks: Marks

    @cached_property
    def loose_names(self) -> set[str]:
        return set(map(loosely, self.ads.texts))


def find_totals(rows: Rows, exact_names: bool) -> Mask:
    """Raises for a row that may or may not be a total."""
    names = list(rows.ads.texts)
    codes = rows.ads.codes
    suspect = np.array([_is_suspect(name) for name in names])[codes]
    totals = _subtotals_of_one_ad(rows, suspect)
    sums = _Sums(rows.figures, ~totals & ~suspect)
    # A name such as "Total Gym" that sums nothing is an ad, and the true totals include it.
    for at in np.flatnonzero(suspect).tolist():
        if not is_label(names[codes[at]]) and not _is_named_total(rows, at, names[codes[at]], sums):
            suspect[at] = False
    sums = _Sums(rows.figures, ~totals & ~suspect)
    by_name = np.zeros((len(names), 2))
    np.add.at(by_name, codes[suspect], rows.figures[suspect])
    for at in np.flatnonzero(suspect).tolist():
        name = names[codes[at]]
        adds_up = sums.rows_summed_by(at) > 0 or _same(by_name[codes[at]], sums.whole)
        if adds_up or not is_label(name):
            totals[at] = True
        elif is_nameless(name) or not (exact_names and _is_too_small(rows, at, name, sums)):
            _check_plainly_total(rows, at, name, sums)
            totals[at] = True
    return totals | _unlabelled_total(rows, ~totals)


class _Sums:
    """Running sums of the rows that are certainly ads."""

    def __init__(self, figures: NDArray[np.float64], counted: Mask) -> None:
        self._figures = figures
        self._before: NDArray[np.intp] = np.cumsum(counted) - counted
        self._running = np.vstack([[0, 0], np.cumsum(figures[counted], axis=0)])
        self._impressions = self._running[:, 0].copy()
        self.whole = self._running[-1]
        self.largest = figures[counted, 0].max(initial=0)

    def is_outside(self, at: int) -> bool:
        """Whether a row lies above or below all the ads."""
        return self._before[at] in (0, len(self._running) - 1)

    def smaller_neighbour(self, at: int) -> float:
        """The impressions of the ad just above a row or just below it, whichever has fewer."""
        here = int(self._before[at])
        return float(min(np.diff(self._impressions[max(here - 1, 0) : here + 2]), default=0))

    def rows_summed_by(self, at: int) -> int:
        """The length of a run of ads, just above or below, that adds up to this row; else 0."""
        here = int(self._before[at])
        for sign in (-1, 1) if self._figures[at, 0] else ():
            target = self._running[here] + sign * self._figures[at]
            # Rows without impressions leave the running sum where it was.
            for end in range(*np.searchsorted(self._impressions, [target[0], target[0] + 1])):
                if _same(self._running[end], target):
                    return int(abs(end - here))
        return 0


def _same(one: NDArray[np.float64], other: NDArray[np.float64]) -> bool:
    return bool(one[0] == other[0] and abs(one[1] - other[1]) < _CLICK_TOLERANCE)


# Room for every ad's name, since a report may go through them all for each day.
@lru_cache(maxsize=2 * limits.ADS_PER_PLACEMENT)
def _is_mark(cell: str) -> bool:
    return loosely(cell).rstrip(" :") in _MARKS


def _is_suspect(name: str) -> bool:
    return is_label(name) or _is_mark(name) or bool(TOTAL_WITH_NAME.fullmatch(loosely(name)))


def _is_named_total(rows: Rows, at: int, name: str, sums: _Sums) -> bool:
    """The row must be the sum of two or more rows, or of one if it is named after an ad."""
    match = TOTAL_WITH_NAME.fullmatch(loosely(name))
    after_an_ad = not match or (match["before"] or match["after"]) in rows.loose_names
    return sums.rows_summed_by(at) >= (1 if after_an_ad else 2)


def _is_too_small(rows: Rows, at: int, name: str, sums: _Sums) -> bool:
    """Whether a row cannot be a total, since it covers neither the ad above nor the one below."""
    if not rows.figures[at].any():
        return not sums.whole.any() or not sums.is_outside(at)
    return not _is_plainly_total(rows, at, name, sums) and bool(
        rows.figures[at, 0] < sums.smaller_neighbour(at)
    )


def _is_plainly_total(rows: Rows, at: int, name: str, sums: _Sums) -> bool:
    return sums.is_outside(at) and (":" in loosely(name) or rows.figures[at, 0] >= sums.largest)


def _check_plainly_total(rows: Rows, at: int, name: str, sums: _Sums) -> None:
    """A total need not add up, since it may cover ads that the report leaves out."""
    impressions = rows.figures[at, 0]
    place = f"line {rows.lines[at]}, column {rows.ads.index + 1} ({rows.ads.name!r})"
    if not rows.figures[at].any() and (is_nameless(name) or sums.is_outside(at)):
        return
    if is_nameless(name):
        covers_all = sums.is_outside(at) and impressions >= sums.whole[0] > 0
        if not (covers_all or at in rows.marks.called_total):
            raise FileError(
                f"{place}: the row has no ad, and is not the total of other rows. Fill it in, "
                f"delete it, name another column with --ad-column, or {AD_ID_ADVICE}"
            )
    elif not _is_plainly_total(rows, at, name, sums):
        remedy = "pass --exact-names" if _is_too_small(rows, at, name, sums) else "rename it"
        raise FileError(
            f"{place}: {name!r} looks like a total, but is not the sum of other rows. "
            f"Delete the row, or {remedy} if it is an ad"
        )


def _subtotals_of_one_ad(rows: Rows, suspect: Mask) -> Mask:
    """Rows such as "Boots, All days", beside the same ad's rows for each day."""
    totals = np.zeros(len(suspect), dtype=np.bool_)
    codes = rows.ads.codes
    levels: dict[int, dict[frozenset[int], list[int]]] = defaultdict(lambda: defaultdict(list))
    detailed = ~suspect
    for at, columns in rows.marks.summed_over.items():
        if not suspect[at]:
            levels[codes[at]][columns].append(at)
            detailed[at] = False
    details = np.zeros((len(rows.ads.texts), 2))
    np.add.at(details, codes[detailed], rows.figures[detailed])
    for code, by_columns in levels.items():
        sums = {columns: rows.figures[each].sum(axis=0) for columns, each in by_columns.items()}
        sums[frozenset()] = details[code]
        for columns, members in by_columns.items():
            finer = [each for other, each in sums.items() if other < columns and each.any()]
            if any(_same(sums[columns], each) for each in finer):
                totals[members] = True
            elif finer and members[0] in rows.marks.called_total:
                raise FileError(
                    f"line {rows.lines[members[0]]} looks like an ad's total, but is not the sum "
                    "of that ad's other rows; delete either it or them"
                )
    return totals


def _unlabelled_total(rows: Rows, counted: Mask) -> Mask:
    """A first or last row that is the sum of the rest, whatever the ad's column says.

    One of three rows may be the sum of the other two by chance, so there it needs a label.
    """
    totals = np.zeros(len(counted), dtype=np.bool_)
    filled = np.flatnonzero(counted & (rows.figures[:, 0] > 0))
    whole = rows.figures[counted].sum(axis=0)
    for at in (*filled[:1], *filled[-1:]):
        if len(filled) > 3 or at in rows.marks.called_total:
            totals[at] = _same(2 * rows.figures[at], whole)
    return totals
