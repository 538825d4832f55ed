from collections import Counter

import numpy as np
import pytest

from adpick.bandit.slots import fit_slots
from adpick.choice.decision import Query
from adpick.reporting.best import probability_best
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import regret_curve
from adpick.simulation.scenario import Scenario
from tests import reference
from tests.choice.stage import Stage

SURE = 10**6


def ranked(**settings):
    stage = Stage(**settings)
    for ad, rate in zip("abcd", (0.04, 0.03, 0.02, 0.01), strict=True):
        stage.add(ad, rate * SURE, SURE)
    return stage


def show(stage, row, *slots):
    """Sets an ad's counts from its selections and clicks in each slot."""
    selections, clicks = np.sum(slots, axis=0)
    later = [count for slot in slots[1:] for count in (*slot, 0)]
    stage.catalogue.evidence.set_counts(row, (selections, clicks, 0, 1, 0, 0, 0, *later))


def test_the_holdout_rotates_whole_pages_among_the_requests_own_ads():
    pages = ranked(holdout=0.300004).pages(10_000, exclude=["b"], slots=2)
    assert {decision.holdout for page in pages for decision in page.decisions} == {30_000}
    reasons = Counter(tuple(decision.reason for decision in page.decisions) for page in pages)
    assert reference.fits(
        np.array([reasons.pop(("holdout",) * 2), reasons.pop(("draw",) * 2)]), np.array([0.3, 0.7])
    )
    assert not reasons
    held = Counter("".join(page.ads) for page in pages if page.decisions[0].reason == "holdout")
    assert sorted(held) == ["ac", "ad", "ca", "cd", "da", "dc"]
    assert reference.fits(np.array(list(held.values())), np.full(6, 1 / 6))


@pytest.mark.parametrize("slots", [1, 3])
def test_a_minimum_share_is_of_the_requests_that_can_have_the_ad(slots):
    stage = ranked(holdout=0.5).add("x", 0, SURE, min_share=0.3).add("y", 0, SURE, min_share=0.6)
    pages = stage.choose([Query(slots=slots), Query(exclude=["y"], slots=slots)] * 5_000)
    for own, shares in ((pages[::2], [0.3, 0.6, 0.05, 0.05]), (pages[1::2], [0.3, 0, 0.35, 0.35])):
        groups = Counter()
        for page in own:
            assert len(set(page.ads)) == slots
            reasons = [decision.reason for decision in page.decisions]
            taken = "min_share" in reasons
            groups[page.ads[reasons.index("min_share")] if taken else reasons[0]] += 1
            assert {decision.holdout for decision in page.decisions} == {0 if taken else 50_000}
        found = [groups[group] / len(own) for group in ("x", "y", "holdout", "draw")]
        assert found == pytest.approx(shares, abs=0.02)
    assert not any("y" in page.ads for page in pages[1::2])


def test_the_best_ad_takes_the_best_slot_before_any_review():
    stage = ranked()
    for row, rate in enumerate((0.04, 0.03, 0.02, 0.01)):
        show(stage, row, *((SURE, SURE * rate * factor) for factor in (1, 2, 0.6)))
    assert stage.model.slot_factors(stage.catalogue.evidence) == pytest.approx(
        [1, 2, 0.6], rel=1e-3
    )
    for slots, usual in ((2, "ba"), (3, "bac"), (9, "bacd")):
        orders = Counter("".join(page.ads) for page in stage.pages(2_000, slots=slots))
        assert 0.97 < orders[usual] / 2_000 < 0.997
        assert {frozenset(order) for order in orders} == {frozenset(usual)}


def test_factors_are_told_from_ads_that_seldom_change_places():
    stage = Stage().add("good").add("poor")
    show(stage, 0, (SURE, 40_000), (5_000, 100))
    show(stage, 1, (5_000, 50), (SURE, 5_000))
    evidence, rows = stage.catalogue.evidence, np.arange(2)
    assert fit_slots(evidence).factors == pytest.approx([1, 0.5], rel=0.02)
    assert stage.model.belief(evidence, rows).mean() == pytest.approx([0.04, 0.01], rel=0.02)

    assert stage.model.review_due(evidence)
    memory = stage.model.review(evidence, None).memory()
    elsewhere = type(stage.model)(stage.catalogue.settings, memory)
    assert not elsewhere.review_due(evidence)
    draws_from = elsewhere.posterior(evidence, rows, (), None)
    assert draws_from.mean() == pytest.approx([0.04, 0.01], rel=0.02)


def test_slots_are_alike_until_there_is_a_click():
    stage = Stage().add("a")
    show(stage, 0, (900, 0), (10, 0))
    assert stage.model.slot_factors(stage.catalogue.evidence).tolist() == [1, 1]


def after_a_run(scenario, run):
    """Thompson's model and evidence."""
    players = []

    def player(world, rng):
        players.append(POLICIES["thompson"](world, rng))
        return players[0]

    regret_curve(scenario, player, 13, run)
    return players[0].model, players[0].store.evidence


@pytest.mark.parametrize("slots", [(1, 0.48, 0.34), (0.5, 1, 0.3)])
def test_learnt_factors_are_near_the_truth(slots):
    scenario = Scenario(ads=20, beta=(4, 200), slots=slots, rounds=100_000, batch=500)
    for run in range(3):
        model, evidence = after_a_run(scenario, run)
        assert model.slot_factors(evidence) == pytest.approx(np.divide(slots, slots[0]), rel=0.15)


@pytest.mark.parametrize("ads", [2, 4])
def test_a_good_slot_crowns_none_of_identical_ads(ads):
    scenario = Scenario(rates=(0.2,) * ads, slots=(1, 0.2), rounds=3_000, batch=50)
    crowned = 0
    for run in range(100):
        model, evidence = after_a_run(scenario, run)
        crowned += (
            probability_best(model.belief(evidence, np.arange(ads)), np.ones(ads)).max() >= 0.99
        )
    assert crowned <= 10
