"""What a cell's text means as a click or a number."""

import re
from functools import lru_cache
from itertools import pairwise

from adpick_tables.rows import Numeral

DECIMAL_MARKS = ".,"

# "1,000" is left out: it is a thousand more often than a one.
_ZERO_OR_ONE = re.compile(r"(?!1,000$)[01](\.0*|,0+)?(e[+-]?0+)?", re.IGNORECASE)
# As databases write them, and spreadsheets in English, German, French and Spanish.
_CLICK_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso"), 0),
}
# Thousands may be grouped by the other mark, a space or an apostrophe, and also the Indian way.
_NUMBERS = {
    mark: re.compile(
        rf"(?P<whole>\d{{0,18}}|[1-9]\d{{0,2}}(?P<group>[{other}\s'\u2019])(\d\d(?P=group))*"
        rf"\d{{3}}((?P=group)\d{{3}}){{0,4}})([{mark}](?P<fraction>\d*))?(?P<power>[eE][+-]?\d\d?)?"
    )
    for mark, other in (".,", ",.")
}
_DASHES = "-\u2010\u2011\u2013\u2014"


@lru_cache(maxsize=256)
def click_in(cell: str) -> int | None:
    """0 or 1 as programs write them (1, 1.0, 1,0, 1.0e+00, TRUE, yes); None for anything else."""
    return int(cell[0]) if _ZERO_OR_ONE.fullmatch(cell) else _CLICK_WORDS.get(cell.lower())


def is_nothing(cell: str) -> bool:
    """Whether a cell is empty, or has the dashes that reports put for nothing."""
    return not cell.strip(_DASHES)


def number_in(cell: str, decimal_mark: str) -> float | None:
    """A number of at least 0, or None if the cell is not one under this decimal mark."""
    match = _NUMBERS["." if isinstance(cell, Numeral) else decimal_mark].fullmatch(cell)
    if not match or not (match["whole"] or match["fraction"]):
        return None
    whole = match["whole"].replace(match["group"] or " ", "")
    return float(f"{whole}.{match['fraction'] or 0}{match['power'] or ''}")


def may_be(number: int, cell: str) -> bool:
    return any(number_in(cell, mark) == number for mark in DECIMAL_MARKS)


def counts_up(cells: list[str]) -> bool:
    """Whether these are three or more consecutive numbers, which clicks never are."""
    numbers = [number_in(cell, ".") for cell in cells]
    return len(cells) >= 3 and all(a is not None and b == a + 1 for a, b in pairwise(numbers))
