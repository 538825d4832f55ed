"""Which ad each row of a report belongs to."""

import csv
import unicodedata

import numpy as np
from numpy.typing import NDArray

from adpick import limits
from adpick.reporting.formulas import unguarded
from adpick_tables import vocabulary
from adpick_tables.cells import is_nothing
from adpick_tables.names import ad_id, fitted
from adpick_tables.rows import FileError, Row
from adpick_tables.table import Column, Table, listing

AD_ID_ADVICE = "add the Ad ID column to the download"
_OWN_HEADINGS = {"ad", "selections", "successes"}
_IDENTIFYING = (vocabulary.AD[0], vocabulary.AD_PART, vocabulary.AD_PLACE)


def is_nameless(name: str) -> bool:
    return is_nothing(name) or name == "N/A"


def is_label(name: str) -> bool:
    """Whether this is what a row of totals has in place of a name."""
    return is_nameless(name) or vocabulary.is_total_label(name)


def _joined(parts: list[str]) -> str:
    # "Winter / Total" and "Winter / --" are subtotals, not ads.
    return next(filter(is_label, parts), " / ".join(parts))


class Names:
    """Reads a name from each row, out of one column or several."""

    def __init__(self, header: Row, parts: list[Column]) -> None:
        self._header = header
        self._ad_parts = vocabulary.columns_for((vocabulary.AD_PART,), header)
        self.indexes = [part.index for part in parts]
        # Where there are several columns: each one's texts, with their first lines.
        self.part_lines: list[dict[str, int]] = [{} for _ in parts if len(parts) > 1]
        self.column = Column(parts[0].index, " / ".join(part.name for part in parts))
        # adpick's own report holds ids, which are exact, rather than names that people typed.
        headings = set(map(vocabulary.plain, header.cells))
        self.are_ids = vocabulary.plain(self.column.name) == "ad" and headings >= _OWN_HEADINGS
        self._spaces_count = self.are_ids and header.text.rstrip("\r\n") == ",".join(header.cells)

    def of(self, row: Row) -> str:
        if self._spaces_count and row.width > 1:
            [cells] = csv.reader([row.text])
            if len(cells) == row.width:
                return cells[self.column.index]
        parts = list(map(row.cell, self.indexes)) if self.part_lines else []
        name = _joined(parts) if parts else row.cell(self.column.index)
        if self._ad_parts and is_nameless(name) and self._is_an_ad(row):
            raise FileError(
                f"the ad on line {row.line} has no {self.column.name!r}; {AD_ID_ADVICE}, or name "
                f"another column with --ad-column; {listing(self._header)}"
            )
        if parts and len(row.cells) > 1 and not is_label(name):
            for first_lines, part in zip(self.part_lines, parts, strict=True):
                first_lines.setdefault(unicodedata.normalize("NFC", part), row.line)
        return name

    def _is_an_ad(self, row: Row) -> bool:
        """A search ad has no name, like a total, but it does have a headline."""
        has_parts = not all(is_nothing(row.cell(at)) for at in self._ad_parts)
        is_footer = len(row.cells) == 1
        return has_parts and not is_footer and not any(map(vocabulary.is_total_label, row.cells))

    def ids(self, kept: NDArray[np.bool], notes: list[str]) -> tuple[Column, NDArray[np.intp]]:
        """The ids that the kept rows' names give, and for each such row the index of its id."""
        ids = Column(self.column.index, self.column.name)
        texts = list(self.column.distinct())
        codes, places = np.unique(self.column.codes[kept], return_inverse=True)
        named: dict[str, tuple[str, int]] = {}
        for text, line in (texts[code] for code in codes):
            name = unguarded(text) if self.are_ids else unicodedata.normalize("NFC", text)
            ad = fitted(name)
            ad_id(ad, line, self.column.index)
            other, other_line = named.setdefault(ad, (name, line))
            if other != name:
                raise FileError(
                    f"the names on lines {other_line} and {line} both give the id {ad!r}, as an "
                    "id has a limited length and no control characters; rename one"
                )
            if ad != name:
                notes.append(f"Changed the name on line {line} to {ad!r}, which can be an id.")
            ids.add(line, str(ad))
        return ids, ids.codes[places].astype(np.intp)


class Splits:
    """The columns of text in which rows of one name differ, such as the day or the campaign."""

    def __init__(self, table: Table, header: Row, names: Names, figures: list[Column]) -> None:
        self._header = header
        self._names = names
        self._identifying = {
            at for usual in _IDENTIFYING for at in vocabulary.columns_for((usual,), header)
        }
        body = table.head_below(header)
        worded = {at for row in body for at, c in enumerate(row.cells) if any(map(str.isalpha, c))}
        watched = {*worded, *self._identifying, table.date_index(header)}
        watched -= {*names.indexes, *(column.index for column in figures)}
        self._watched = [at for at in range(len(header.cells)) if at in watched]
        # Those that have not differed yet, each after its place among them all.
        self._alike = list(enumerate(self._watched))
        # Each name's first line, with its watched cells as one string to save memory.
        self._firsts: dict[str, tuple[int, str]] = {}
        # For each column, the first two lines that differ in it.
        self._lines: dict[int, tuple[int, int]] = {}

    def add(self, name: str, row: Row) -> None:
        # Past this many names, subtotals included, the file is refused anyway.
        if not self._alike or len(self._firsts) > 2 * limits.ADS_PER_PLACEMENT:
            return
        if name not in self._firsts:
            self._firsts[name] = row.line, "\0".join(map(row.cell, self._watched))
            return
        line, first = self._firsts[name]
        earlier = first.split("\0")
        for place, at in self._alike:
            if row.cell(at) != earlier[place] and not is_label(name):
                self._lines[at] = line, row.line
                self._alike = [each for each in self._alike if each[1] != at]

    def headings(self) -> list[str]:
        return [self._header.cells[at] for at in sorted(self._lines)]

    def check_not_merging(self) -> None:
        """Rows that only share a headline are not one ad's."""
        chosen = Row(0, [self._header.cells[at] for at in self._names.indexes])
        by_part = vocabulary.columns_for((vocabulary.AD_PART,), chosen)
        telling = self._identifying & self._lines.keys()
        if by_part and telling and not vocabulary.columns_for(vocabulary.AD, chosen):
            (first, second), heading = self._lines[min(telling)], self._header.cells[min(telling)]
            raise FileError(
                f"lines {first} and {second} have the same {self._names.column.name!r} but differ "
                f"in {heading!r}, so they are two ads; {AD_ID_ADVICE}, or name them by both "
                f'with one more option: --ad-column "{heading}"'
            )
