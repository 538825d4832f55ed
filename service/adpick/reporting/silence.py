"""Finds, for an alert, the placements whose clicks have stopped, or whose ads a past stop shut out.

All that it knows is in Redis, so every worker of every replica gives the same figures.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from adpick.engine.engine import attempt
from adpick.errors import AdpickError, UnknownPlacement
from adpick.store import Store

MOST_SERIES = 100
# Fewer successes than this go missing by chance, which would give every placement a series.
_FEWEST_MISSING = 10


async def note_silence(store: Store, name: str) -> None:
    missing = await store.reports.missing_successes(store.keys_of(name))
    if missing >= _FEWEST_MISSING:
        await store.reports.list_as_silent(name, missing, MOST_SERIES)


class Silences(Collector):
    def __init__(self, missing: dict[str, int]) -> None:
        self._missing = missing

    @classmethod
    async def find(cls, store: Store) -> Self:
        """Looks again at each that was noted. Finds none while Redis is away."""
        found = {}

        async def confirm(name: str) -> None:
            missing = 0
            with suppress(UnknownPlacement):
                missing = await store.reports.missing_successes(store.keys_of(name))
            if missing >= _FEWEST_MISSING:
                found[name] = missing
            else:
                await store.reports.unlist_as_silent(name)

        with suppress(AdpickError):
            names = await store.reports.listed_as_silent(MOST_SERIES)
            await attempt("check", map(confirm, names))
        return cls(found)

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily(
            "adpick_missing_successes",
            "Successes that a placement would usually have had since its last one, "
            "or in an earlier silence that still shuts most of its ads out.",
            labels=["placement"],
        )
        for name, missing in sorted(self._missing.items()):
            family.add_metric([name], missing)
        yield family
