"""Many runs of several policies, spread over processes and summarised."""

import math
import signal
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing import Pool
from typing import Any, NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from adpick.bandit.counts import Floats
from adpick.simulation.player import MakePlayer
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import regret_curve
from adpick.simulation.scenario import Scenario

T = TypeVar("T")


class RegretCurves(NamedTuple):
    # One regret curve a run.
    curves: Floats

    @property
    def regrets(self) -> Floats:
        return self.curves[:, -1]

    @property
    def mean(self) -> float:
        return float(self.regrets.mean())

    @property
    def standard_error(self) -> float:
        """Of the mean; NaN after a single run."""
        runs = len(self.regrets)
        return float(self.regrets.std(ddof=1)) / math.sqrt(runs) if runs > 1 else math.nan

    @property
    def percentile_99(self) -> float:
        return float(np.percentile(self.regrets, 99))


def compare(
    scenario: Scenario,
    policies: Sequence[str],
    runs: int,
    seed: int,
    jobs: int = 1,
    players: Mapping[str, MakePlayer] = POLICIES,
) -> dict[str, RegretCurves]:
    """Run i has the same rates under every policy, and does not depend on `runs` or `jobs`."""
    tasks = [(players[policy], run) for policy in policies for run in range(runs)]
    curves = np.array(in_processes(partial(_curve, scenario, seed), tasks, jobs))
    return dict(zip(policies, map(RegretCurves, np.split(curves, len(policies))), strict=True))


def in_processes(play: Callable[[Any], T], tasks: Sequence[object], jobs: int) -> list[T]:
    """Each task's result, in order."""
    # disable=None shows the bar on a terminal only.
    with_bar = partial(tqdm, total=len(tasks), unit="run", leave=False, disable=None)
    if (jobs := min(jobs, len(tasks))) == 1:
        return list(with_bar(map(play, tasks)))
    # Ctrl-C is left to the parent, which ends the workers as it leaves this block.
    with Pool(jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        return list(with_bar(pool.imap(play, tasks)))


def _curve(scenario: Scenario, seed: int, task: tuple[MakePlayer, int]) -> Floats:
    player, run = task
    return regret_curve(scenario, player, seed, run)
