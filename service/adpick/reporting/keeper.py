"""Looks after a worker's placements, a few at a time: their history, alerts and old days."""

import asyncio
import time
from heapq import nsmallest
from weakref import WeakKeyDictionary

from adpick.engine.engine import Engine, attempt
from adpick.engine.lane import Lane
from adpick.engine.placement import Placement
from adpick.reporting.recorder import Recorder
from adpick.reporting.trimming import trim
from adpick.reporting.watched import ALERTS
from adpick.times import day_of

_TURN_SECONDS = 2.0
_PLACEMENTS_PER_TURN = 32
# A campaign also falls behind while nothing happens, so its placement is looked at this often.
_IDLE_SECONDS = 60.0


class _Chores:
    def __init__(self, placement: Placement) -> None:
        self.recorder = Recorder(placement)
        # As the alerts last saw it. An edit that was under way then has changed it since.
        self.edition = 0
        self._placement = placement
        # The settings' revision and the day, either of which can make a report too old.
        self._trimmed_for: tuple[str, int] | None = None

    async def do(self) -> None:
        placement = self._placement
        await self.recorder.record()
        self.edition = placement.mirror.edition if placement.mirror else 0
        for alert in ALERTS:
            await alert.note(placement)
        if mirror := placement.mirror:
            now = mirror.head.revision, day_of(mirror.now_ms(), mirror.head.settings.timezone)
            if now != self._trimmed_for:
                await trim(placement.store, placement.name)
                self._trimmed_for = now


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._chores: WeakKeyDictionary[Lane, _Chores] = WeakKeyDictionary()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TURN_SECONDS)
            await attempt("look after", (chores.do() for chores in self._due()))

    def _due(self) -> list[_Chores]:
        """Those in which something may have changed, the longest waiting first."""
        due, long_ago = [], time.monotonic() - _IDLE_SECONDS
        for lane in self._engine.lanes.values():
            if mirror := lane.placement.mirror:
                chores = self._chores.get(lane)
                if chores is None:
                    chores = self._chores[lane] = _Chores(lane.placement)
                changed_at = max(lane.used_at, long_ago if mirror.head.settings.campaigns else 0)
                has_changed = chores.recorder.behind or chores.edition != mirror.edition
                if has_changed or changed_at > chores.recorder.looked_at:
                    due.append(chores)
        return nsmallest(_PLACEMENTS_PER_TURN, due, key=lambda chores: chores.recorder.looked_at)
