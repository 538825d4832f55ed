"""The rows of the benchmark's table: what each compares, and its goals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple

from benchmarks.speed import loads
from benchmarks.speed.loads import Load, with_fsync
from benchmarks.speed.stage import Figures, Target

WORKER_MEGABYTES_LIMIT = 250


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
    figure: Literal["rate", "median_ms", "p99_ms"] = "rate"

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
    aim: float | Goal,
    figure: Literal["rate", "median_ms", "p99_ms"] = "rate",
    name: str | None = None,
) -> Row:
    aim_goal = aim if isinstance(aim, Goal) else Goal(aim, baseline)
    return Row(name or load.name, title, load, baseline, Goal(must, baseline), aim_goal, figure)


def _fsync_row(row: Row) -> Row:
    load, baseline = with_fsync(row.load), _plain(with_fsync(row.baseline.load))
    return Row(load.name, f"{row.title}, `appendfsync always`", load, baseline)


def _plain(load: Load) -> Run:
    return Run("plain", load)


_PLAIN_10 = _plain(loads.SELECT_10)
_PLAIN_500 = _plain(replace(loads.SELECT_500, stretch=3))
_PLAIN_REWARD = _plain(loads.REWARD_BY_AD)
_NEAR_CEILING = Goal(0.7, Run("ceiling", loads.SELECT_10))

_SELECT_10 = _row("`/select`, 10 ads", loads.SELECT_10, _PLAIN_10, 4, _NEAR_CEILING)
_REWARDS = [
    _row("`/reward`, by ad", loads.REWARD_BY_AD, _PLAIN_REWARD, 4, _NEAR_CEILING),
    _row("`/reward`, distinct decision ids", loads.REWARD_BY_ID, _PLAIN_REWARD, 4, _NEAR_CEILING),
]

_REAL_MIX = Run("adpick", loads.REAL_MIX)

ROWS = [
    _row("The real mix", loads.REAL_MIX, _plain(loads.REAL_MIX), 4.2, 7),
    _row("The same, `adaptive` with four attributes", loads.IN_CONTEXT, _REAL_MIX, 0.7, 0.9),
    _row(
        "The same, against Vowpal Wabbit",
        loads.IN_CONTEXT,
        Run("vowpal", replace(loads.IN_CONTEXT, stretch=2)),
        2,
        4,
        name="vowpal",
    ),
    Row("new-context", "The same, from a reset", loads.NEW_IN_CONTEXT, _REAL_MIX),
    _row("The real mix with `count: 3`", loads.THREE_SLOTS, _REAL_MIX, 0.65, 0.85),
    _row("The real mix with a holdout and caps", loads.WITH_TERMS, _REAL_MIX, 0.8, 0.95),
    Row("two-workers", "The real mix on two workers", loads.TWO_WORKERS, _REAL_MIX),
    Row("away-1-ms", "The real mix, Redis 1 ms away", loads.AWAY_1_MS, _plain(loads.AWAY_1_MS)),
    Row("away-20-ms", "The real mix, Redis 20 ms away", loads.AWAY_20_MS, _plain(loads.AWAY_20_MS)),
    _row(
        "`/select`, 5,000 ads with three excluded",
        loads.EXCLUDE_3,
        Run("adpick", loads.SELECT_5000),
        0.5,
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
    _row("`/select`, 500 ads", loads.SELECT_500, _PLAIN_500, 15, 30),
    _row("`/select`, 5,000 ads", loads.SELECT_5000, _plain(loads.SELECT_5000_LONG), 40, 100),
    _row("`/select`, 500 candidates and bids in the request", loads.BIDS_500, _PLAIN_500, 7, 15),
    _row(
        "`/select`, 20 candidates among 100,000 ads",
        loads.AMONG_100000,
        Run("adpick", loads.AMONG_20),
        0.5,
        1,
    ),
    _row("`/select`, over 1,000 placements of 10 ads", loads.SPREAD, _plain(loads.SPREAD), 2, 4),
    *_REWARDS,
    _row("p99 latency, 10 ads", loads.SELECT_10, _PLAIN_10, 0.25, 0.1, "p99_ms", name="p99"),
    _row(
        "Median latency, one connection, 10 ads",
        loads.ONE_CONNECTION,
        _plain(loads.ONE_CONNECTION),
        1.5,
        1,
        "median_ms",
    ),
    *map(_fsync_row, [_SELECT_10, *_REWARDS]),
]
