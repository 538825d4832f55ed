"""The simulator's bookkeeping, and the gain that it measures."""

from functools import partial

import numpy as np
import pytest

from adpick.cli.simulate import _table
from adpick.simulation.comparison import compare
from adpick.simulation.player import Yardstick
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import regret_curve
from adpick.simulation.scenario import Dip, Scenario
from adpick.simulation.world import World


class Always(Yardstick):
    """Shows one row, and notes what it knew of that row at each call."""

    def __init__(self, row, seen, world, rng):
        super().__init__(world, rng)
        self.row, self.seen = row, seen

    def pick(self, candidates, query, requests):
        evidence = self.store.evidence
        counts = evidence.all_counts()
        assert evidence.selections == counts.selections.sum()
        self.seen.append((counts.number[0], counts.successes[0], counts.misses[0], requests))
        return np.full((requests, 1), self.row)


def watched(scenario):
    seen = []
    regret_curve(scenario, partial(Always, 0, seen), 0, 0)
    return seen


def test_counts_change_only_at_the_end_of_a_batch():
    seen = watched(Scenario(rates=(1.0,), rounds=25, batch=10, shuffle_every=14))
    assert [call[1:] for call in seen] == [(0, 0, 10), (10, 0, 4), (10, 0, 6), (20, 0, 5)]


def test_a_late_click_is_a_miss_until_it_arrives():
    *_, (_, successes, misses, _) = watched(
        Scenario(rates=(1.0,), rounds=20_000, batch=10, click_delay=1000)
    )
    assert successes + misses == 19_990
    assert misses == pytest.approx(1000, rel=0.1)


def test_a_replaced_ad_starts_from_nothing():
    seen = watched(Scenario(ads=1, beta=(1, 1), lifetime=50, rounds=10_000, batch=7))
    first_seen = {number: clicks + misses for number, clicks, misses, _ in reversed(seen)}
    assert len(first_seen) == pytest.approx(200, rel=0.2)
    assert set(first_seen.values()) == {0}


def test_regret_is_the_sum_of_gaps_at_the_rates_of_the_moment():
    scenario = Scenario(
        rates=(0.0, 0.5), rounds=1000, batch=7, dip=Dip(every=500, length=100, factor=0.2)
    )
    curves = [regret_curve(scenario, partial(Always, row, []), 0, 0) for row in (0, 1)]
    assert sum(curves)[-1] == pytest.approx(800 * 0.5 + 200 * 0.1)
    assert sum(curves)[50] == pytest.approx(250 * 0.5)


def test_a_shuffle_keeps_the_rates_and_changes_their_order():
    scenario = Scenario(ads=20, beta=(4, 400), shuffle_every=100, rounds=1000)
    world = World(scenario, np.random.default_rng(0))
    before = world.rates.tolist()
    assert world.next_change == 100
    world.advance(100)
    assert world.rates.tolist() != before
    assert sorted(world.rates) == sorted(before)


def test_the_yardsticks_lose_what_theory_says():
    scenario = Scenario(rates=(0.1, 0.9), rounds=4000, batch=10)
    regret = {name: o[:, -1].mean() for name, o in compare(scenario, list(POLICIES), 4, 0).items()}
    assert regret["uniform"] == pytest.approx(4000 * 0.8 / 2, rel=0.03)
    assert regret["epsilon-greedy"] == pytest.approx(4000 * 0.8 * 0.05, rel=0.15)
    assert regret["thompson"] < regret["ucb1"] < 8 * np.log(4000) / 0.8


def test_a_run_depends_on_neither_the_jobs_nor_the_other_runs():
    scenario = Scenario(ads=5, beta=(2, 20), rounds=1000, batch=50)
    alone = compare(scenario, ["adaptive"], 2, 7)["adaptive"][:, -1]
    among = compare(scenario, ["ucb1", "adaptive"], 3, 7, jobs=2)["adaptive"][:, -1]
    assert alone.tolist() == among[:2].tolist()
    assert alone[0] != alone[1]


def test_the_summary():
    table = _table({"mine": np.array([[0.0, 1e6], [0.0, 3e6]])})
    assert table.split()[-4:] == ["mine", "2,000,000.0", "1,000,000.0", "2,980,000.0"]


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(ads=60, beta=(4, 200), rounds=30_000, batch=100),
        Scenario(ads=8, beta=(3, 50), shuffle_every=30_000, rounds=90_000, batch=200),
    ],
    ids=["many ads", "changing rates"],
)
def test_adaptive_loses_far_fewer_clicks(scenario):
    outcomes = compare(scenario, ["thompson", "adaptive"], 5, 0)
    assert outcomes["adaptive"][:, -1].mean() < 0.65 * outcomes["thompson"][:, -1].mean()
