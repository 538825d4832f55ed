"""A table among a file's rows: its header, its columns, and the text around it."""

import re
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

import numpy as np
from numpy.typing import NDArray

from adpick_tables.cells import click_in
from adpick_tables.names import loosely
from adpick_tables.rows import FileError, Row
from adpick_tables.sources import (
    RowReader,
    Source,
    is_workbook,
    open_bytes,
    sheet_readers,
    text_readers,
)

_HEAD_ROWS = 100
_HEAD_CHARACTERS = 500_000
_LISTED_COLUMNS = 200
_LISTED_CHARACTERS = 100
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([T ].*)?")

# How well a file's first rows suit the caller; 0 for not at all.
Fit = Callable[[list[Row]], int]


class Column:
    """A column's cells, kept as a number a row so that long files stay small."""

    def __init__(self, index: int, name: str) -> None:
        self.index = index
        self.name = name
        # Each distinct text with its code, in order of first appearance.
        self.texts: dict[str, int] = {}
        self.first_lines: list[int] = []
        self._codes = array("I")

    def add(self, line: int, text: str) -> None:
        code = self.texts.get(text)
        if code is None:
            code = self.texts[text] = len(self.texts)
            self.first_lines.append(line)
        self._codes.append(code)

    @property
    def codes(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._codes, dtype=np.uint32)

    def distinct(self) -> Iterator[tuple[str, int]]:
        """Each text, and the first line that has it."""
        return zip(self.texts, self.first_lines, strict=True)


@dataclass
class Table:
    # The first rows, for working out the layout.
    head: list[Row]
    _reader: RowReader
    # What was left out or assumed, for the user to check.
    notes: list[str]
    # The text below the table, once `rows_below` has run to its end.
    footer: list[Row] = field(default_factory=list)

    def header_where(self, is_header: Callable[[Row], bool]) -> Row:
        """The first such row. If there is none, the row with most words, to quote in the error."""
        likeliest = max(self.head, key=lambda row: sum(cell[:1].isalpha() for cell in row.cells))
        return next(filter(is_header, self.head), likeliest)

    def head_below(self, header: Row | None) -> list[Row]:
        return [row for row in self.head if header is None or row.line > header.line]

    def date_index(self, header: Row | None) -> int | None:
        """The first column that holds dates."""
        body = self.head_below(header)
        dated = (at for row in body for at, cell in enumerate(row.cells) if _DATE.fullmatch(cell))
        return min(dated, default=None)

    def rows_below(self, header: Row | None) -> Iterator[Row]:
        """The data, without titles, the header and its repeats, and text under the table."""
        header_line, names = (header.line, header.cells) if header else (0, None)
        self._leave_out([row for row in self.head if row.line < header_line], "above the header")
        has_columns = max(len(row.cells) for row in self.head) > 1
        remarks = self.footer
        for row in self._reader():
            if row.line <= header_line:
                continue
            if row.cells == names:
                self._leave_out(remarks, "above a repeat of the header")
                remarks.clear()
            elif len(row.cells) == 1 and has_columns and _is_remark(row, remarks):
                remarks.append(row)
            elif names and len(row.cells) > len(names):
                raise FileError(
                    f"the header on line {header_line} has fewer names ({len(names)}) "
                    f"than line {row.line} has values ({len(row.cells)})"
                )
            else:
                if remarks:
                    yield from remarks
                    remarks.clear()
                yield row
        self._leave_out(remarks, "text below the table")

    def _leave_out(self, rows: list[Row], reason: str) -> None:
        if rows:
            first, last = rows[0].line, rows[-1].line
            lines = f"line {first}" if first == last else f"lines {first} to {last}"
            self.notes.append(f"Left out {lines}, {reason}.")


@contextmanager
def open_table(source: Source, fit: Fit) -> Iterator[Table]:
    """Streams a file by the delimiter, or the sheet, whose first rows `fit` scores highest."""
    with open_bytes(source.path) as file:
        yield table_in(file, source, fit)


def table_in(file: IO[bytes], source: Source, fit: Fit) -> Table:
    sheets = is_workbook(file)
    readers = sheet_readers(file, source.sheet) if sheets else text_readers(file, source.encoding)
    scores = {name: _score(name, reader, fit) for name, reader in readers.items()}
    best = max(scores, key=scores.__getitem__)
    notes = []
    if sheets and len(readers) > 1:
        if len(fitting := [repr(name) for name, (score, _) in scores.items() if score]) > 1:
            raise FileError(f"the sheets {', '.join(fitting)} all fit; choose one with --sheet")
        notes.append(f"Read the sheet {best!r}.")
    if not (head := list(_head(readers[best]))):
        raise FileError("the file is empty")
    return Table(head, readers[best], notes)


def columns_named(row: Row, name: str) -> list[int]:
    """The columns with this name; failing that, with this name in another case or spacing."""
    exact = [at for at, cell in enumerate(row.cells) if cell == name]
    return exact or [at for at, cell in enumerate(row.cells) if loosely(cell) == loosely(name)]


def column_named(header: Row, name: str, advice: str = "") -> Column:
    found = columns_named(header, name)
    if not found:
        raise FileError(f"there is no column {name!r}; {listing(header)}{advice}")
    if len(found) > 1:
        raise FileError(f"line {header.line} has more than one column {name!r}")
    return Column(found[0], header.cells[found[0]])


def listing(header: Row) -> str:
    names = [repr(cell[:_LISTED_CHARACTERS]) for cell in header.cells if cell]
    more = f" and {len(names) - _LISTED_COLUMNS:,} more" * (len(names) > _LISTED_COLUMNS)
    return f"line {header.line} has {', '.join(names[:_LISTED_COLUMNS])}{more}"


def _head(reader: RowReader) -> Iterator[Row]:
    characters = 0
    for row in islice(reader(), _HEAD_ROWS):
        yield row
        # The longest row, usually the header, must not crowd out the data.
        characters += min(sum(map(len, row.cells)) + len(row.cells), _HEAD_CHARACTERS // 10)
        if characters > _HEAD_CHARACTERS:
            break


def _score(name: str, reader: RowReader, fit: Fit) -> tuple[int, bool]:
    rows: list[Row] = []
    # A wrong delimiter can cause errors. The file's own errors are raised again when it is read.
    with suppress(FileError):
        rows.extend(_head(reader))
    # Ties go to a delimiter that splits most rows, but not to the space, which splits names too.
    return fit(rows), name != " " and 2 * sum(len(row.cells) > 1 for row in rows) > len(rows)


def _is_remark(row: Row, earlier: list[Row]) -> bool:
    """Whether a row of one cell may be a line of a footer, which is words and is not long."""
    text = row.cells[0]
    return click_in(text) is None and not text[0].isdigit() and len(earlier) < _HEAD_ROWS
