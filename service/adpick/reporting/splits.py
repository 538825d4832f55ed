"""Reports whose rows are split in other ways than by date and ad, which takes adding them up."""

import sys
from collections.abc import AsyncIterator, Hashable, Sequence

import orjson

from adpick.clock import date_of
from adpick.reporting.daily import Contents, ReportRow, Split, in_order
from adpick.store.calls import PAGE
from adpick.store.reports import Reports, Row
from adpick.store.sums import Sums

_PARTS: tuple[Split, ...] = ("date", "ad", "zone", "campaign")
_COUNTS_KEPT = 4_000
# A row's records are added up once they are this long, which is quicker than one by one.
_RECORDS_BYTES = 500

# How many rows a stretch of days had, by all that decides it.
RowCounts = dict[Hashable, int]


class SplitReport:
    def __init__(
        self, reports: Reports, contents: Contents, by: Sequence[Split], counts: RowCounts
    ) -> None:
        # How many rows it has, once `rows` has run to its end.
        self.matching = 0
        self._reports, self._contents, self._by, self._counts = reports, contents, tuple(by), counts
        # Their names, by their numbers as stored.
        self._zones, self._campaigns = {b"0": b""}, {b"0": b""}

    async def rows(
        self, offset: int = 0, limit: int = sys.maxsize
    ) -> AsyncIterator[list[ReportRow]]:
        """Yields a few rows at a time: by date if that is in `by`, and then in the order of `by`.

        Days that have been counted before are read only if some of the rows fall in them.
        """
        days = list(self._contents.lengths)
        for stretch in [[day] for day in days] if "date" in self._by else [days]:
            key = self._by, self._contents.identity(stretch)
            start, stop = (max(at - self.matching, 0) for at in (offset, offset + limit))
            count = self._counts.get(key)
            if count is None or start < min(stop, count):
                groups = await self._add_up(stretch)
                count = len(groups)
                async for rows in self._rows_of(groups, start, min(stop, count)):
                    yield rows
            self.matching += count
            self._remember(key, count)

    def _remember(self, key: Hashable, count: int) -> None:
        self._counts[key] = count
        if len(self._counts) > _COUNTS_KEPT:
            del self._counts[next(iter(self._counts))]

    async def _rows_of(
        self, groups: dict[bytes, bytes], start: int, stop: int
    ) -> AsyncIterator[list[ReportRow]]:
        keys = list(groups) if start < stop else []
        async for some in in_order([keys[at : at + PAGE] for at in range(0, len(keys), PAGE)]):
            yield [self._row(key, groups[key]) for key in some[max(start, 0) : stop]]
            start, stop = start - len(some), stop - len(some)
            if stop <= 0:
                break

    def _row(self, key: bytes, records: bytes) -> ReportRow:
        names = zip(self._by, key.decode().split("\t"), strict=True)
        return {part: name or None for part, name in names} | _total(records).figures()

    async def _add_up(self, days: Sequence[int]) -> dict[bytes, bytes]:
        """Each row's records, by its names joined with tabs. No name holds a control character,
        so these sort. Bytes take half the memory of `Sums`, and the collector passes them over.
        """
        groups: dict[bytes, bytes] = {}
        parts = [_PARTS.index(part) for part in self._by]
        for day in days:
            date = date_of(day).isoformat().encode()
            stored = self._contents.keys[day]
            async for rows in self._reports.rows_of_day(self._contents.calendar, stored):
                await self._name(rows)
                for records, ad, zone, campaign in rows:
                    names = date, ad, self._zones[zone], self._campaigns[campaign]
                    key = b"\t".join([names[at] for at in parts])
                    if key in groups:
                        records = groups[key] + b"," + records
                    is_long = len(records) > _RECORDS_BYTES
                    groups[key] = orjson.dumps(tuple(_total(records))) if is_long else records
        return groups

    async def _name(self, rows: list[Row]) -> None:
        place = self._contents.calendar.place
        if unnamed := list({campaign for _, _, _, campaign in rows} - self._campaigns.keys()):
            ids = await self._reports.campaign_ids(place, unnamed)
            self._campaigns.update(zip(unnamed, ids, strict=True))
        # Asked for anew, since a zone may have been named while the report was being read.
        if any(zone not in self._zones for _, _, zone, _ in rows):
            zones = (await self._reports.calendar(place)).head.settings.known_zones
            self._zones |= {b"%d" % at: zone.encode() for at, zone in enumerate(zones, 1)}


def _total(records: bytes) -> Sums:
    many = orjson.loads(b"[%s]" % records)
    return Sums.total(many) if len(many) > 1 else Sums(*many[0])
