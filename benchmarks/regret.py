"""Checks the policies' regret against their baselines, and the simulator against a paper.

Run `python -m benchmarks.regret`. It exits with status 1 if a limit is missed.
"""

import os
import statistics
import sys
from importlib.util import find_spec
from typing import NamedTuple

import click
import numpy as np

from adpick.simulation.built_in import BUILT_IN
from adpick.simulation.comparison import Outcome, compare
from adpick.simulation.player import MakePlayer
from adpick.simulation.policies import POLICIES
from adpick.simulation.scenario import Scenario
from benchmarks.rivals import Uncorrected, VowpalWabbit


class Limit(NamedTuple):
    """The most that a policy's mean regret may be, over that of a baseline."""

    ratio: float
    policy: str = "adaptive"
    baseline: str = "thompson"
    # The same for its 99th percentile, and for the run in which it does worst beside the baseline.
    tail: float | None = None
    worst_run: float | None = None


class Row(NamedTuple):
    runs: int
    limits: list[Limit]


HEADLINE = {
    "display": Row(10, [Limit(0.6)]),
    "needle": Row(20, [Limit(0.5)]),
    "catalogue": Row(12, [Limit(0.5)]),
    "churn": Row(10, [Limit(0.65)]),
    "fatigue": Row(20, [Limit(0.5)]),
}
GEOMETRIC_MEAN_LIMIT = 0.33
ROWS = HEADLINE | {
    "tutorial": Row(3_000, [Limit(0.65, tail=1.5)]),
    "close-pair": Row(200, [Limit(1.1, tail=1.5)]),
    "night": Row(100, [Limit(0.9)]),
    "late-clicks": Row(10, [Limit(0.9)]),
    "heavy-tail": Row(20, [Limit(0.7)]),
    "high-rates": Row(40, [Limit(0.7)]),
    "low-rates": Row(100, [Limit(0.7)]),
    "four-ads": Row(100, [Limit(1.1)]),
    "audiences": Row(50, [Limit(0.27, worst_run=3), Limit(0.5, baseline="vowpal-wabbit")]),
    "no-signal": Row(50, [Limit(1.0, worst_run=3)]),
    "pairs": Row(12, [Limit(0.30)]),
    "long-tail": Row(12, [Limit(0.55)]),
    "launch": Row(100, [Limit(0.8)]),
    "week": Row(6, [Limit(0.35)]),
    "strip": Row(60, [Limit(1.05, "thompson", "uncorrected"), Limit(0.7, baseline="uncorrected")]),
    "middle-best": Row(
        60, [Limit(0.7, "thompson", "uncorrected"), Limit(0.55, baseline="uncorrected")]
    ),
}
PLAYERS: dict[str, MakePlayer] = {
    **POLICIES,
    "uncorrected": Uncorrected,
    "vowpal-wabbit": VowpalWabbit,
}
# Vowpal Wabbit takes a minute a run, so it meets only the first few worlds.
MOST_RUNS = {"vowpal-wabbit": 6}
SCENARIOS = BUILT_IN | {
    "heavy-tail": Scenario(ads=60, beta=(0.5, 100), rounds=100_000, batch=100),
    "high-rates": Scenario(ads=40, beta=(6, 24), rounds=20_000, batch=20),
    "low-rates": Scenario(ads=30, beta=(3, 3000), rounds=1_000_000, batch=500),
    "four-ads": Scenario(ads=4, beta=(5, 150), rounds=50_000, batch=100),
}

# Runs, and Thompson sampling's regret in Table 1 of Chapelle and Li (2011).
PUBLISHED = {"chapelle-li": (10, 9_105), "chapelle-li-100": (10, 11_550)}
PUBLISHED_TOLERANCE = 0.1


def _summary(outcome: Outcome) -> str:
    return f"{outcome.mean:,.0f} ± {outcome.standard_error:,.0f}"


def _ratio_error(policy: Outcome, baseline: Outcome) -> float:
    """The standard error of the ratio of means, for runs paired by their rates."""
    residuals = policy.regrets - baseline.regrets * (policy.mean / baseline.mean)
    return float(residuals.std(ddof=1) / np.sqrt(len(residuals))) / baseline.mean


def _judge(finding: str, within: bool) -> bool:
    click.echo(f"{'ok' if within else 'MISSED':<7}{finding}")
    return within


