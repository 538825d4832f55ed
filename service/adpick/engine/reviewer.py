"""Keeps one placement's model: loads its memory, and renews that in reviews, off the event loop."""

import asyncio
import logging
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter

from adpick import metrics
from adpick.bandit.model import Model
from adpick.bandit.models import model_class
from adpick.definitions import PlacementSettings
from adpick.engine.mirror import Mirror
from adpick.engine.placement import Placement
from adpick.engine.reviews import Reviews
from adpick.errors import AdpickError
from adpick.store.calls import Leased, Outdated
from adpick.store.memories import StoredMemory, Unread
from adpick.store.records import Head
from adpick.tasks import Tasks

log = logging.getLogger("adpick")

# Requests wait for work that takes less than this, so that learning keeps pace with any flood.
# Slower work goes on beside them, and rests between its turns. A seeded run repeats only while
# they wait, so there they wait longer than a page could.
PATIENCE_SECONDS, SEEDED_PATIENCE_SECONDS = 0.05, 0.25
_REST_PER_SECOND_OF_WORK = 3
# Statistics wait longer, and even for slow work, since no page waits for them.
_STATISTICS_PATIENCE_SECONDS = 1.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 30.0
# A lease lasts this long, and twice as long as the last review took. Other workers ask this often.
_LEASE_SECONDS, _ASK_AGAIN_SECONDS = 1.0, 0.01

# One thread, so that building the models of all placements together takes one core at most.
_THREAD = ThreadPoolExecutor(1, "build")

# No model reads these, so changing them builds none.
_NOT_THE_MODELS = {
    *("campaigns", "default_bid", "holdout", "known_attributes", "known_labels"),
    *("last_campaign_number", "log_megabytes", "report_days", "separate_by", "timezone"),
}
_model_settings = attrgetter(*{each.name for each in fields(PlacementSettings)} - _NOT_THE_MODELS)


