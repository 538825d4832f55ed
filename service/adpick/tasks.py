"""Helpers for background tasks and the futures that they answer."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_GROUP = 32


class Tasks:
    """Keeps running tasks alive, since the event loop holds only weak references to them."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


def settle(future: asyncio.Future[T], outcome: T | Exception) -> None:
    """Gives a future its result or its error, unless its caller has gone."""
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)


def group_size(waiting: int) -> int:
    """How many of those waiting should share the next round trip.

    A short queue is split, so that the worker prepares one group while Redis stores another. A
    long queue means that Redis is the slower of the two, so it goes whole and shares one fsync.
    """
    return waiting if waiting > 4 * _GROUP else min(waiting, _GROUP)
