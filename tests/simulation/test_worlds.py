"""Context, targeting, slots, bids, priors and wear-out, and what a model is told of them."""

import numpy as np
import pytest

from adpick.bandit.model import Audience
from adpick.bandit.thompson import Thompson
from adpick.simulation.built_in import BUILT_IN
from adpick.simulation.comparison import compare
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import regret_curve
from adpick.simulation.scenario import AttributeSpec, PriorSpec, Scenario, WearOut
from adpick.simulation.world import EMPTY, World
from benchmarks.regret.rivals import PlacementAZone, Unlabelled


def world_of(scenario):
    return World(scenario, np.random.default_rng(0))


def regret(scenario, policy):
    return compare(scenario, [policy], 1, 0)[policy][0, -1]


def test_the_regret_of_a_page_is_against_the_best_ads_in_the_best_slots():
    world = world_of(Scenario(rates=(0.1, 0.2, 0.4), slots=(0.5, 1), rounds=1))
    low, middle, high = world.rates.argsort()
    assert world.show(None, np.array([[middle, high]]))[1] == pytest.approx(0)
    chances, lost = world.show(None, np.array([[high, low]]))
    assert (*chances[0], lost) == pytest.approx((0.2, 0.1, 0.5 - 0.3))


def test_with_bids_regret_is_revenue():
    scenario = Scenario(rates=(0.2, 0.1), bids=(1, 6), rounds=4_000, batch=20)
    assert regret(scenario, "uniform") == pytest.approx(2_000 * 0.4, rel=0.05)
    assert regret(scenario, "thompson") < 40


def test_priors_stay_with_their_ads():
    priors = [PriorSpec(impressions=1e6, clicks=1e6 * rate) for rate in (0.01, 0.02, 0.03, 0.04)]
    scenario = Scenario(rates=(0.01, 0.02, 0.03, 0.04), priors=priors, rounds=500, batch=50)
    assert regret(scenario, "thompson") == 0


def test_a_launch_has_no_history_and_the_best_ad():
    world = world_of(BUILT_IN["launch"])
    assert world.priors[:, 1].tolist() == [50_000] * 300 + [0] * 31
    assert world.priors[:300, 0] / 50_000 == pytest.approx(world.rates[:300], abs=0.002)
    assert world.rates[-1] == pytest.approx(1.4 * world.rates[:-1].max())


def test_values_and_affinities_have_their_stated_spread():
    attribute = AttributeSpec(values=3, affinity=0.4)
    visitors = world_of(
        Scenario(rates=(0.01,) * 2_000, context={"a": attribute}, rounds=1)
    ).visitors
    assert np.bincount(visitors.draw(11_000)[:, 0]) == pytest.approx([6e3, 3e3, 2e3], rel=0.06)
    assert np.log(visitors.multipliers(np.array([[0], [2]]))).std() == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_page_has_only_eligible_ads_and_as_many_as_fit(policy):
    context = {"region": AttributeSpec(values=30, eligible=0.4)}
    world = world_of(Scenario(ads=4, beta=(4, 40), context=context, slots=(1, 0.5), rounds=1))
    values = world.visitors.draw(300)
    pages = POLICIES[policy](world, np.random.default_rng(0)).choose(0, values, 300)
    for page, eligible in zip(pages, world.visitors.eligible(values), strict=True):
        shown = page[page != EMPTY]
        assert eligible[shown].all() and len(set(shown)) == min(eligible.sum(), 2)
    assert set((pages != EMPTY).sum(axis=1)) == {0, 1, 2}


def test_ads_wear_out_at_their_own_pace():
    wear_out = WearOut(half_life=1_000, floor=0.2)
    world = world_of(Scenario(rates=(1,) * 500, wear_out=wear_out, rounds=1))
    world.advance(1_000)
    assert np.quantile(world.rates, [0, 0.5, 1]) == pytest.approx([0.4, 0.6, 0.766], abs=0.02)


def test_the_journal_adds_up_to_the_counts_and_dates_a_late_click_by_its_selection(monkeypatch):
    journals, counts = [], {}

    class Listener(Thompson):
        reads_journal = True

        def encode(self, context):
            return Audience((int(context["device"]) + 1,), (("device", context["device"]),))

        def review_due(self, evidence):
            return True

        def review(self, evidence, journal):
            journals.append(journal)
            live = evidence.all_counts()
            counts.clear()
            counts.update(
                zip(live.number, zip(live.selections, live.successes, strict=True), strict=True)
            )
            return self

    changes = {"lifetime": 2_000, "click_delay": 300, "rounds": 3_000, "batch": 70}
    context = {"device": AttributeSpec(values=3)}
    scenario = Scenario(ads=5, beta=(4, 10), context=context, slots=(1, 0.5), **changes)
    monkeypatch.setattr("adpick.simulation.player.model_class", lambda settings: Listener)
    regret_curve(scenario, POLICIES["thompson"], 0, 0)

    events = np.concatenate([journal.events for journal in journals])
    assert len(set(events["number"])) > 5 and set(events["codes"][:, 0]) == {1, 2, 3}
    for number, totals in counts.items():
        own = events[events["number"] == number]
        assert (own["selections"].sum(), own["successes"].sum()) == totals
    decisions = [(e["number"], e["time_ms"], e["slot"], e["codes"][0]) for e in events]
    selected = {d for d, event in zip(decisions, events, strict=True) if event["selections"]}
    assert selected == set(decisions) and len(selected) < len(decisions)
    assert sum(len(journal.new_values) for journal in journals) >= 2_930


def test_a_new_ad_takes_the_oldest_ones_place_and_its_labels_rates():
    world = world_of(BUILT_IN["site"].model_copy(update={"lognormal": (0.015, 0)}))
    advertisers, values = world.labels["advertiser"], world.visitors.draw(100)
    before = world.rates_for(values)
    assert np.bincount(advertisers).tolist() == [3] * 8
    assert len(np.unique(before[:, advertisers == 0], axis=1).T) == 1
    assert len(np.unique(before, axis=1).T) == 8
    assert [world.advance(now) for now in (16_000, 32_000, 48_000)] == [0, 1, 2]
    assert world.next_change == 64_000
    np.testing.assert_array_equal(world.rates_for(values), before)


def test_zones_and_labels_reach_the_model():
    scenario = Scenario(
        ads=12,
        lognormal=(0.05, 0),
        zones={"values": 3},
        labels={"advertiser": {"values": 4, "affinity": {"zone": 1.0}}},
        replace_every=500,
        rounds=20_000,
        batch=200,
    )
    labelled, unlabelled, apart = (
        sum(regret_curve(scenario, player, 1, run)[-1] for run in range(2))
        for player in (POLICIES["adaptive"], Unlabelled, PlacementAZone)
    )
    assert labelled < 0.7 * min(unlabelled, apart)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"labels": {"a": {"values": 2, "affinity": {"zone": 1}}}}, "no attribute 'zone'"),
        ({"zones": {"values": 2}, "context": {"zone": {"values": 2}}}, "either zones or"),
        ({"zones": {"values": 257}}, "less than or equal to 256"),
        ({"lifetime": 100, "replace_every": 100}, "either lifetime or"),
    ],
)
def test_a_site_that_cannot_be_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        Scenario(ads=4, beta=(1, 9), rounds=1, **keys)