class Reviewer:
    def __init__(
        self, placement: Placement, reviews: Reviews, tasks: Tasks, patience: float
    ) -> None:
        self._patience = patience
        self._placement = placement
        self._reviews = reviews
        self._tasks = tasks
        self._name = secrets.token_hex(8)
        self._memory = StoredMemory()
        # The model, and the latest head that it has served under.
        self._model: tuple[Model, Head] | None = None
        # Whether that head has other settings for the model than it was built with.
        self._needs_building = False
        # Whether a review must follow, whatever the model says.
        self._needs_review = False
        self._unreadable_version: int | None = None
        self._work: asyncio.Task[None] | None = None
        self._wait_until = self._rest_until = self._last_took = self._adopted_at = 0.0
        self._retry_seconds = _FIRST_RETRY_SECONDS

    def model(self, mirror: Mirror) -> Model:
        """The model at hand. After a change of settings, it serves until its successor is built."""
        if self._model is None or self._model[1] is not mirror.head:
            self._model = self._model_under(mirror.head), mirror.head
        return self._model[0]

    def has_work(self, mirror: Mirror) -> bool:
        model = self.model(mirror)
        return self._is_behind(mirror) or self._is_due(mirror, model)

    def needs_attending(self, mirror: Mirror) -> bool:
        """False also while its work goes on beside the requests."""
        is_beside = self._work is not None and time.monotonic() >= self._wait_until
        return not is_beside and self.has_work(mirror)

    async def attend(self, mirror: Mirror) -> None:
        """Starts on what is due, and waits for it if that has been quick. Never raises."""
        work = self._work or self._start(mirror)
        if (patience := self._wait_until - time.monotonic()) > 0:
            await asyncio.wait([work], timeout=patience)

    async def attend_for_statistics(self, mirror: Mirror) -> None:
        """Clicks can make a review due when there is no selection to start it. Never raises."""
        deadline = time.monotonic() + _STATISTICS_PATIENCE_SECONDS
        # Twice, since work that is under way may have begun before the latest counts came.
        for _ in range(2):
            if self.has_work(mirror):
                work = self._work or self._start(mirror)
                if self._rest_until < deadline:
                    await asyncio.wait([work], timeout=deadline - time.monotonic())

    async def loaded(self, mirror: Mirror) -> Model:
        """The model with Redis's memory, however long that takes to load. It writes nothing."""
        self.model(mirror)
        if self._is_behind(mirror):
            await self._load(mirror)
        return self.model(mirror)

    def _model_under(self, head: Head) -> Model:
        """Runs on the event loop, so it builds a model only where there is no memory to read."""
        kind = model_class(head.settings)
        if self._model and self._memory.names:
            model, its_head = self._model
            if its_head.epoch == head.epoch and type(model) is kind:
                wanted, built_with = map(_model_settings, (head.settings, model.settings))
                self._needs_building = wanted != built_with
                return model
            self._memory, self._needs_review = StoredMemory(), False
        self._needs_building = False
        return kind(head.settings)

    def _is_behind(self, mirror: Mirror) -> bool:
        # Right after a review or a load, the mirror still names the version before it.
        return self._needs_building or (
            mirror.memory_version != self._memory.version and mirror.synced_at > self._adopted_at
        )

    def _is_due(self, mirror: Mirror, model: Model) -> bool:
        return self._needs_review or model.review_due(mirror.catalogue.evidence)

    def _start(self, mirror: Mirror) -> asyncio.Task[None]:
        now = time.monotonic()
        is_quick = self._last_took < self._patience and now >= self._rest_until
        self._wait_until = now + is_quick * self._patience
        self._work = self._tasks.start(self._catch_up(mirror))
        return self._work

    async def _catch_up(self, mirror: Mirror) -> None:
        try:
            if (rest := self._rest_until - time.monotonic()) > 0:
                await asyncio.sleep(rest)
                mirror = await self._placement.refresh()
            began = time.monotonic()
            has_backlog = await self._load_and_review(mirror)
        except Exception as error:
            if not isinstance(error, AdpickError):
                log.exception("could not review the placement %s", mirror.name)
            self._rest_until = time.monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)
            return
        finally:
            self._work = None
        self._retry_seconds, self._last_took = _FIRST_RETRY_SECONDS, time.monotonic() - began
        if self._last_took >= self._patience:
            self._rest_until = time.monotonic() + _REST_PER_SECOND_OF_WORK * self._last_took
        if has_backlog:
            self._start(self._placement.mirror or mirror)

    async def _load_and_review(self, mirror: Mirror) -> bool:
        """Returns whether it has stored a review that left some of the journal unread."""
        model = await self.loaded(mirror)
        if self._needs_building or not self._is_due(mirror, model):
            return False
        try:
            return await self._review(mirror, model)
        except Outdated:
            await self._load(mirror)
            return False

    async def _load(self, mirror: Mirror) -> None:
        head, placement = mirror.head, self._placement
        memory, revision = await placement.store.memories.load(placement.keys, self._memory)
        # Under other settings it may be another model's. The next exchange brings those.
        if revision != head.revision:
            return
        try:
            model = await asyncio.get_running_loop().run_in_executor(_THREAD, _build, head, memory)
        except ValueError as error:
            self._note_unreadable(memory, error)
            empty = model_class(head.settings)(head.settings)
            self._adopt(head, empty, StoredMemory(memory.version), needs_review=True)
        else:
            # A backlog is left to the worker that stored this memory.
            is_mine = memory.version == self._memory.version
            self._adopt(head, model, memory, needs_review=self._needs_review and is_mine)

    async def _review(self, mirror: Mirror, model: Model) -> bool:
        head, old, placement = mirror.head, self._memory, self._placement
        memories, evidence = placement.store.memories, mirror.catalogue.evidence.copy()
        unread = await self._read_journal() if model.reads_journal else Unread()
        model, new = await self._reviews.run(model, old, evidence, unread, mirror.now_ms())
        metrics.REVIEWS.inc()
        saved = await memories.save(placement.keys, old, new, unread)
        self._adopt(head, model, saved, needs_review=unread.has_more)
        return unread.has_more

    async def _read_journal(self) -> Unread:
        """Waits while another worker reviews it. Raises Outdated once that review is stored."""
        placement, memory = self._placement, self._memory
        lease = self._name, round(1000 * (_LEASE_SECONDS + 2 * self._last_took))
        while True:
            with suppress(Leased):
                return await placement.store.memories.read_journal(placement.keys, memory, lease)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    def _adopt(self, head: Head, model: Model, memory: StoredMemory, *, needs_review: bool) -> None:
        self._model, self._memory = (model, head), memory
        self._needs_building, self._needs_review = False, needs_review
        self._adopted_at = time.monotonic()

    def _note_unreadable(self, memory: StoredMemory, error: ValueError) -> None:
        if memory.version != self._unreadable_version:
            self._unreadable_version = memory.version
            metrics.UNREADABLE_MEMORIES.inc()
            log.error(
                "the memory of the placement %s cannot be read, and is rebuilt from its counts: %s",
                self._placement.name,
                error,
            )


def _build(head: Head, memory: StoredMemory) -> Model:
    return model_class(head.settings)(head.settings, memory.to_bytes())
