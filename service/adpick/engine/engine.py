"""One worker's placements, from start-up to shutdown."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Collection, Iterable
from contextlib import asynccontextmanager, suppress

import numpy as np

from adpick import limits
from adpick.engine.backlog import Backlog
from adpick.engine.cohort import Cohort
from adpick.engine.lane import Lane
from adpick.engine.placement import DEFAULT, Placement
from adpick.engine.reviewer import PATIENCE_SECONDS, SEEDED_PATIENCE_SECONDS
from adpick.engine.reviews import Reviews
from adpick.errors import AdpickError, Unavailable
from adpick.settings import Settings
from adpick.store import Store
from adpick.tasks import Tasks

log = logging.getLogger("adpick")

_UPKEEP_SECONDS = 2.0
# Well inside the 60 s that a degraded selection's counts may be old.
_REFRESH_SECONDS = 15.0
# A placement that was used more recently than this is kept, even beyond the limits.
_IDLE_SECONDS = 60.0
_SHUTDOWN_SECONDS = 5.0
# Requests get their turn between these.
_REFRESHES_AT_ONCE = 100
_LOOKS_AT_ONCE = 2_000


class Engine:
    def __init__(self, store: Store, rng: np.random.Generator, *, is_seeded: bool = False) -> None:
        self.store = store
        self.tasks = Tasks()
        self.lanes: dict[str, Lane] = {}
        self._rng = rng
        self._patience = SEEDED_PATIENCE_SECONDS if is_seeded else PATIENCE_SECONDS
        self._backlog = Backlog(self.tasks)
        self._cohort = Cohort()
        self._reviews = Reviews()

    @classmethod
    @asynccontextmanager
    async def running(cls, settings: Settings) -> AsyncIterator["Engine"]:
        """Starts even while Redis is away, so that a worker can be replaced in an outage."""
        store = Store(settings.redis_url, settings.redis_deadline_ms / 1000)
        await store.open()
        rng = await _generator(store, settings.seed)
        engine = cls(store, rng, is_seeded=settings.seed is not None)
        await engine._open_store()
        engine.tasks.start(engine._keep_up())
        try:
            yield engine
        finally:
            await engine._backlog.finish(_SHUTDOWN_SECONDS)
            await engine.tasks.cancel()
            engine._reviews.close()
            await store.close()

    def lane(self, name: str) -> Lane:
        """Whether the placement exists is for Redis to say, when the lane is used."""
        lane = self.lanes.get(name)
        if lane is None:
            shared = self._rng, self._backlog, self._cohort, self._reviews, self.tasks
            lane = self.lanes[name] = Lane(Placement(name, self.store), *shared, self._patience)
        lane.used_at = time.monotonic()
        return lane

    async def absent(self, names: Collection[str]) -> set[str]:
        """Those of `names` that are surely no placement's, found in one call however many."""
        unknown = [name for name in names if name not in self.lanes and name != DEFAULT]
        if len(unknown) > 1:
            with suppress(Unavailable):
                return set(unknown) - await self.store.directory.listed(unknown)
        return set()

    async def _open_store(self) -> None:
        """If Redis is away, each placement is migrated when it is first used instead."""
        with suppress(Unavailable):
            await self.store.directory.check_format()
            await self.lane(DEFAULT).placement.refresh()

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            await self._sweep()
            due = time.monotonic() - _REFRESH_SECONDS
            placements = (lane.placement for lane in self.lanes.values())
            stale = [each for each in placements if each.mirror and each.asked_at < due]
            for first in range(0, len(stale), _REFRESHES_AT_ONCE):
                some = stale[first : first + _REFRESHES_AT_ONCE]
                await attempt("refresh", (placement.refresh() for placement in some))

    async def _sweep(self) -> None:
        """Forgets names that led nowhere, and the longest idle placements beyond the limits."""
        placements = ads = 0
        latest_first = sorted(self.lanes.values(), key=lambda lane: lane.used_at, reverse=True)
        for looked_at, lane in enumerate(latest_first, 1):
            if mirror := lane.placement.mirror:
                placements, ads = placements + 1, ads + len(mirror.catalogue.row_of)
            fits = placements <= limits.MIRRORED_PLACEMENTS and ads <= limits.MIRRORED_ADS
            if not (mirror and fits):
                idle_seconds = time.monotonic() - lane.used_at
                if idle_seconds > (_IDLE_SECONDS if mirror else _UPKEEP_SECONDS) and not lane.busy:
                    del self.lanes[lane.placement.name]
            if looked_at % _LOOKS_AT_ONCE == 0:
                await asyncio.sleep(0)


async def attempt(verb: str, chores: Iterable[Awaitable[object]]) -> None:
    """An outage or a deleted placement is no news here: the next upkeep tries again."""
    for outcome in await asyncio.gather(*chores, return_exceptions=True):
        if isinstance(outcome, Exception) and not isinstance(outcome, AdpickError):
            log.error("could not %s a placement", verb, exc_info=outcome)


async def _generator(store: Store, seed: int | None) -> np.random.Generator:
    """Workers and replicas that share a seed take a stream each, numbered by Redis."""
    if seed is None:
        return np.random.default_rng()
    try:
        stream = await store.directory.next_stream()
    except Unavailable:
        stream = secrets.randbits(64)
    return np.random.default_rng([seed, stream])
