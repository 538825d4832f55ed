"""One placement as a worker sees it: its mirror, and how far that can be trusted."""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto

from adpick import limits, metrics
from adpick.engine.mirror import Mirror, row_of
from adpick.engine.pacing import pacing_for
from adpick.errors import Conflict, Unavailable, UnknownPlacement
from adpick.store import Store
from adpick.store.calls import FULL, Outdated
from adpick.store.keys import PlacementKeys
from adpick.store.records import Changes, Head
from adpick.store.store import Edit
from adpick.store.writes import SelectionRun

log = logging.getLogger("adpick")

DEFAULT = "default"
# How old the counts behind a degraded selection may have been when Redis went away.
_STALE_SECONDS = 60
# After another worker's write, this many exchanges must find none before a group draws ahead.
_QUIET_EXCHANGES = 50


class State(Enum):
    """What the last exchange with Redis showed. Only `Placement` changes it."""

    # There is more to fetch: all of it, the next page of changes, or all of it again.
    LOADING = auto()
    # The mirror may be behind: a reward has been sent since, or another worker has lately written.
    SHARED = auto()
    # Nothing had changed but what this worker stored, so the mirror is probably still right.
    CURRENT = auto()
    # Redis did not answer, or refused.
    AWAY = auto()


class Placement:
    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.store = store
        self.keys = PlacementKeys(name)
        # Always a whole placement. It serves in an outage while its successor loads.
        self.mirror: Mirror | None = None
        self.asked_at = 0.0
        # The requests for a selection since the last exchange began.
        self.requests = 0
        self._state = State.LOADING
        # The mirror that changes go to. None asks Redis for everything.
        self._receiver: Mirror | None = None
        self._away_since = 0.0
        # Whether this worker has written in another way since the last exchange began.
        self._has_written = False
        self._quiet_exchanges = _QUIET_EXCHANGES
        self._turn = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def probably_current(self) -> Mirror | None:
        return self.mirror if self._state is State.CURRENT else None

    def last_known(self) -> Mirror | None:
        """The mirror, if it is fresh enough to select from without Redis."""
        went_away = self._away_since if self._state is State.AWAY else time.monotonic()
        if self.mirror and went_away - self.mirror.synced_at <= _STALE_SECONDS:
            return self.mirror
        return None

    def note_change(self) -> None:
        """Call it before a write that does not go through `exchange`."""
        self._has_written = True
        if self._state is State.CURRENT:
            self._state = State.SHARED

    async def refresh(self) -> Mirror:
        """Returns a mirror with everything that Redis has stored so far."""
        await self.exchange()
        return await self.finish_loading()

    async def finish_loading(self) -> Mirror:
        """Call it straight after `exchange`, to get the rest of the changes."""
        while self._state is State.LOADING:
            await self.exchange()
        assert self.mirror is not None
        return self.mirror

    async def exchange(self, run: SelectionRun | None = None) -> bool:
        """One round trip, which stores `run` and brings changes. False if `run` was refused."""
        async with self._turn:
            self.asked_at, known = time.monotonic(), self.mirror
            expects_changes = self._has_written or self._state is State.LOADING
            self._has_written = False
            try:
                changes = await self._sync(run)
            except Unavailable:
                if self._state is not State.AWAY:
                    self._state, self._away_since = State.AWAY, time.monotonic()
                raise
            except UnknownPlacement:
                self._state, self.mirror, self._receiver = State.LOADING, None, None
                if known:
                    await self._report_if_lost(known.head, None)
                raise
            # An edit or a reset says nothing of who else is serving.
            if changes.was_current or expects_changes or changes.head or changes.definitions:
                self._quiet_exchanges += 1
            else:
                self._quiet_exchanges = 0
            self._state = self._apply(changes)
            if known and self.mirror and self.mirror is not known:
                await self._report_if_lost(known.head, self.mirror.head)
        if changes.refused:
            metrics.REFUSED_COMMITS.inc()
        return not changes.refused

    async def check_room(self, ids: Collection[str]) -> list[int]:
        """Raises Conflict unless all the distinct `ids` fit, so that none is added in vain.

        Returns the numbers of the idle ads among them, which must not make way for the rest.
        """
        rows = self.mirror.catalogue.row_of if self.mirror else {}
        if len(rows) + len(ids) <= limits.ADS_PER_PLACEMENT:
            return []
        named = {rows[ad] for ad in ids if ad in rows}
        lacking = len(rows) + len(ids) - len(named) - limits.ADS_PER_PLACEMENT
        if lacking <= 0:
            return []
        idle = await self.store.idle_ads(self.keys, lacking + len(named)) if rows else []
        spared = [number for number in idle if row_of(number) in named]
        if len(idle) - len(spared) < lacking:
            raise Conflict(FULL)
        return spared

    async def _sync(self, run: SelectionRun | None) -> Changes:
        known = self._receiver
        head, cursor, pages = (known.head, known.cursor, known.pages) if known else (None, 0, 1)
        pacing = None
        if self.mirror and self.mirror.head.settings.campaigns:
            pacing = pacing_for(self.mirror, self.requests, run)
        self.requests = 0
        while True:
            try:
                return await self.store.counting.sync(self.keys, head, cursor, run, pacing, pages)
            except UnknownPlacement:
                if self.name != DEFAULT:
                    raise
            # Outdated if another worker has just done the same.
            with suppress(Outdated):
                await self.store.edit(self.keys, Edit(edition=None))

    def _apply(self, changes: Changes) -> State:
        mirror = self._receiver
        if changes.head and (mirror is None or changes.head.epoch != mirror.head.epoch):
            mirror = self._receiver = Mirror(self.name, changes.head)
        assert mirror is not None
        # The digest below covers the ads and counts, but not the settings.
        if changes.edition < mirror.edition:
            self._receiver = None
            return State.LOADING
        mirror.apply(changes)
        if not changes.complete:
            return State.LOADING
        if mirror is self.mirror and not mirror.agrees_with(changes):
            self._receiver = None
            return State.LOADING
        if mirror is not self.mirror:
            # Or its first request would have to work out which ads are serving.
            mirror.catalogue.advance(changes.now_ms)
            self.mirror = mirror
        is_alone = self._quiet_exchanges >= _QUIET_EXCHANGES
        return State.CURRENT if is_alone and not self._has_written else State.SHARED

    async def _report_if_lost(self, old: Head, new: Head | None) -> None:
        """A mirror is given up only after a reset, a deletion, or a loss of what it had seen."""
        if new and new.first_epoch == old.first_epoch:
            was_meant = new.epoch != old.epoch and int(new.revision) > int(old.revision)
        else:
            try:
                was_meant = await self.store.directory.was_deleted(self.name)
            except Unavailable:
                return
        if not was_meant:
            metrics.DATA_LOSSES.inc()
            log.error("Redis has lost writes to the placement %s", self.name)
