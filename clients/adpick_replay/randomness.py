"""Whether a log's ads were chosen uniformly at random, which a replay's result rests on.

A replay keeps the rows where the service agrees with the log. If an ad was shown more in a good
week, or to a good audience, it is credited with that, and the replay reports a lift that is not
there. So the ads must be even in the whole log, in every stretch of it, on every day, and for
every value of an attribute.
"""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from adpick_replay import wrong_kind
from adpick_tables.rows import FileError
from adpick_tables.table import Column

# Each test refuses a truly random log this often.
_SIGNIFICANCE = 1e-6
# The chi-squared test holds only where each ad is expected about this often.
_LEAST_EXPECTED = 5
# Reloads repeat an ad, so the counts of real random logs vary more than independent draws do.
# The Open Bandit Dataset's have up to a third more variance.
_EXTRA_VARIANCE = 0.5
_REMEDY = (
    "A replay would credit ads with when and where they ran, and report a lift that is not "
    "there. Use rows in time order, from a period in which the same ads were chosen at random"
)


@dataclass(frozen=True)
class Impressions:
    ads: list[str]
    # For each row, the index of its ad and its line in the file.
    shown: NDArray[np.uint16]
    lines: Sequence[int]


def check_random(log: Impressions, days: Column | None, attributes: Sequence[Column]) -> None:
    if len(log.ads) == 1:
        raise FileError(f"the log shows only {log.ads[0]!r}, so there is nothing to choose from")
    if days and _is_one_row_a_day(log, days):
        raise wrong_kind.holds_totals("each ad has one row a day")
    rows = len(log.shown)
    uneven = "the ads were not shown uniformly at random"
    _check_even(log, np.zeros(rows, dtype=np.uint8), uneven, lambda _: "in the whole log")
    changing = "the ads come and go, or their shares change, during the log"
    # Halves, quarters and so on, and then blocks that straddle the borders of those.
    length = rows
    while (length := -(-length // 2)) >= _LEAST_EXPECTED * len(log.ads):
        for shift in (0, length // 2):
            blocks = np.arange(shift, rows + shift, dtype=np.uint32) // np.uint32(length)
            _check_even(log, blocks, changing, partial(_lines_of, log, blocks))
    if days:
        _check_even(log, days.codes, changing, partial(_value_of, days))
    targeted = "the ads depend on who was looking"
    for column in attributes:
        _check_even(log, column.codes, targeted, partial(_value_of, column))


def _check_even(
    log: Impressions, groups: NDArray[np.integer], fault: str, describe: Callable[[int], str]
) -> None:
    """Names the least even group of rows, if chance does not explain the ads' counts in them."""
    from scipy import special  # Slow to load, and click files do not need it.

    ads = len(log.ads)
    sizes = np.bincount(groups)
    # Groups with fewer rows than ads are left out: they are too small to test, and may be many.
    kept = sizes >= (ads if len(sizes) > 1 else 0)
    if not kept.any():
        return
    cells = ((np.cumsum(kept) - 1)[groups] * ads + log.shown)[kept[groups]]
    counts = np.bincount(cells, minlength=kept.sum() * ads).reshape(-1, ads)
    sizes = sizes[kept]
    expected = sizes / ads
    squares = ((counts - expected[:, np.newaxis]) ** 2).sum(axis=1) / expected
    # Chi-squared finds many small departures, and the binomial tails find one ad among many.
    enough = expected >= _LEAST_EXPECTED
    freedom = enough.sum() * (ads - 1)
    excess = squares[enough].sum() - _EXTRA_VARIANCE * freedom
    overall = special.chdtrc(freedom, excess) if excess > 0 else 1
    tails = np.minimum(
        special.bdtr(counts.min(axis=1), sizes, 1 / ads),
        special.bdtrc(counts.max(axis=1) - 1, sizes, 1 / ads),
    )
    if min(overall, 2 * counts.size * tails.min()) >= _SIGNIFICANCE:
        return
    group = int(np.flatnonzero(kept)[tails.argmin()])
    worst = counts[tails.argmin()]
    most, least = int(worst.argmax()), int(worst.argmin())
    raise FileError(
        f"{fault}: {describe(group)}, {log.ads[most]!r} has {worst[most]:,} rows and "
        f"{log.ads[least]!r} has {worst[least]:,}{_whereabouts(log, least)}. {_REMEDY}"
    )


def _is_one_row_a_day(log: Impressions, days: Column) -> bool:
    rows, pairs = len(log.shown), len(days.texts) * len(log.ads)
    if rows < 20 or not 0.8 * pairs <= rows <= pairs:
        return False
    return len(np.unique(days.codes.astype(np.int64) * len(log.ads) + log.shown)) == rows


def _lines_of(log: Impressions, groups: NDArray[np.integer], group: int) -> str:
    rows = np.flatnonzero(groups == group)
    return f"in lines {log.lines[rows[0]]} to {log.lines[rows[-1]]}"


def _value_of(column: Column, code: int) -> str:
    return f"where {column.name} is {list(column.texts)[code]!r}"


def _whereabouts(log: Impressions, ad: int) -> str:
    """The lines that have an ad and, if it is rare enough to be a typo, the closest other name."""
    rows = np.flatnonzero(log.shown == ad)
    first, last = log.lines[rows[0]], log.lines[rows[-1]]
    place = f"only on line {first}" if first == last else f"from line {first} to line {last}"
    others = log.ads[:ad] + log.ads[ad + 1 :]
    is_rare = 10 * len(rows) * len(log.ads) < len(log.shown)
    meant = difflib.get_close_matches(log.ads[ad], others, n=1) if is_rare else []
    return f" (it appears {place}{f'; is it a slip for {meant[0]!r}?' if meant else ''})"
