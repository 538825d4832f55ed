"""Drops the days that are too old to be reported, and the ids of old conversions."""

import asyncio
from contextlib import suppress

from adpick import limits
from adpick.clock import steady_ms
from adpick.engine.engine import attempt
from adpick.reporting.days import latest
from adpick.store import Store
from adpick.store.calls import Outdated
from adpick.store.keys import PlacementKeys

_FIRST_ROUND_SECONDS = 600
_ROUND_SECONDS = 6 * 3_600
_PAUSE_SECONDS = 0.05


async def trim(store: Store, name: str) -> None:
    while True:
        calendar = await store.reports.calendar(PlacementKeys(name))
        settings = calendar.head.settings
        # Both clocks must agree, so that one which jumps ahead deletes nothing.
        now_ms = min(calendar.now_ms, steady_ms())
        reports = latest(settings.report_days, now_ms, settings.timezone)
        # The lift's sums are small, and an interval needs all its days, so they stay longest.
        lift = latest(limits.REPORT_DAYS, now_ms, settings.timezone)
        with suppress(Outdated):
            await store.reports.trim(calendar, reports.start, lift.start)
            return await store.counting.forget_conversions(calendar.place, now_ms)


async def trim_all(store: Store) -> None:
    for name in await store.directory.names():
        await attempt("trim", [trim(store, name)])
        await asyncio.sleep(_PAUSE_SECONDS)


async def keep_trimming(store: Store) -> None:
    """For the placements that nobody uses any more. The keeper trims the others at once."""
    await asyncio.sleep(_FIRST_ROUND_SECONDS)
    while True:
        await attempt("trim", [trim_all(store)])
        await asyncio.sleep(_ROUND_SECONDS)
