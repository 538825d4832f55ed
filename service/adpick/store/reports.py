"""What is kept for reporting: the history's readings, each day's rows, and the lift's sums."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import orjson

from adpick.buckets import Buckets
from adpick.choice.decision import HOLDOUT_PARTS
from adpick.errors import Unavailable
from adpick.store import lua
from adpick.store.calls import PAGE, Outdated, call
from adpick.store.keys import PlacementKeys
from adpick.store.readings import RESOLUTIONS, RING_SIZE, Reading, Ring
from adpick.store.records import Head
from adpick.store.sums import Sums
from adpick.store.transport.link import Link

_DAYS_DROPPED_AT_ONCE = 10

# Records of `Sums` by field, as stored.
Page = dict[bytes, bytes]


class Stratum(NamedTuple):
    """The selections of one group in one slot, while one share of requests was held out."""

    group: str
    holdout: float
    slot: int


class Calendar(NamedTuple):
    """The days for which a placement has a report, in order, whatever their age."""

    place: PlacementKeys
    head: Head
    now_ms: int
    days: list[int]
    # Those of them that have rows by zone and campaign too.
    split_days: set[int]


class Reports:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._turn = asyncio.Lock()

    async def save_reading(
        self, place: PlacementKeys, epoch: str, version: int, reading: Reading
    ) -> None:
        """Adds to the history, unless it has a reading as new or `epoch` is over."""
        arguments = (epoch, version, reading.to_bytes(), RING_SIZE, orjson.dumps(RESOLUTIONS))
        await call(self._link, lua.SAVE_READING, place, *arguments)

    async def read_history(self, place: PlacementKeys, resolutions: Sequence[int]) -> Ring:
        """The first of `resolutions` that spans the whole history, or else the last."""
        arguments = (RING_SIZE, orjson.dumps(resolutions))
        epoch, version, seconds, entries = await call(
            self._link, lua.READ_HISTORY, place, *arguments, weight=RING_SIZE
        )
        return Ring(epoch.decode(), int(version), seconds, entries)

    async def calendar(self, place: PlacementKeys) -> Calendar:
        now_ms, head, listed = await self._page(lua.LIST_DAYS, place)
        times_listed = Counter(map(int, listed))
        split_days = {day for day, times in times_listed.items() if times > 1}
        return Calendar(place, Head.parse(head), now_ms, list(times_listed), split_days)

    async def count_rows(
        self, place: PlacementKeys, keys: Sequence[bytes]
    ) -> tuple[list[int], int]:
        """The number of rows on each day, and how many rows the placement has ever removed."""
        counts, removed = await self._page(lua.COUNT_ROWS, place, len(keys), keys=keys)
        return counts, int(removed)

    def rows_of_day(self, calendar: Calendar, key: bytes) -> AsyncIterator[Page]:
        return _scan(lambda cursor: self._read_day(calendar, key, "HSCAN", cursor, "COUNT", PAGE))

    async def campaign_ids(self, place: PlacementKeys, numbers: Sequence[bytes]) -> list[bytes]:
        """Also those of deleted campaigns."""
        ids: list[bytes] = await self._link.command("HMGET", place.part(b"campaign_ids"), *numbers)
        if None in ids:
            raise Unavailable("the placement was deleted while it was being read")
        return ids

    async def sums_of_day(
        self, calendar: Calendar, key: bytes, ads: Sequence[bytes]
    ) -> list[tuple[str, Sums]]:
        """For at most PAGE ads. Those with no row are left out."""
        found = await self._read_day(calendar, key, "HMGET", *ads)
        records = zip(ads, found, strict=True)
        return [(ad.decode(), Sums.parse(record)) for ad, record in records if record]

    async def lift_sums(
        self, place: PlacementKeys
    ) -> AsyncIterator[tuple[int, Stratum | str, Sums]]:
        """Each day's strata, and its marks: `by_ad` for rewards by ad, `paced` for paced spend."""
        async for page in self._lift_pages(place):
            for field, record in page.items():
                yield *_parse_lift_field(field), Sums.parse(record)

    async def trim(self, calendar: Calendar, reports_from: int, lift_from: int) -> None:
        """Drops the days before these. Raises Outdated if the settings have changed meanwhile."""
        place = calendar.place

        async def drop(days: Sequence[int], lift_fields: Sequence[bytes]) -> None:
            keys = [key for day in days for key in place.reports(day)]
            arguments = (calendar.head.revision, len(keys), *lift_fields)
            await self._page(lua.DROP_DAYS, place, *arguments, keys=keys)

        old = [day for day in calendar.days if day < reports_from]
        for first in range(0, len(old), _DAYS_DROPPED_AT_ONCE):
            await drop(old[first : first + _DAYS_DROPPED_AT_ONCE], ())
        async for page in self._lift_pages(place):
            if fields := [field for field in page if _parse_lift_field(field)[0] < lift_from]:
                await drop((), fields)

    async def missing_successes(self, place: PlacementKeys) -> int:
        """See scripts/note_silence.lua. It learns of a success only when it is called."""
        (missing,) = await call(self._link, lua.NOTE_SILENCE, place)
        return int(missing)

    async def enlist(self, trouble: str, name: str, how_bad: float, most: int) -> None:
        """The list of the placements in this trouble keeps the `most` that are worst off."""
        await self._link.run(lua.ENLIST, [_list_of(trouble)], name, how_bad, most)

    async def unlist(self, trouble: str, name: str) -> None:
        await self._link.command("ZREM", _list_of(trouble), name)

    async def listed(self, trouble: str, most: int) -> list[str]:
        names = await self._link.command("ZRANGE", _list_of(trouble), -most, -1)
        return [name.decode() for name in names]

    def _lift_pages(self, place: PlacementKeys) -> AsyncIterator[Page]:
        return _scan(lambda cursor: self._page(lua.READ_LIFT, place, cursor, PAGE))

    async def _read_day(self, calendar: Calendar, key: bytes, *command: object) -> list[Any]:
        place = calendar.place
        arguments = (calendar.head.first_epoch, *command)
        try:
            return await self._page(lua.READ_DAY, place, *arguments, keys=[key])
        except Outdated:
            raise Unavailable("a day of the report was dropped while it was being read") from None

    async def _page(
        self,
        script: lua.Script,
        place: PlacementKeys,
        *arguments: object,
        keys: Sequence[bytes] = (),
    ) -> list[Any]:
        """Pages take turns, so a selection waits behind one at most, however many are reading."""
        async with self._turn:
            return await call(self._link, script, place, *arguments, more_keys=keys, weight=PAGE)


async def _scan(read: Callable[[bytes], Awaitable[list[Any]]]) -> AsyncIterator[Page]:
    """All of a hash, in no order. Each field comes once, though HSCAN may repeat it."""
    cursor, seen = None, Buckets[None]()
    while cursor != b"0":
        cursor, flat = await read(cursor or b"0")
        page = {}
        for field, record in zip(flat[::2], flat[1::2], strict=True):
            if field not in (bucket := seen.of(field)):
                page[field], bucket[field] = record, None
        yield page
    await seen.clear()


def _list_of(trouble: str) -> bytes:
    return f"adpick:{trouble}".encode()


def _parse_lift_field(field: bytes) -> tuple[int, Stratum | str]:
    day, *rest = field.decode().split()
    if len(rest) == 1:
        return int(day), rest[0]
    parts, group, slot = rest
    return int(day), Stratum(group, int(parts) / HOLDOUT_PARTS, int(slot))