def _check_limit(name: str, limit: Limit, outcomes: dict[str, Outcome]) -> tuple[float, bool]:
    runs = min(len(outcomes[player].curves) for player in (limit.policy, limit.baseline))
    policy, baseline = (Outcome(outcomes[p].curves[:runs]) for p in (limit.policy, limit.baseline))
    ratio = policy.mean / baseline.mean
    within = _judge(
        f"{name}, {runs} runs: {limit.baseline} {_summary(baseline)}, "
        f"{limit.policy} {_summary(policy)}, "
        f"ratio {ratio:.2f} ± {_ratio_error(policy, baseline):.2f} (limit {limit.ratio})",
        ratio <= limit.ratio,
    )
    if limit.tail is not None:
        tail = policy.percentile_99 / baseline.percentile_99
        within &= _judge(
            f"{name}, 99th percentile: {limit.baseline} {baseline.percentile_99:,.0f}, "
            f"{limit.policy} {policy.percentile_99:,.0f}, ratio {tail:.2f} (limit {limit.tail})",
            tail <= limit.tail,
        )
    if limit.worst_run is not None:
        worst = (policy.regrets / baseline.regrets).max()
        within &= _judge(
            f"{name}, worst run: ratio {worst:.2f} (limit {limit.worst_run})",
            worst <= limit.worst_run,
        )
    return ratio, within


def _check_row(
    name: str, limits: list[Limit], runs: int, seed: int, jobs: int
) -> list[tuple[float, bool]]:
    outcomes: dict[str, Outcome] = {}
    for player in {player for limit in limits for player in (limit.baseline, limit.policy)}:
        own_runs = min(runs, MOST_RUNS.get(player, runs))
        outcomes |= compare(SCENARIOS[name], [player], own_runs, seed, jobs, PLAYERS)
    return [_check_limit(name, limit, outcomes) for limit in limits]


def _check_published(name: str, runs: int, seed: int, jobs: int) -> bool:
    published = PUBLISHED[name][1]
    thompson = compare(SCENARIOS[name], ["thompson"], runs, seed, jobs)["thompson"]
    deviation = thompson.mean / published - 1.0
    return _judge(
        f"{name}, {runs} runs: thompson {_summary(thompson)}, published {published:,}, "
        f"{deviation:+.1%} (limit ±{PUBLISHED_TOLERANCE:.0%})",
        abs(deviation) <= PUBLISHED_TOLERANCE,
    )


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*ROWS, *PUBLISHED]))
@click.option("--runs", type=click.IntRange(min=2), help="Instead of each row's own number.")
@click.option("--seed", type=click.IntRange(min=0), default=2028, show_default=True)
@click.option("--jobs", type=click.IntRange(min=1), default=os.cpu_count() or 1, help="Processes.")
@click.option(
    "--without",
    type=click.Choice(list(PLAYERS)),
    multiple=True,
    help="Skip the checks that run it.",
)
def main(
    names: tuple[str, ...], runs: int | None, seed: int, jobs: int, without: tuple[str, ...]
) -> None:
    """Check the named rows, or all of them."""
    wanted = {
        name: [limit for limit in row.limits if {limit.policy, limit.baseline}.isdisjoint(without)]
        for name, row in ROWS.items()
        if name in names or not names
    }
    baselines = {limit.baseline for limits in wanted.values() for limit in limits}
    if "vowpal-wabbit" in baselines and not find_spec("vowpalwabbit"):
        raise click.UsageError("run pip install '.[bench]', or add --without vowpal-wabbit")
    passed = True
    ratios = {}
    for name in names or (*PUBLISHED, *ROWS):
        if name in PUBLISHED:
            passed &= _check_published(name, runs or PUBLISHED[name][0], seed, jobs)
            continue
        for ratio, within in _check_row(name, wanted[name], runs or ROWS[name].runs, seed, jobs):
            ratios[name] = ratio
            passed &= within
    if HEADLINE.keys() <= ratios.keys():
        mean = statistics.geometric_mean(ratios[name] for name in HEADLINE)
        passed &= _judge(
            f"geometric mean of {', '.join(HEADLINE)}: {mean:.2f} (limit {GEOMETRIC_MEAN_LIMIT})",
            mean <= GEOMETRIC_MEAN_LIMIT,
        )
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
