"""An ad's terms hold in a simulated placement, by the simulated clock."""

import numpy as np
import pytest
from msgspec.structs import replace

from adpick.simulation.policies import POLICIES
from adpick.simulation.run import Run
from adpick.simulation.scenario import AttributeSpec, Scenario

DAY = 500
SHAPES = {
    "one by one": {},
    "batches": {"batch": 100},
    "audiences and slots": {
        "batch": 250,
        "slots": (1, 0.5),
        "context": {"region": AttributeSpec(values=3, eligible=0.9)},
    },
}


def run_with(policy, terms, **scenario):
    """`terms` are for the ads from the best down. Also returns their rows."""
    run = Run(Scenario(rounds=3 * DAY, rounds_per_day=DAY, **scenario), POLICIES[policy], 0, 0)
    catalogue, rows = run.player.store.catalogue, np.argsort(-run.world.rates)
    for row, its_terms in zip(rows.tolist(), terms, strict=False):
        catalogue.put(row, replace(catalogue.ad(row), **its_terms))
    return run, rows


def selections_by_day(run, rows):
    totals = []
    for day in range(4):
        run.play(day * DAY)
        totals.append(run.player.store.evidence.counts(rows).selections)
    return np.diff(totals, axis=0).T.tolist()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("policy", ["thompson", "adaptive"])
def test_a_cap_and_a_daily_cap_are_reached_and_never_passed(policy, shape):
    terms = [{"max_selections": 23}, {"max_daily_selections": 17}]
    run, rows = run_with(policy, terms, rates=(0.9, 0.8, 0.01, 0.01), **SHAPES[shape])
    capped, capped_daily, *others = selections_by_day(run, rows)

    assert (capped, capped_daily) == ([23, 0, 0], [17, 17, 17])
    assert np.sum(others) > 2 * DAY


def test_a_request_that_no_ad_serves_earns_nothing():
    terms = [{"max_daily_selections": 30, "starts_at": "2027-01-05"}]
    run, rows = run_with("thompson", terms, rates=(1.0,), batch=100)

    assert selections_by_day(run, rows) == [[0, 30, 30]]
    assert (run.player.store.evidence.successes, run.regret) == (60, 3 * DAY - 60)


def test_the_longest_run_stays_on_the_calendar():
    scenario = Scenario(rates=(0.5,), rounds=10**9, rounds_per_day=100)
    player = Run(scenario, POLICIES["thompson"], 0, 0).player
    assert player.choose(scenario.rounds - 1, None, 1).tolist() == [[0]]
