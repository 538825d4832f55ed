"""Runs a worker's reviews one at a time: the first few on a thread, and the rest in a process.

A thread slows the requests down, since it shares the GIL with them. But a process takes half a
second to start, in which a new placement has much to learn.
"""

import asyncio
import logging
import pickle
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib import import_module

from adpick.bandit.evidence import Evidence
from adpick.bandit.model import Model, Review
from adpick.child_process import ChildProcess
from adpick.errors import Unavailable
from adpick.store.memories import PAGE_BYTES, StoredMemory, Unread

log = logging.getLogger("adpick")

# The process starts once reviews have taken this much CPU time, or when a memory is large.
_THREAD_SECONDS = 1.0
# Its review takes about as long as the start, so it waits for the process.
_LARGE_MEMORY_BYTES = 8_000_000
_RETRY_SECONDS = 60

Reviewed = tuple[Model, StoredMemory]


class Reviews:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "review")
        self._thread_seconds = 0.0
        self._process: ChildProcess | None = None
        # This one only waits for the process.
        self._caller = ThreadPoolExecutor(1, "review-caller")
        self._started: Future[None] = Future()
        self._next_try = 0.0

    async def run(
        self, model: Model, memory: StoredMemory, evidence: Evidence, unread: Unread, now_ms: int
    ) -> Reviewed:
        """`memory` is the model's. Raises Unavailable if the process ends meanwhile."""
        loop = asyncio.get_running_loop()
        job = model.portable_review(), evidence, unread, now_ms
        is_large = len(memory.names) * PAGE_BYTES > _LARGE_MEMORY_BYTES
        # A model with no journal has next to nothing to fit.
        is_worth_a_process = model.reads_journal and (
            is_large or self._process or self._thread_seconds >= _THREAD_SECONDS
        )
        if is_worth_a_process and (process := await self._ready_process(waits=is_large)):
            try:
                return await loop.run_in_executor(
                    self._caller, process.call, partial(_review, *job)
                )
            except ChildProcessError as error:
                raise Unavailable("the review process has ended") from error
        return await loop.run_in_executor(self._thread, self._review_here, *job)

    def close(self) -> None:
        """Drops a review that is under way. The journal keeps its events for the next."""
        if self._process:
            self._process.kill()
            self._process = None

    async def _ready_process(self, *, waits: bool) -> ChildProcess | None:
        """None while it is starting, unless the caller `waits`, and while none can start."""
        if time.monotonic() < self._next_try:
            return None
        try:
            if self._process is None:
                self._process = ChildProcess()
                self._started = self._caller.submit(self._process.call, _import_models)
            if not (waits or self._started.done()):
                return None
            await asyncio.wrap_future(self._started)
        except Exception as error:
            log.warning("The review process could not start, so reviews use a thread: %s", error)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            self.close()
        if self._process and (status := self._process.status) is not None:
            log.warning("The review process ended with status %s; starting another", status)
            self.close()
            return await self._ready_process(waits=waits)
        return self._process

    def _review_here(
        self, review: Review, evidence: Evidence, unread: Unread, now_ms: int
    ) -> Reviewed:
        # Copied just as it is for the process, so that the two give the same result.
        review = pickle.loads(pickle.dumps(review, pickle.HIGHEST_PROTOCOL))
        reviewed = _review(review, evidence, unread, now_ms)
        self._thread_seconds = time.thread_time()
        return reviewed


def _import_models() -> None:
    import_module("adpick.bandit.models")


def _review(review: Review, evidence: Evidence, unread: Unread, now_ms: int) -> Reviewed:
    model = review(evidence, unread.parse(now_ms))
    return model, StoredMemory.of(model.memory())
