"""The rows of the benchmark's table: what each compares, and its goals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median
from typing import Literal, NamedTuple

from benchmarks.speed import loads
from benchmarks.speed.loads import Load, with_fsync
from benchmarks.speed.stage import Figures, Target

WORKER_MEGABYTES_LIMIT = 250

Figure = Literal["rate", "median_ms", "p99_ms"]


class Run(NamedTuple):
    target: Target
    load: Load


# Each run's figures, repeat by repeat.
Samples = Mapping[Run, Sequence[Figures]]


@dataclass(frozen=True)
class Goal:
    """adpick's figure as a multiple of another run's: at least for a rate, at most for a time."""

    multiple: float
    of: Run


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    load: Load
    baseline: Run
    must: Goal | None = None
    aim: Goal | None = None
    figure: Figure = "rate"

    @property
    def adpick(self) -> Run:
        return Run("adpick", self.load)

    @property
    def runs(self) -> list[Run]:
        goals = (goal.of for goal in (self.must, self.aim) if goal)
        return list(dict.fromkeys((self.baseline, self.adpick, *goals)))

    def figures(self, run: Run, samples: Samples) -> list[float]:
        return [getattr(each, self.figure) for each in samples[run]]

    def multiples_of(self, other: Run, samples: Samples) -> list[float]:
        pairs = zip(self.figures(self.adpick, samples), self.figures(other, samples), strict=True)
        return [ours / theirs for ours, theirs in pairs]

    def meets(self, goal: Goal, samples: Samples) -> bool:
        multiple = median(self.multiples_of(goal.of, samples))
        return multiple >= goal.multiple if self.figure == "rate" else multiple <= goal.multiple


def _row(
    title: str,
    load: Load,
    baseline: Run,
    must: float,
    aim: float | Goal | None = None,
    figure: Figure = "rate",
    name: str | None = None,
) -> Row:
    aim_goal = Goal(aim, baseline) if isinstance(aim, int | float) else aim
    return Row(name or load.name, title, load, baseline, Goal(must, baseline), aim_goal, figure)


def _fsync_row(row: Row, must: float) -> Row:
    load, baseline = with_fsync(row.load), _plain(with_fsync(row.baseline.load))
    return _row(f"{row.title}, `appendfsync always`", load, baseline, must)


def _plain(load: Load) -> Run:
    return Run("plain", load)


def _vowpal(load: Load) -> Run:
    return Run("vowpal", replace(load, stretch=2))


_PLAIN_10 = _plain(loads.SELECT_10)
_PLAIN_500 = _plain(replace(loads.SELECT_500, stretch=3))
_PLAIN_REWARD = _plain(loads.REWARD_BY_AD)
_NEAR_CEILING = Goal(0.7, Run("ceiling", loads.SELECT_10))

_SELECT_10 = _row("`/select`, 10 ads", loads.SELECT_10, _PLAIN_10, 6.04, _NEAR_CEILING)
_BY_AD = _row("`/reward`, by ad", loads.REWARD_BY_AD, _PLAIN_REWARD, 6.88, _NEAR_CEILING)
_BY_ID = _row(
    "`/reward`, distinct decision ids", loads.REWARD_BY_ID, _PLAIN_REWARD, 6.29, _NEAR_CEILING
)

_SITE_MIX, _REAL_MIX = Run("adpick", loads.SITE_MIX), Run("adpick", loads.REAL_MIX)

# A limit that is not a round number allows 85% of the speed that 0.2.0 had.
ROWS = [
    _row("The site mix", loads.SITE_MIX, _vowpal(loads.SITE_MIX), 3, 5),
    _row("With `only`, 30 campaigns and the log", loads.SITE_CAMPAIGNS, _SITE_MIX, 0.8, 1),
    _row("With `count: 3` and `separate_by`", loads.SITE_SEPARATED, _SITE_MIX, 0.65, 0.85),
    Row("site-two-workers", "On two workers", loads.SITE_TWO_WORKERS, _SITE_MIX),
    _row("The real mix", loads.REAL_MIX, _plain(loads.REAL_MIX), 4.2, 7),
    _row("The same, `adaptive` with four attributes", loads.IN_CONTEXT, _REAL_MIX, 0.7, 0.9),
    _row(
        "The same, against Vowpal Wabbit",
        loads.IN_CONTEXT,
        _vowpal(loads.IN_CONTEXT),
        2,
        3,
        name="vowpal",
    ),
    _row("The same, from a reset", loads.NEW_IN_CONTEXT, _REAL_MIX, 0.36),
    _row("The real mix with `count: 3`", loads.THREE_SLOTS, _REAL_MIX, 0.65, 0.85),
    _row("The real mix with a holdout and caps", loads.WITH_TERMS, _REAL_MIX, 0.8, 0.95),
    _row("The real mix with `explain`", loads.EXPLAINED, _REAL_MIX, 0.25, 0.5),
    _row("The real mix on two workers", loads.TWO_WORKERS, _REAL_MIX, 0.67),
    _row("The real mix, Redis 1 ms away", loads.AWAY_1_MS, _plain(loads.AWAY_1_MS), 3.63),
    _row("The real mix, Redis 20 ms away", loads.AWAY_20_MS, _plain(loads.AWAY_20_MS), 0.92),
    _row(
        "`/select`, 5,000 ads with three excluded",
        loads.EXCLUDE_3,
        Run("adpick", loads.SELECT_5000),
        0.79,
        0.9,
    ),
    _row("`/select/batch` of 1,000, 10 ads", loads.BATCH, Run("adpick", loads.SELECT_10), 5, 10),
    _row(
        "A new ad in every request, Redis 5 ms away",
        loads.NEW_ADS,
        Run("adpick", loads.KNOWN_ADS),
        0.5,
        1,
    ),
    _SELECT_10,
    _row("`/select`, 500 ads", loads.SELECT_500, _PLAIN_500, 32.04),
    _row("`/select`, 5,000 ads", loads.SELECT_5000, _plain(loads.SELECT_5000_LONG), 279.09),
    _row("`/select`, 500 candidates and bids in the request", loads.BIDS_500, _PLAIN_500, 7, 15),
    _row(
        "`/select`, 20 candidates among 100,000 ads",
        loads.AMONG_100000,
        Run("adpick", loads.AMONG_20),
        0.71,
        1,
    ),
    _row("`/select`, over 1,000 placements of 10 ads", loads.SPREAD, _plain(loads.SPREAD), 2.28, 4),
    _BY_AD,
    _BY_ID,
    _row("`/reward`, conversions", loads.CONVERSIONS, _BY_ID.adpick, 0.6, 0.9),
    _row("p99 latency, 10 ads", loads.SELECT_10, _PLAIN_10, 0.094, None, "p99_ms", name="p99"),
    _row(
        "Median latency, one connection, 10 ads",
        loads.ONE_CONNECTION,
        _plain(loads.ONE_CONNECTION),
        1.16,
        1,
        "median_ms",
    ),
    _fsync_row(_SELECT_10, 7.48),
    _fsync_row(_BY_AD, 6.32),
    _fsync_row(_BY_ID, 4.36),
]


def sittings(rows: Sequence[Row]) -> list[list[Run]]:
    """The runs to take in turn. Rows that have a run in common share a sitting, and that run."""
    found: list[list[Run]] = []
    for row in rows:
        linked = [runs for runs in found if set(runs) & set(row.runs)]
        found = [runs for runs in found if runs not in linked]
        found.append(list(dict.fromkeys(chain(*linked, row.runs))))
    return found
