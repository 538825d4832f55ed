"""The daily report: a row for each day and ad, in that order, read a page at a time."""

import asyncio
import heapq
import sys
from collections.abc import AsyncIterator, Hashable
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from adpick.clock import date_of
from adpick.reporting.days import latest
from adpick.store.calls import PAGE
from adpick.store.keys import PlacementKeys
from adpick.store.reports import Calendar, Reports

_SORTED_DAYS_KEPT = 4

# A row has the fields that it is split by, and then the measures.
ReportRow: TypeAlias = dict[str, Any]
Split: TypeAlias = Literal["date", "ad", "zone", "campaign"]
BY_DATE_AND_AD: tuple[Split, ...] = ("date", "ad")
_Name = TypeVar("_Name", str, bytes)


class Contents(NamedTuple):
    """The days of one report, each with its number of rows."""

    calendar: Calendar
    lengths: dict[int, int]
    removed_rows: int


class Daily:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        # So that paging through a day of many ads reads and sorts their ids only once.
        self._sorted: dict[Hashable, tuple[bytes, ...]] = {}
        self._sorting = asyncio.Lock()

    async def contents(self, place: PlacementKeys, wanted: range) -> Contents:
        calendar = await self._reports.calendar(place)
        settings = calendar.head.settings
        kept = latest(settings.report_days, calendar.now_ms, settings.timezone)
        days = [day for day in calendar.days if day in wanted and day in kept]
        lengths, removed_rows = await self._reports.count_rows(place, days)
        return Contents(calendar, dict(zip(days, lengths, strict=True)), removed_rows)

    async def rows(
        self, contents: Contents, offset: int = 0, limit: int = sys.maxsize
    ) -> AsyncIterator[list[ReportRow]]:
        """Yields a few rows at a time. It reads only the days that they fall in."""
        for day, length in contents.lengths.items():
            if offset < length and limit:
                ads = (await self._ads(contents, day))[offset : offset + limit]
                limit -= len(ads)
                date = date_of(day).isoformat()
                for first in range(0, len(ads), PAGE):
                    some = ads[first : first + PAGE]
                    found = await self._reports.sums_of_day(contents.calendar, day, some)
                    yield [{"date": date, "ad": ad, **sums.figures()} for ad, sums in found]
            offset = max(offset - length, 0)

    async def _ads(self, contents: Contents, day: int) -> tuple[bytes, ...]:
        calendar, lengths, removed_rows = contents
        # While no row is removed, a day that has the same length has the same ads. Dropping the
        # day itself takes a change of the settings, and so of the revision.
        key = calendar.place.name, calendar.head.revision, removed_rows, day, lengths[day]
        if lengths[day] <= PAGE:
            return await self._sort(calendar, day)
        async with self._sorting:
            ads = self._sorted.pop(key, None) or await self._sort(calendar, day)
            self._sorted[key] = ads
            if len(self._sorted) > _SORTED_DAYS_KEPT:
                del self._sorted[next(iter(self._sorted))]
            return ads

    async def _sort(self, calendar: Calendar, day: int) -> tuple[bytes, ...]:
        return await sorted_in_steps(
            [page async for page in self._reports.ads_of_day(calendar, day)]
        )


async def sorted_in_steps(pages: list[list[_Name]]) -> tuple[_Name, ...]:
    """Each name once. One sort of 100,000 would hold up selections, even on a thread."""
    for page in pages:
        page.sort()
        await asyncio.sleep(0)
    merged = heapq.merge(*pages)
    distinct: dict[_Name, None] = {}
    while some := dict.fromkeys(islice(merged, PAGE)):
        distinct |= some
        await asyncio.sleep(0)
    # The garbage collector stops looking into a tuple of text, but not into a list.
    return tuple(distinct)
