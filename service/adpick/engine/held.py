"""The selections of one placement that wait for Redis to come back."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

from adpick import metrics
from adpick.choice.decision import Page
from adpick.engine.backlog import Backlog
from adpick.engine.blocks import Blocks
from adpick.engine.held_counts import HeldCounts
from adpick.engine.mirror import Mirror
from adpick.engine.placement import Placement
from adpick.errors import UnknownPlacement
from adpick.store.log_entries import selection_bodies
from adpick.store.writes import LogBody, SelectionRun

# What all the selections of a run have in common.
_shared = attrgetter("block", "head", "day", "expires_ms")


class HeldSelections:
    """Runs of selections, oldest first. Once a run has been sent, nothing is added to it."""

    def __init__(self, placement: Placement, held_counts: HeldCounts, backlog: Backlog) -> None:
        self.count = 0
        self._held_counts = held_counts
        self._backlog = backlog
        self._placement = placement
        self._blocks = Blocks()
        self._runs: deque[SelectionRun] = deque()
        self._open: SelectionRun | None = None
        self._turn = asyncio.Lock()

    @property
    def held(self) -> tuple[int, int]:
        return self.count, 0

    @property
    def has_room(self) -> bool:
        return self._backlog.has_room_for_selections

    def add(
        self, mirror: Mirror, now_ms: int, pages: Sequence[Page], *, journal: bool
    ) -> tuple[int, int]:
        """Returns the block and the first index of these selections."""
        begun, run = self._blocks.begin("held", mirror, now_ms, pages), self._open
        if run is None or _shared(run) != _shared(begun):
            run = self._open = begun
            self._runs.append(run)
        if run.head.settings.log_megabytes and self._backlog.has_room_for_log:
            bodies = list(selection_bodies(mirror.catalogue, run, pages))
            self._backlog.log_bytes += _size(bodies)
            run.log += bodies
        run.add(pages, journal=journal)
        self._blocks.advance(run)
        for page in pages:
            for decision in page.decisions:
                self._held_counts.note_selection(mirror, decision.number)
        self.count += run.end - begun.first
        self._backlog.track(self)
        return begun.block, begun.first

    def add_unconfirmed(self, run: SelectionRun) -> None:
        """Takes a run that Redis may have stored without saying so."""
        self._runs.append(run)
        self.count += len(run.picks)
        self._backlog.log_bytes += _size(run.log)
        self._backlog.track(self)

    async def store_held(self) -> None:
        """Stores the runs that there are now."""
        async with self._turn:
            self._drop_lapsed()
            for _ in range(len(self._runs)):
                if self._runs[0] is self._open:
                    self._open = None
                with suppress(UnknownPlacement):
                    await self._placement.exchange(self._runs[0])
                self._release_oldest()
            if not self._runs:
                self._held_counts.forget(rewards=False)

    def _drop_lapsed(self) -> None:
        """Past their reward window, selections would be stored without their clicks, as misses.

        Redis has also dropped the block that would tell whether they were stored already.
        """
        mirror = self._placement.mirror
        while self._runs and mirror and self._runs[0].expires_ms <= mirror.now_ms():
            metrics.DROPPED_SELECTIONS.inc(len(self._release_oldest().picks))

    def _release_oldest(self) -> SelectionRun:
        run = self._runs.popleft()
        self.count -= len(run.picks)
        self._backlog.log_bytes -= _size(run.log)
        return run


def _size(bodies: Sequence[LogBody]) -> int:
    return sum(len(body.data) for body in bodies)
