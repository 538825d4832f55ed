"""The keys that belong to no one placement: the format, the list of names, and deletions."""

import asyncio
from collections.abc import Sequence

from adpick.store import keys
from adpick.store.calls import PAGE, migrate
from adpick.store.checks import FORMAT_VERSION, check_format
from adpick.store.keys import PlacementKeys
from adpick.store.transport.link import Link

_MIGRATIONS_AT_ONCE = 100
# Long enough for every worker that has a copy of a placement to look at it again.
_TOMBSTONE_SECONDS = 3_600


class Directory:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def check_format(self) -> None:
        """Refuses a newer format, migrates an older one, and records this one in an empty Redis.

        Each placement migrates in one step, which does nothing the second time. So this may be
        interrupted anywhere, and any number of workers may run it at once.
        """
        stored = await self._link.command("GET", keys.FORMAT)
        if stored is None:
            await self._link.command("SETNX", keys.FORMAT, FORMAT_VERSION)
            return
        check_format(stored)
        if int(stored) < FORMAT_VERSION:
            await self._migrate_all()
            await self._link.command("SET", keys.FORMAT, FORMAT_VERSION)
            # Until then, a worker of the older format could still create placements.
            await self._migrate_all()

    async def next_stream(self) -> int:
        """A number that no other worker on this Redis gets."""
        return int(await self._link.command("INCR", keys.STREAMS))

    async def names(self) -> list[str]:
        """The names of all placements, sorted. A few may belong to deleted ones."""
        found: set[bytes] = set()
        cursor = None
        while cursor != b"0":
            scan = self._link.command("SSCAN", keys.PLACEMENTS, cursor or 0, "COUNT", PAGE)
            cursor, names = await scan
            found.update(names)
        return sorted(name.decode() for name in found)

    async def listed(self, names: Sequence[str]) -> set[str]:
        flags = await self._link.command("SMISMEMBER", keys.PLACEMENTS, *names)
        return {name for name, is_listed in zip(names, flags, strict=True) if is_listed}

    async def enlist(self, name: str) -> None:
        await self._link.command("SADD", keys.PLACEMENTS, name)

    async def unlist_if_absent(self, place: PlacementKeys) -> None:
        if not await self._link.command("EXISTS", place.guard):
            await self._link.command("SREM", keys.PLACEMENTS, place.name)
            # It may have been created in between.
            if await self._link.command("EXISTS", place.guard):
                await self.enlist(place.name)

    async def note_deletion(self, name: str) -> None:
        """Call it before deleting, so that no worker takes the placement for lost."""
        await self._link.command("SET", _tombstone(name), "", "EX", _TOMBSTONE_SECONDS)

    async def was_deleted(self, name: str) -> bool:
        return bool(await self._link.command("EXISTS", _tombstone(name)))

    async def _migrate_all(self) -> None:
        names = await self.names()
        for first in range(0, len(names), _MIGRATIONS_AT_ONCE):
            some = map(PlacementKeys, names[first : first + _MIGRATIONS_AT_ONCE])
            await asyncio.gather(*(migrate(self._link, place) for place in some))


def _tombstone(name: str) -> bytes:
    """On the shard of the list of names, which a deletion needs anyway."""
    return b"adpick:{%s}:deleted:%s" % (keys.PLACEMENTS, name.encode())
