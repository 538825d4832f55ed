"""Works out statistics on a thread, so that selections go on meanwhile."""

import asyncio
from collections.abc import Callable
from typing import Any

import orjson

from adpick import limits
from adpick.engine.lane import Lane
from adpick.errors import Unavailable
from adpick.reporting.snapshot import Snapshot

_HELD_SECONDS = 0.3


class Reporter:
    """Takes one request at a time, so that statistics use one core at most."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._queued = 0

    async def describe(self, lane: Lane, work: Callable[[Snapshot], dict[str, Any]]) -> bytes:
        """Returns, as JSON, what `work` makes of the placement as it is now."""
        if self._queued >= limits.QUEUED_REPORTS:
            raise Unavailable("too many requests for statistics are waiting")
        self._queued += 1
        try:
            await _await_held(lane)
            await lane.reviewer.attend_for_statistics(await lane.placement.refresh())
            async with self._turn:
                mirror = await lane.placement.refresh()
                snapshot = Snapshot(mirror, await lane.reviewer.loaded(mirror))
                return await asyncio.to_thread(lambda: orjson.dumps(work(snapshot)))
        finally:
            self._queued -= 1


async def _await_held(lane: Lane) -> None:
    """Right after an outage, waits briefly for the held selections and rewards to be stored."""
    for _ in range(30):
        if not lane.holds_any:
            return
        await asyncio.sleep(_HELD_SECONDS / 30)
