"""Stores what a worker's placements hold, once Redis is back."""

import asyncio
import logging
from collections import deque
from contextlib import suppress
from typing import Protocol

from adpick import limits
from adpick.tasks import Tasks

log = logging.getLogger("adpick")

_RETRY_SECONDS = 0.1
# In an outage only this many try at a time, however many there are.
_AT_ONCE = 32


class Holder(Protocol):
    @property
    def held(self) -> tuple[int, int]:
        """How many selections and rewards it holds."""

    async def store_held(self) -> None: ...


class Backlog:
    def __init__(self, tasks: Tasks) -> None:
        self.selections = self.rewards = self.log_bytes = 0
        self._tasks = tasks
        self._queue: deque[Holder] = deque()
        self._last_held: dict[Holder, tuple[int, int]] = {}

    @property
    def has_room_for_selections(self) -> bool:
        return self.selections < limits.HELD_SELECTIONS

    @property
    def has_room_for_rewards(self) -> bool:
        return self.rewards < limits.HELD_REWARDS

    @property
    def has_room_for_log(self) -> bool:
        return self.log_bytes < limits.HELD_LOG_BYTES

    def track(self, holder: Holder) -> None:
        """Call it after `holder` has taken on more."""
        if not self._last_held:
            log.warning("selections are degraded or rewards refused, and both are held for Redis")
            self._tasks.start(self._store())
        if holder not in self._last_held:
            self._queue.append(holder)
        self._count(holder)

    async def finish(self, seconds: float) -> None:
        """Waits up to `seconds` for what is held to be stored."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._last_held:
                    await asyncio.sleep(_RETRY_SECONDS)
        if self._last_held:
            log.error(
                "stopping with %d selections that Redis did not take, and %d rewards",
                self.selections,
                self.rewards,
            )

    def _count(self, holder: Holder) -> None:
        before = self._last_held.get(holder, (0, 0))
        selections, rewards = self._last_held[holder] = holder.held
        self.selections += selections - before[0]
        self.rewards += rewards - before[1]

    async def _store(self) -> None:
        is_stuck = True
        while self._queue:
            await asyncio.sleep(_RETRY_SECONDS if is_stuck else 0)
            some = [self._queue.popleft() for _ in range(min(len(self._queue), _AT_ONCE))]
            # Whatever goes wrong, it is all still held, and tried again.
            attempts = (holder.store_held() for holder in some)
            is_stuck = all(await asyncio.gather(*attempts, return_exceptions=True))
            for holder in some:
                self._count(holder)
                if any(holder.held):
                    self._queue.append(holder)
                else:
                    del self._last_held[holder]
        log.info("no selections are held any more")
