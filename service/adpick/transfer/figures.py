"""A report's columns of numbers, read by the one decimal mark that suits all of them."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpick_tables.cells import DECIMAL_MARKS, is_nothing, number_in
from adpick_tables.rows import FileError, unexpected
from adpick_tables.table import Column

_CURRENCY_CODE = re.compile(r"^[A-Z]{2,3}|^R|[A-Z]{3}$|kr\.?|zł|Kč")
_ADVICE = "say which it is with --decimal-mark . or --decimal-mark ,"


@dataclass(frozen=True, eq=False)
class Figure:
    """What a column holds."""

    expected: str
    # The value of a cell under a decimal mark, or None if it cannot be one.
    parse: Callable[[str, str], float | None]
    # What an empty cell or `--` stands for.
    nothing: float = 0.0


def _whole_number(cell: str, mark: str) -> float | None:
    number = number_in(cell, mark)
    return number if number is not None and number.is_integer() else None


def _price(cell: str, mark: str) -> float | None:
    bare = "".join(c for c in _CURRENCY_CODE.sub("", cell) if unicodedata.category(c) != "Sc")
    return number_in(cell, mark) or number_in(bare.strip(), mark) or None


IMPRESSIONS = Figure("a whole number", _whole_number)
# Conversions may stand in for clicks, and come in fractions.
CLICKS = Figure("a number", number_in)
BID = Figure("a price above 0", _price, nothing=np.nan)

Columns = dict[Figure, Column]
# For each figure, the value of each distinct text in its column under one mark, or None.
_Reading = dict[Figure, list[Any]]


def read_figures(columns: Columns, decimal_mark: str | None) -> dict[Figure, NDArray[np.float64]]:
    """Each figure's value in every row."""
    readings = [_reading(columns, mark) for mark in decimal_mark or DECIMAL_MARKS]
    whole = [each for each in readings if not any(None in values for values in each.values())]
    if not whole:
        raise _unreadable(columns, readings)
    chosen = whole[0] if len(whole) == 1 else _choose(columns, *whole)
    return {figure: np.array(chosen[figure])[column.codes] for figure, column in columns.items()}


def _reading(columns: Columns, mark: str) -> _Reading:
    return {
        figure: [figure.nothing if is_nothing(t) else figure.parse(t, mark) for t in column.texts]
        for figure, column in columns.items()
    }


def _cells(columns: Columns, *readings: _Reading) -> Iterator[tuple[Figure, str, int, list[Any]]]:
    """Each distinct text, with its first line and its value in each reading."""
    for figure, column in columns.items():
        for code, (text, line) in enumerate(column.distinct()):
            yield figure, text, line, [reading[figure][code] for reading in readings]


def _unreadable(columns: Columns, readings: list[_Reading]) -> FileError:
    # For each reading, the first cell that rules it out.
    misfits: dict[int, str] = {}
    for figure, text, line, values in _cells(columns, *readings):
        if set(values) == {None}:
            column = columns[figure]
            return unexpected(line, column.index, column.name, figure.expected, text)
        if None in values:
            misfits.setdefault(values.index(None), f"{text!r} on line {line}")
    return FileError(
        f"{misfits[0]} and {misfits[1]} need different decimal marks; "
        "write the numbers in one style"
    )


def _choose(columns: Columns, with_point: _Reading, with_comma: _Reading) -> _Reading:
    """Between two readings that both work, as they do for 1.000 or 1,250."""
    differences = [
        (figure, text, line, by_point, by_comma)
        for figure, text, line, (by_point, by_comma) in _cells(columns, with_point, with_comma)
        if by_point != by_comma and not is_nothing(text)
    ]
    if not differences:
        return with_point
    in_counts = [each for each in differences if each[0] is not BID]
    counts = (t for figure, column in columns.items() if figure is not BID for t in column.texts)
    # The mark groups thousands if some count has none, or if a count would otherwise be a fraction.
    # A program that writes counts with three decimals would write all of them so.
    if len({by_point > by_comma for *_, by_point, by_comma in in_counts}) == 1 and (
        any(map(str.isdecimal, counts)) or any(min(each[3:]) % 1 for each in in_counts)
    ):
        *_, by_point, by_comma = in_counts[0]
        return with_point if by_point > by_comma else with_comma
    figure, text, line, by_point, by_comma = differences[0]
    raise FileError(
        f"line {line}, column {columns[figure].index + 1} ({columns[figure].name!r}): "
        f"{str(text)!r} may be {by_point:g} or {by_comma:g}; {_ADVICE}"
    )
