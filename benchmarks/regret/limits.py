"""Checks the policies' regret and figures against their limits, and the simulator against a paper.

Run `python -m benchmarks.regret`. It exits with status 1 if a limit is missed.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from adpick.bandit.counts import Floats
from adpick.simulation.player import MakePlayer
from adpick.simulation.policies import POLICIES
from benchmarks.regret import rows as regret_rows
from benchmarks.regret.plays import Result, play
from benchmarks.regret.rivals import PlacementAZone, Uncorrected, Unlabelled, VowpalWabbit
from benchmarks.regret.rows import BAD_RUN, ROWS, Row, scenario_of

PLAYERS: dict[str, MakePlayer] = {
    **POLICIES,
    "placement-a-zone": PlacementAZone,
    "unlabelled": Unlabelled,
    "uncorrected": Uncorrected,
    "vowpal-wabbit": VowpalWabbit,
}
# Vowpal Wabbit takes a minute a run, so it meets only the first few worlds.
MOST_RUNS = {"vowpal-wabbit": 6}
# Runs, and Thompson sampling's regret in Table 1 of Chapelle and Li (2011).
PUBLISHED = {"chapelle-li": (10, 9_105), "chapelle-li-100": (10, 11_550)}
PUBLISHED_TOLERANCE = 0.1
# The fewest clicks that a replay of each must earn. Their ads' columns begin with "ad ".
CLICK_FILES = {"nursery_clicks.csv": 11_570, "letter_clicks.csv": 11_200}
LEAST_COVERAGE, MOST_SLOT_ERROR, MOST_FALSE_ALARMS = 0.9, 0.1, 0.05


class Benchmark:
    def __init__(self, pool: Executor, seed: int, without: tuple[str, ...]) -> None:
        self._pool, self._seed, self._without = pool, seed, without
        self.passed = True
        self._over_released: list[float] = []

    def check_row(self, name: str, row: Row) -> None:
        players = {"thompson", "adaptive", *(limit.baseline for limit in row.limits)}
        results = {each: self._play(name, each, row.runs) for each in players - {*self._without}}
        regrets = {each: np.array([r.regret for r in its]) for each, its in results.items()}
        summaries = (f"{player} {_summary(regrets[player])}" for player in sorted(regrets))
        click.echo(f"{name}, {row.runs} runs: {', '.join(summaries)}")

        for limit in row.limits:
            if limit.baseline in regrets:
                baseline = regrets[limit.baseline]
                ratio = regrets[limit.policy][: len(baseline)].mean() / baseline.mean()
                self._at_most(f"{limit.policy} over {limit.baseline}", ratio, limit.ratio)
        if row.released:
            self._over_released.append(ratio := regrets["adaptive"].mean() / row.released)
            self._at_most("over version 0.2.0", ratio, regret_rows.OVER_RELEASED)
        if row.rewarding_purchases:
            released, most = row.rewarding_purchases
            ratio = regrets["adaptive"].mean() / released
            self._at_most("over version 0.2.0 with purchases as rewards", ratio, most)
        if row.twin:
            twin, most = row.twin
            regret = statistics.fmean(r.regret for r in self._play(twin, "adaptive", row.runs))
            self._at_most(f"over {twin}", regrets["adaptive"].mean() / regret, most)
        if row.settled_share:
            share = statistics.fmean(result.settled_share for result in results["adaptive"])
            self._at_least("after the first week, over the best", share, row.settled_share)
        if row.late_share:
            share = statistics.fmean(result.late_share for result in results["adaptive"])
            self._at_least("the last third, over the best", share, row.late_share)
        if row.recovered:
            share = statistics.fmean(result.recovered for result in results["adaptive"])
            self._at_least("runs that recovered", share, row.recovered)
        if row.bad_runs:
            ratios = (regrets["adaptive"] + 1e-9) / (regrets["thompson"] + 1e-9)
            what = (
                f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}"
            )
            self._at_most(f"{what}; runs over {BAD_RUN}", np.mean(ratios > BAD_RUN), row.bad_runs)
        self._check_figures(results["adaptive"])

    def check_published(self, name: str, runs: int, published: float) -> None:
        regrets = np.array([result.regret for result in self._play(name, "thompson", runs)])
        click.echo(f"{name}, {runs} runs: thompson {_summary(regrets)}, published {published:,}")
        self._at_most("off by", abs(regrets.mean() / published - 1.0), PUBLISHED_TOLERANCE)

    def check_click_file(self, path: Path, fewest: int) -> None:
        with path.open(encoding="utf-8") as file:
            columns = file.readline().strip().split(",")
        context = [f"--context-column={name}" for name in columns if not name.startswith("ad ")]
        replay = [sys.executable, "-m", "adpick", "replay", str(path), "--json", *context]
        with TemporaryDirectory() as folder:
            options = ["--seed", str(self._seed), "--plot", f"{folder}/histogram.png"]
            clicks = json.loads(subprocess.check_output(replay + options))["total_reward"]
        click.echo(f"{path.name}, 1 run")
        self._at_least("clicks", clicks, fewest)

    def check_mean(self) -> None:
        if len(self._over_released) == sum(bool(row.released) for row in ROWS.values()):
            click.echo(f"the geometric mean of {len(self._over_released)} rows")
            mean = statistics.geometric_mean(self._over_released)
            self._at_most("over version 0.2.0", mean, regret_rows.MEAN_OVER_RELEASED)

    def _check_figures(self, results: list[Result]) -> None:
        figures = [result.figures for result in results if result.figures]
        self._at_least("coverage", statistics.fmean(f.covered for f in figures), LEAST_COVERAGE)
        if slots := [ratio for each in figures for ratio in each.slots]:
            self._at_most("slot factors off by", abs(np.mean(slots) - 1.0), MOST_SLOT_ERROR)
        if alarms := [alarm for each in figures for alarm in each.false_alarms]:
            self._at_most("false `matters`", statistics.fmean(alarms), MOST_FALSE_ALARMS)

    def _play(self, name: str, player: str, runs: int) -> list[Result]:
        one: Callable[[int], Result] = partial(_play_one, name, player, self._seed)
        return list(self._pool.map(one, range(min(runs, MOST_RUNS.get(player, runs)))))

    def _at_most(self, what: str, figure: float | np.floating, limit: float) -> None:
        self._judge(f"{what}: {figure:.3f} (at most {limit})", bool(figure <= limit))

    def _at_least(self, what: str, figure: float, limit: float) -> None:
        self._judge(f"{what}: {round(figure, 3):,} (at least {limit:,})", figure >= limit)

    def _judge(self, finding: str, within: bool) -> None:
        click.echo(f"  {'ok' if within else 'MISSED':<7}{finding}")
        self.passed &= within


def _play_one(name: str, player: str, seed: int, run: int) -> Result:
    return play(scenario_of(name, seed, run), PLAYERS[player], seed, run)


def _summary(regrets: Floats) -> str:
    return f"{regrets.mean():,.0f} ± {regrets.std(ddof=1) / np.sqrt(len(regrets)):,.0f}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*ROWS, *PUBLISHED, *CLICK_FILES]))
@click.option("--runs", type=click.IntRange(min=2), help="Instead of each row's own number.")
@click.option("--seed", type=click.IntRange(min=0), default=regret_rows.SEED, show_default=True)
@click.option("--jobs", type=click.IntRange(min=1), default=os.cpu_count() or 1, help="Processes.")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"A folder with {' and '.join(CLICK_FILES)}, which are not shipped.",
)
@click.option(
    "--without",
    type=click.Choice(["vowpal-wabbit", "uncorrected"]),
    multiple=True,
    help="Skip the checks that run it.",
)
def main(
    names: tuple[str, ...],
    runs: int | None,
    seed: int,
    jobs: int,
    data: Path | None,
    without: tuple[str, ...],
) -> None:
    """Check the named rows, or all of them."""
    names = names or (*ROWS, *(CLICK_FILES if data else ()), *PUBLISHED)
    if "audiences" in names and "vowpal-wabbit" not in without and not find_spec("vowpalwabbit"):
        raise click.UsageError("run pip install '.[bench]', or add --without vowpal-wabbit")
    with ProcessPoolExecutor(jobs) as pool:
        benchmark = Benchmark(pool, seed, without)
        for name in names:
            if name in PUBLISHED:
                benchmark.check_published(name, runs or PUBLISHED[name][0], PUBLISHED[name][1])
            elif name in CLICK_FILES:
                if not data:
                    raise click.UsageError(f"{name} needs --data")
                benchmark.check_click_file(data / name, CLICK_FILES[name])
            elif runs or seed != regret_rows.SEED:
                # Version 0.2.0's figures are for other worlds.
                row = ROWS[name]._replace(released=None, rewarding_purchases=None)
                benchmark.check_row(name, row._replace(runs=runs or row.runs))
            else:
                benchmark.check_row(name, ROWS[name])
        benchmark.check_mean()
    sys.exit(0 if benchmark.passed else 1)
