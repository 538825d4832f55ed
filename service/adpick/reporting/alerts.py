"""Gauges that name the placements in some trouble, with a bounded number of series.

Workers list the worst placements in Redis, and a scrape looks at those again. So every worker of
every replica gives the same figures.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from adpick.engine.engine import Engine, attempt
from adpick.engine.placement import Placement
from adpick.errors import AdpickError, UnknownPlacement

MOST_SERIES = 100

# One placement's figures, by the values of the further labels. Higher is worse, and none is well.
Findings = Mapping[tuple[str, ...], float]


@dataclass(frozen=True)
class Alert:
    metric: str
    description: str
    # The name of its list in Redis.
    trouble: str
    look: Callable[[Placement], Awaitable[Findings]]
    further_labels: tuple[str, ...] = ()

    async def note(self, placement: Placement) -> None:
        if findings := await self.look(placement):
            worst = max(findings.values())
            await placement.store.reports.enlist(self.trouble, placement.name, worst, MOST_SERIES)

    async def gauge(self, engine: Engine) -> Metric:
        """It has no series while Redis is away."""
        reports, series = engine.store.reports, dict[tuple[str, ...], float]()

        async def confirm(name: str) -> None:
            findings: Findings = {}
            with suppress(UnknownPlacement):
                findings = await self.look(engine.lane(name).placement)
            series.update(((name, *labels), value) for labels, value in findings.items())
            if not findings:
                await reports.unlist(self.trouble, name)

        with suppress(AdpickError):
            await attempt("check", map(confirm, await reports.listed(self.trouble, MOST_SERIES)))
        names = ["placement", *self.further_labels]
        family = GaugeMetricFamily(self.metric, self.description, labels=names)
        for labels in sorted(nlargest(MOST_SERIES, series, key=lambda it: (series[it], it))):
            family.add_metric(labels, series[labels])
        return family


@dataclass(frozen=True)
class Gauges(Collector):
    families: Sequence[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.families)
