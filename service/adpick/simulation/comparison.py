"""Many runs of several policies, spread over processes."""

import operator
import signal
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing import Pool
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from adpick.bandit.counts import Floats
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import regret_curve
from adpick.simulation.scenario import Scenario

T = TypeVar("T")


def compare(
    scenario: Scenario, policies: Sequence[str], runs: int, seed: int, jobs: int = 1
) -> dict[str, Floats]:
    """By policy, a regret curve for each run.

    Run i has the same rates under every policy, and does not depend on `runs` or `jobs`.
    """
    plays = {policy: partial(regret_curve, scenario, POLICIES[policy], seed) for policy in policies}
    results = play_runs(plays, runs, jobs)
    return {policy: np.array(curves) for policy, curves in results.items()}


def play_runs(plays: Mapping[str, Callable[[int], T]], runs: int, jobs: int) -> dict[str, list[T]]:
    """Calls each policy's function with the number of each run."""
    tasks = [partial(play, run) for play in plays.values() for run in range(runs)]
    # disable=None shows the bar on a terminal only.
    with_bar = partial(tqdm, total=len(tasks), unit="run", leave=False, disable=None)
    if (jobs := min(jobs, len(tasks))) == 1:
        results = [task() for task in with_bar(tasks)]
    else:
        # Ctrl-C is left to the parent, which ends the workers as it leaves this block.
        with Pool(jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
            results = list(with_bar(pool.imap(operator.call, tasks)))
    return {policy: results[at * runs : (at + 1) * runs] for at, policy in enumerate(plays)}
