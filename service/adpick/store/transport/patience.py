"""A deadline that runs only while this worker is listening."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

_STEPS = 10
# A timer that takes this many times its length was held up by other work.
_STALL = 2
_STALL_COST = 0.2


async def patiently(seconds: float, answer: Awaitable[T]) -> T:
    """Awaits `answer`, or raises TimeoutError a little before `seconds` of waiting."""
    async with asyncio.timeout(None) as timeout:
        countdown = Countdown(seconds, expire=lambda: timeout.reschedule(0))
        try:
            return await answer
        finally:
            countdown.cancel()
            # On Python 3.11, redis-py can swallow a cancellation that comes as a write ends.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError


class Countdown:
    """Calls `expire` a little before `seconds` of waiting.

    A plain timeout also fires when the event loop was too busy to read a reply that came in time.
    Here the wait is a chain of short timers, and a stall of any length uses up only a fifth of
    one, since an answer can take many turns of the loop.

    After each timer, `progressed` may say that the wait began anew during it. One countdown can so
    serve any number of commands.
    """

    def __init__(
        self,
        seconds: float,
        expire: Callable[[], None],
        progressed: Callable[[], bool] = lambda: False,
    ) -> None:
        # The spare tenth is for answering the request within the deadline.
        self._step = 0.9 * seconds / _STEPS
        self._expire, self._progressed = expire, progressed
        self._loop = asyncio.get_running_loop()
        self._cancelled = False
        self._wait(_STEPS)

    def cancel(self) -> None:
        self._cancelled = True
        self._timer.cancel()

    def _wait(self, steps_left: float) -> None:
        self._timer = self._loop.call_later(self._step, self._tick, steps_left, self._loop.time())

    def _tick(self, steps_left: float, since: float) -> None:
        if self._progressed():
            steps_left = _STEPS
        if self._cancelled:
            return
        steps_left -= _STALL_COST if self._loop.time() - since > _STALL * self._step else 1
        if steps_left > 0:
            self._wait(steps_left)
        else:
            self._expire()
