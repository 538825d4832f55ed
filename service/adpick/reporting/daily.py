"""The daily report: a row for each day and ad, in that order, read a page at a time."""

import asyncio
import heapq
import sys
from collections.abc import AsyncIterator, Hashable, Iterable
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple, TypeAlias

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


class Contents(NamedTuple):
    """The days of one report, each with the key of its stored rows and their number."""

    calendar: Calendar
    keys: dict[int, bytes]
    lengths: dict[int, int]
    removed_rows: int

    def identity(self, days: Iterable[int]) -> Hashable:
        """While no row is removed, a day that has the same length has the same rows' names.

        Dropping the day itself takes a change of the settings, and so of the revision.
        """
        stored = ((self.keys[day], self.lengths[day]) for day in days)
        return self.calendar.head.revision, self.removed_rows, *stored


class Daily:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        # So that paging through a day of many ads reads and sorts their ids only once.
        self._sorted: dict[Hashable, tuple[bytes, ...]] = {}
        self._sorting = asyncio.Lock()

    async def contents(self, place: PlacementKeys, wanted: range, by: Iterable[Split]) -> Contents:
        calendar = await self._reports.calendar(place)
        settings = calendar.head.settings
        kept = latest(settings.report_days, calendar.now_ms, settings.timezone)
        days = [day for day in calendar.days if day in wanted and day in kept]
        is_split = not set(by) <= set(BY_DATE_AND_AD)
        keys = {day: place.reports(day)[is_split and day in calendar.split_days] for day in days}
        lengths, removed_rows = await self._reports.count_rows(place, list(keys.values()))
        return Contents(calendar, keys, dict(zip(days, lengths, strict=True)), removed_rows)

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
        calendar, key = contents.calendar, contents.identity([day])
        if contents.lengths[day] <= PAGE:
            return await self._sort(calendar, day)
        async with self._sorting:
            ads = self._sorted.pop(key, None) or await self._sort(calendar, day)
            self._sorted[key] = ads
            if len(self._sorted) > _SORTED_DAYS_KEPT:
                del self._sorted[next(iter(self._sorted))]
            return ads

    async def _sort(self, calendar: Calendar, day: int) -> tuple[bytes, ...]:
        pages = [page async for page in self._reports.ads_of_day(calendar, day)]
        # The garbage collector stops looking into a tuple of text, but not into a list.
        return tuple([ad async for some in in_order(pages) for ad in some])


async def in_order(pages: list[list[bytes]]) -> AsyncIterator[list[bytes]]:
    """Each name once, a few at a time. One sort of 100,000 would hold up selections."""
    for page in pages:
        page.sort()
        await asyncio.sleep(0)
    distinct = (name for name, _ in groupby(heapq.merge(*pages)))
    while some := list(islice(distinct, PAGE)):
        yield some
        await asyncio.sleep(0)
