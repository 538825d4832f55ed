"""Starts the round trips of a worker's placements together."""

import asyncio
from collections import deque
from collections.abc import Callable

_TURNS_TO_GATHER = 3
# Other requests get their turn between these.
_STARTS_AT_ONCE = 100


class Cohort:
    """Waits a few turns of the event loop first, which takes an idle worker microseconds.

    A busy one reads more requests in those turns, and they then share their placements' scripts.
    """

    def __init__(self) -> None:
        self._starts: deque[Callable[[], None]] = deque()
        self._loop = asyncio.get_running_loop()

    def join(self, start: Callable[[], None]) -> None:
        if not self._starts:
            self._loop.call_soon(self._turn, _TURNS_TO_GATHER - 1)
        self._starts.append(start)

    def _turn(self, turns_left: int) -> None:
        if turns_left <= 0:
            for _ in range(min(len(self._starts), _STARTS_AT_ONCE)):
                self._starts.popleft()()
        if self._starts:
            self._loop.call_soon(self._turn, turns_left - 1)
