"""The daily report, read a page at a time: by date if it has one, and then in the order of `by`."""

import asyncio
import sys
from collections.abc import AsyncIterator, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from adpick.clock import date_of
from adpick.reporting.days import latest
from adpick.reporting.splits import Day, ReportRow, Split, Splitter, in_order
from adpick.store.calls import PAGE
from adpick.store.keys import PlacementKeys
from adpick.store.reports import Calendar, Reports

T = TypeVar("T")

# Such rows are stored as they are wanted. All others have to be added up.
BY_DATE_AND_AD: tuple[Split, ...] = ("date", "ad")
_SORTED_DAYS_KEPT = 4
_COUNTS_KEPT = 4_000


@dataclass
class Report:
    calendar: Calendar
    by: tuple[Split, ...]
    days: tuple[Day, ...]
    # How many rows it has, once `Daily.rows` has run to its end.
    matching: int = 0


class Daily:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        # How many rows some days added up to, so that later pages can pass over those days.
        self._counts: dict[Hashable, int] = {}
        # So that paging through a day of many ads reads and sorts their ids only once.
        self._sorted: dict[Hashable, tuple[bytes, ...]] = {}
        self._sorting = asyncio.Lock()
        self._adding_up = asyncio.Lock()

    async def report(self, place: PlacementKeys, wanted: range, by: Sequence[Split]) -> Report:
        calendar = await self._reports.calendar(place)
        settings = calendar.head.settings
        kept = latest(settings.report_days, calendar.now_ms, settings.timezone)
        numbers = [day for day in calendar.days if day in wanted and day in kept]
        is_split = not set(by) <= set(BY_DATE_AND_AD)
        keys = [place.reports(day)[is_split and day in calendar.split_days] for day in numbers]
        lengths, removed_rows = await self._reports.count_rows(place, keys)
        days = (
            Day(date_of(number).isoformat(), key, length, removed_rows, calendar.head.revision)
            for number, key, length in zip(numbers, keys, lengths, strict=True)
        )
        return Report(calendar, tuple(by), tuple(days))

    async def rows(
        self, report: Report, offset: int = 0, limit: int = sys.maxsize
    ) -> AsyncIterator[list[ReportRow]]:
        """Yields a few rows at a time. It reads the days that they fall in, and any uncounted."""
        splitter = Splitter(self._reports, report.calendar, report.by, self._adding_up)
        is_as_stored = report.by == BY_DATE_AND_AD
        for days in [(day,) for day in report.days] if "date" in report.by else [report.days]:
            start, stop = (max(at - report.matching, 0) for at in (offset, offset + limit))
            count = days[0].length if is_as_stored else self._counts.get((report.by, days))
            if count is None or start < min(stop, count):
                if is_as_stored:
                    (day,) = days
                    count, pages = day.length, self._as_stored(report.calendar, day, start, stop)
                else:
                    count, pages = await splitter.read(days, start, stop)
                    _remember(self._counts, (report.by, days), count, _COUNTS_KEPT)
                async for rows in pages:
                    yield rows
            report.matching += count

    async def _as_stored(
        self, calendar: Calendar, day: Day, start: int, stop: int
    ) -> AsyncIterator[list[ReportRow]]:
        ads = (await self._ads(calendar, day))[start:stop]
        for first in range(0, len(ads), PAGE):
            found = await self._reports.sums_of_day(calendar, day.key, ads[first : first + PAGE])
            yield [{"date": day.date, "ad": ad, **sums.figures()} for ad, sums in found]

    async def _ads(self, calendar: Calendar, day: Day) -> tuple[bytes, ...]:
        if day.length <= PAGE:
            return await self._sort(calendar, day)
        async with self._sorting:
            ads = self._sorted.pop(day, None) or await self._sort(calendar, day)
            _remember(self._sorted, day, ads, _SORTED_DAYS_KEPT)
            return ads

    async def _sort(self, calendar: Calendar, day: Day) -> tuple[bytes, ...]:
        ads = [ad async for page in self._reports.rows_of_day(calendar, day.key) for ad in page]
        # The garbage collector stops looking into a tuple of text, but not into a list.
        return tuple([ad async for some in in_order(ads) for ad in some])


def _remember(kept: dict[Hashable, T], key: Hashable, value: T, most: int) -> None:
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
