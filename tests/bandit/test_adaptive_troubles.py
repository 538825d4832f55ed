"""Click pipelines that misbehave. The regret benchmark has the same cases at full size."""

import numpy as np
import pytest

from adpick.simulation.built_in import BUILT_IN, troubled
from adpick.simulation.policies import POLICIES
from benchmarks.regret.any_world import any_world
from benchmarks.regret.plays import play
from tests.bandit.placement import Placement


@pytest.mark.parametrize("every", [1000, 10_000])
def test_clicks_in_lumps(every):
    world = BUILT_IN["lumps"].model_copy(update={"clicks_every": every, "rounds": 90_000})
    adaptive, thompson = (play(world, POLICIES[each], 1, 0) for each in ("adaptive", "thompson"))
    assert adaptive.late_share > 0.93
    assert adaptive.regret < thompson.regret
    assert adaptive.figures.slots == pytest.approx([1, 1], rel=0.15)
    assert not any(adaptive.figures.false_alarms)


@pytest.mark.parametrize("run", range(3))
@pytest.mark.parametrize("world", [troubled(60_000, 0), troubled(2000, 1)], ids=["lost", "robot"])
def test_the_best_ad_is_back_after_a_trouble(world, run):
    result = play(world, POLICIES["adaptive"], 1, run)
    assert result.recovered
    assert result.figures.covered >= 0.85


@pytest.mark.parametrize("run", [41, 184])
def test_a_leader_that_seemed_to_die_while_clicks_were_lost_is_tried_again(run):
    assert play(any_world(2028, run), POLICIES["adaptive"], 2028, run).late_share > 0.95


def test_an_unlucky_start_is_not_final():
    results = [play(BUILT_IN["unlucky"], POLICIES["adaptive"], 1, run) for run in range(5)]
    assert np.median([result.late_share for result in results]) > 0.95


def test_a_prior_that_is_far_too_high_soon_loses_its_traffic():
    rates, shares = np.array([0.005, 0.02, 0.015]), []
    for seed in range(20):
        placement = Placement(3, seed)
        for row, rate in enumerate([0.04, 0.02, 0.015]):
            placement.evidence.set_ad(row, row + 1, 50_000 * rate, 50_000 * (1 - rate))
        placement.serve(rates, 4000, batch=50)
        shares.append(placement.serve(rates, 2000, batch=50)[0])
    assert max(shares) < 0.25


def test_a_change_is_taken_back_when_the_missing_clicks_come():
    placement, rates, held = Placement(2), np.array([0.06, 0.04]), []
    rows = np.arange(1000) % 2
    for turn in range(40):
        shown, clicked = placement.show(rows), placement.rng.random(1000) < rates[rows]
        is_held = (rows == 0) & (turn >= 20) & (placement.rng.random(1000) < 0.8)
        placement.click(shown[clicked & ~is_held], rows[clicked & ~is_held])
        held.append((shown[clicked & is_held], rows[clicked & is_held]))
        placement.review()
    assert placement.model._memory.periods.changes.any()
    assert placement.shares()[1] > 0.99

    for events, its_rows in held:
        placement.click(events, its_rows)
    assert not placement.review().model._memory.periods.changes.any()
    assert placement.belief().mean() == pytest.approx(rates, rel=0.1)


def test_a_prior_that_is_far_too_low_is_not_final():
    placement, rates = Placement(4), np.array([0.1, 0.02, 0.04, 0.01])
    placement.evidence.set_ad(0, 1, 10, 10_000)
    placement.serve(rates, 1_500_000, batch=5000)
    assert placement.serve(rates, 20_000, batch=2000)[0] > 0.9


RATES = np.array([0.01, 0.02, 0.04, 0.01])


def hold_clicks(placement, batches, context=None):
    """Returns the clicks of so many batches, which are reviewed without them."""
    held = []
    for _ in range(batches):
        rows = placement.review().choose(500, context=context)
        clicked = placement.rng.random(500) < RATES[rows]
        held.append((placement.show(rows, context)[clicked], rows[clicked]))
    return held


def test_rewards_by_ad_in_nightly_lumps():
    placement = Placement(4)
    for _ in range(6):
        for events, rows in hold_clicks(placement, 20):
            placement.click(events, rows, by_ad=True)
    assert placement.review().belief().mean()[2] == pytest.approx(0.04, rel=0.1)
    assert placement.shares()[2] > 0.95


def test_an_ads_rewards_by_ad_go_when_it_does():
    placement, phone = Placement(4, context=("device",)), {"device": "phone"}
    placement.serve(RATES * [10, 1, 1, 1], 30_000, context=phone, by_ad=True)
    placement.evidence.clear(0)
    assert placement.serve(RATES, 20_000, np.arange(1, 4), phone)[2] > 0.7
    assert placement.belief().mean()[2] == pytest.approx(0.04, rel=0.15)


def test_late_clicks_for_values_that_have_lost_their_places():
    placement = Placement(4, context=("page",))
    placement.new_values = [("page", f"old {page}") for page in range(1024)]
    held = [
        click for page in range(40) for click in hold_clicks(placement, 1, {"page": f"old {page}"})
    ]
    placement.new_values = [("page", f"new {page}") for page in range(1024)] * 600
    assert placement.review().model.encode({"page": "old 0"}).new_values
    for events, rows in held:
        placement.click(events, rows)
    assert placement.review().belief().mean() == pytest.approx(RATES, rel=0.3)
    assert placement.model.describe_context(placement.evidence, placement.rows)[0].importance < 0.2


def test_switching_unanswered_there_and_back():
    placement = Placement(4, context=("device",))
    placement.serve(RATES, 30_000, context={"device": "phone"})
    for unanswered in ("ignore", "miss"):
        placement.evidence.unanswered_are_misses = unanswered == "miss"
        placement.configure(unanswered=unanswered)
        assert placement.model.review_due(placement.evidence)
        assert np.isfinite(placement.review().belief()).all()
    assert placement.belief().mean()[2] == pytest.approx(0.04, rel=0.15)


def test_a_backlog_leaves_the_figures_stale():
    placement = Placement(4)
    placement.serve(RATES, 2000)
    for _ in range(20):
        rows = placement.choose(1000)
        placement.click(placement.show(rows)[::25], rows[::25])
    placement.events = placement.events[:4]
    assert placement.review(has_more=True).model.is_stale(placement.evidence)
