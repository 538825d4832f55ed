"""Adds up stored rows, for reports that are split in other ways than by date and ad.

That takes about 200 bytes a row, so large reports take turns. A turn ends with the wanted rows
compressed, before any is sent, so a slow reader holds little memory and keeps nobody waiting.
"""

import asyncio
import heapq
import traceback
import zlib
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

import orjson
from msgspec import msgpack

from adpick.buckets import Buckets
from adpick.store.calls import PAGE
from adpick.store.reports import Calendar, Reports
from adpick.store.sums import Sums

# A row has the fields that it is split by, and then the measures.
ReportRow: TypeAlias = dict[str, Any]
Split: TypeAlias = Literal["date", "ad", "zone", "campaign"]

# A row's records are added up once they are this long, which is quicker than one by one.
_RECORDS_BYTES = 500
# Up to this many stored rows are added up without waiting for a turn.
FEW_ROWS = 20_000


class Day(NamedTuple):
    """A day's stored rows. While none is removed, the same length means the same rows' names.

    Dropping the day itself takes a change of the settings, and so of the revision.
    """

    date: str
    key: bytes
    length: int
    removed_rows: int
    revision: str


class Splitter:
    def __init__(
        self, reports: Reports, calendar: Calendar, by: Sequence[Split], turn: asyncio.Lock
    ) -> None:
        self._reports, self._calendar, self._by, self._turn = reports, calendar, by, turn
        # Their names, by their numbers as stored.
        self._zones, self._campaigns = {b"0": b""}, {b"0": b""}

    async def read(
        self, days: Sequence[Day], start: int, stop: int
    ) -> tuple[int, AsyncIterator[list[ReportRow]]]:
        """How many rows these days add up to, and those from `start` to `stop`."""
        is_large = sum(day.length for day in days) > FEW_ROWS
        async with self._turn if is_large else nullcontext():
            try:
                count, packed = await _pack(await self._add_up(days), start, stop)
            except BaseException as error:
                # Starlette leaves it in a cycle, which would keep the rows until a full collection.
                traceback.clear_frames(error.__traceback__)
                raise
        return count, self._unpack(packed)

    async def _unpack(self, packed: list[bytes]) -> AsyncIterator[list[ReportRow]]:
        while packed:
            yield [self._row(*row) for row in msgpack.decode(zlib.decompress(packed.pop(0)))]
            await asyncio.sleep(0)

    def _row(self, key: bytes, records: bytes) -> ReportRow:
        names = zip(self._by, key.decode().split("\t"), strict=True)
        return {part: name or None for part, name in names} | _total(records).figures()

    async def _add_up(self, days: Sequence[Day]) -> Buckets[bytes]:
        """Each row's records, by its names joined with tabs. No name holds a control character,
        so these sort. Bytes take half the memory of `Sums`, and the collector passes them over.
        """
        groups = Buckets[bytes]()
        for day in days:
            async for page in self._reports.rows_of_day(self._calendar, day.key):
                for key, records in zip(await self._keys(day, page), page.values(), strict=True):
                    bucket = groups.of(key)
                    if key in bucket:
                        records = bucket[key] + b"," + records
                    is_long = len(records) > _RECORDS_BYTES
                    bucket[key] = orjson.dumps(tuple(_total(records))) if is_long else records
        return groups

    async def _keys(self, day: Day, fields: Collection[bytes]) -> Iterable[bytes]:
        """A field is an ad's id, and then the numbers of its zone and campaign if it has either."""
        if not fields:
            return ()
        # The zeros stand for none. Where a field has its own, they come after and are dropped.
        split = [(field + b"\t0\t0").split(b"\t") for field in fields]
        ads, zones, campaigns, *_ = zip(*split, strict=False)
        await self._name(set(zones), set(campaigns))
        names: dict[Split, Iterable[bytes]] = {
            "date": [day.date.encode()] * len(ads),
            "ad": ads,
            "zone": map(self._zones.__getitem__, zones),
            "campaign": map(self._campaigns.__getitem__, campaigns),
        }
        return map(b"\t".join, zip(*(names[part] for part in self._by), strict=True))

    async def _name(self, zones: set[bytes], campaigns: set[bytes]) -> None:
        place = self._calendar.place
        if unnamed := list(campaigns - self._campaigns.keys()):
            ids = await self._reports.campaign_ids(place, unnamed)
            self._campaigns.update(zip(unnamed, ids, strict=True))
        # Asked for anew, since a zone may have been named while the report was being read.
        if zones - self._zones.keys():
            known = (await self._reports.calendar(place)).head.settings.known_zones
            self._zones |= {b"%d" % at: zone.encode() for at, zone in enumerate(known, 1)}


async def _pack(groups: Buckets[bytes], start: int, stop: int) -> tuple[int, list[bytes]]:
    """Empties `groups`."""
    count, packed = len(groups), []
    async for some in in_order(groups if start < min(stop, count) else ()):
        rows = [(key, groups.of(key)[key]) for key in some[max(start, 0) : stop]]
        packed.append(zlib.compress(msgpack.encode(rows), zlib.Z_BEST_SPEED))
        start, stop = start - len(some), stop - len(some)
        if stop <= 0:
            break
    await groups.clear()
    return count, packed


async def in_order(names: Iterable[bytes]) -> AsyncIterator[list[bytes]]:
    """A few at a time. One sort of 100,000 would hold up selections."""
    unsorted, pages = iter(names), []
    while page := sorted(islice(unsorted, PAGE)):
        pages.append(page)
        await asyncio.sleep(0)
    merged = heapq.merge(*pages)
    while some := list(islice(merged, PAGE)):
        yield some
        await asyncio.sleep(0)


def _total(records: bytes) -> Sums:
    many = orjson.loads(b"[%s]" % records)
    return Sums.total(many) if len(many) > 1 else Sums(*many[0])
