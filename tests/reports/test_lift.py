"""The lift's interval on simulated traffic, and the cases in which there is no figure."""

from functools import reduce
from operator import add

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adpick.reporting import ratio as ratios
from adpick.reporting.lift import describe_lift
from adpick.reporting.ratio import Amounts, ratio
from adpick.store.reports import Stratum
from adpick.store.sums import Sums
from benchmarks import lift
from benchmarks.lift import EVERYTHING, WORLDS, World, is_positive, misses, share_of_runs

POLICY, HOLDOUT = Stratum("policy", 0.05, 0), Stratum("holdout", 0.05, 0)


def false_alarms(world, estimator=ratio, runs=400):
    return share_of_runs(world, misses(1), runs, seed=1, estimator=estimator)


def merged(key):
    """An estimator that wrongly adds up the strata to which `key` gives one name."""

    def estimate(strata):
        sums = {}
        for stratum, amounts in strata.items():
            sums[key(stratum)] = Amounts(*map(add, sums.get(key(stratum), (0,) * 4), amounts))
        return ratio(sums)

    return estimate


def sums(selections, *rewards, price=1):
    """`rewards` are pairs of a count and an amount."""
    parts = [(0, n, n * x, n * x * price, 0, n * x**2, n * (x * price) ** 2) for n, x in rewards]
    return Sums(*reduce(lambda a, b: map(add, a, b), parts, Sums(selections)))


@pytest.mark.parametrize("world", [World(), EVERYTHING], ids=["plain", "everything at once"])
def test_with_no_true_lift_the_interval_seldom_ever_excludes_zero(world):
    assert false_alarms(world) <= 0.05


def test_the_same_with_conversions_unless_each_is_squared_by_itself(monkeypatch):
    repeated = WORLDS["late conversions, five a selection"]
    assert false_alarms(repeated, runs=100) <= 0.05
    assert false_alarms(lift.SHOP, runs=100) <= 0.05
    monkeypatch.setattr(lift, "squared", lambda amounts, earlier: amounts**2)
    assert false_alarms(repeated, runs=30) > 0.3


def test_planted_errors_fail_the_same_test(monkeypatch):
    unweighted = merged(lambda stratum: stratum._replace(holdout=0.05))
    independent_slots = merged(lambda stratum: stratum._replace(slot=0))
    assert false_alarms(EVERYTHING, unweighted, runs=50) > 0.5
    assert false_alarms(EVERYTHING, independent_slots, runs=100) > 0.15
    monkeypatch.setattr(ratios, "_boundary", lambda error, step: 1.96 * error)
    assert false_alarms(EVERYTHING, runs=100) > 0.15


@pytest.mark.parametrize("rate", [0.01, 0.01 / 1.5], ids=["the holdout's", "the policy's"])
def test_a_lift_of_half_on_a_rate_of_one_percent_is_found_in_400_000_selections(rate):
    assert share_of_runs(World(gain=1.5, rate=rate), is_positive, runs=200, seed=2) >= 0.8


@pytest.mark.parametrize("name", ["Pareto amounts, no variance", "amounts of either sign"])
def test_the_interval_holds_a_true_lift_in_the_size_of_rewards(name):
    world = WORLDS[name]._replace(gain=1.5, holdout=(0.3, 0.3))
    assert share_of_runs(world, misses(1.5), runs=100, seed=3) <= 0.05


def test_each_share_is_weighted_and_the_totals_are_not():
    found = describe_lift(
        {
            Stratum("policy", 0.5, 0): sums(5_000, (100, 1), price=2),
            Stratum("holdout", 0.5, 0): sums(5_000, (50, 1)),
            Stratum("policy", 0.1, 0): sums(9_000, (1_800, 1), price=2),
            Stratum("holdout", 0.1, 0): sums(1_000, (100, 1)),
        }
    )
    totals = {"selections": 14_000, "reward": 1_900, "revenue": 3_800}
    assert found["policy"] == totals | {"conversions": 0, "value": 0}
    assert [found["lift"], found["revenue_lift"]] == pytest.approx([1, 3])


@pytest.mark.parametrize(
    ("policy", "holdout", "reason"),
    [
        (sums(95_000, (950, 1)), sums(0), "has no selections"),
        (sums(95_000, (950, 1)), sums(5_000), "has no reward"),
        (sums(95_000, (950, 1)), sums(5_000, (5, 1)), "too scarce"),
        (sums(95_000, (950, 1)), sums(5_000, (500, -1)), "below zero"),
        (sums(95_000, (950, 1)), sums(5_000, (500, -1), (510, 1)), "too uneven"),
        (sums(95_000, (9_500, 1)), sums(5_000, (500, 1), (1, 1e4)), "holdout's reward"),
        (sums(95_000, (9_500, 1), (1, 1e5)), sums(5_000, (500, 1)), "policy's reward"),
    ],
)
def test_a_figure_that_may_mislead_is_null(policy, holdout, reason):
    found = describe_lift({POLICY: policy, HOLDOUT: holdout}, signed=True)
    assert [found[name] for name in found if "lift" in name or "interval" in name] == [None] * 8
    assert reason in found["reason"]


def test_without_prices_only_the_revenue_is_null():
    found = describe_lift(
        {POLICY: sums(95_000, (1_900, 1), price=0), HOLDOUT: sums(5_000, (50, 1), price=0)}
    )
    assert (found["lift"], found["revenue_lift"]) == (pytest.approx(1), None)
    assert found["reason"] == "The holdout has no revenue yet."


def orders(selections, clicks, count, value):
    figures = {"conversions": count, "conversions_squares": count, "converted_selections": count}
    figures |= {"value": count * value, "value_squares": count * value**2}
    return sums(selections, (clicks, 1))._replace(**figures)


def test_a_policy_that_chases_clicks_and_loses_money_shows_it():
    found = describe_lift(
        {POLICY: orders(95_000, 9_500, 950, 10), HOLDOUT: orders(5_000, 250, 100, 20)}
    )
    lifts = [found[name] for name in ("lift", "conversion_lift", "value_lift")]
    assert lifts == pytest.approx([1, -0.5, -0.75])
    assert found["conversion_interval"][1] < 0 and found["value_interval"][1] < 0


@pytest.mark.parametrize(
    ("count", "reason"), [(0, None), (950, "The holdout has no conversion yet.")]
)
def test_only_a_placement_that_has_conversions_is_told_of_their_lack(count, reason):
    found = describe_lift(
        {POLICY: orders(95_000, 9_500, count, 0), HOLDOUT: orders(5_000, 250, 0, 0)}
    )
    assert (found["conversion_lift"], found["value_lift"], found["reason"]) == (None, None, reason)


def test_a_policy_that_earns_nothing_or_loses_is_shown():
    holdout = sums(5_000, (500, 1))
    nothing = describe_lift({POLICY: sums(95_000), HOLDOUT: holdout})
    assert nothing["lift"] == nothing["interval"][0] == -1 and nothing["interval"][1] < -0.5
    loss = describe_lift({POLICY: sums(95_000, (9_500, -1)), HOLDOUT: holdout}, signed=True)
    assert loss["interval"][0] < loss["lift"] == pytest.approx(-2)


def test_rewards_that_never_varied_still_leave_doubt():
    even = {Stratum(group, 0.5, 0): sums(50, (50, 1)) for group in ("policy", "holdout")}
    low, high = describe_lift(even)["interval"]
    assert low < -0.1 and high > 0.1


REWARDS = st.lists(st.tuples(st.integers(1, 10**9), st.floats(-1e15, 1e15)), max_size=2)
GROUP = st.builds(
    lambda misses, rewards, price: sums(misses + sum(n for n, _ in rewards), *rewards, price=price),
    *(st.integers(0, 10**9), REWARDS, st.floats(0, 1e85)),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(GROUP, GROUP)
def test_any_sums_give_an_ordered_interval_or_a_reason(policy, holdout):
    found = describe_lift({POLICY: policy, HOLDOUT: holdout}, signed=True)
    for prefix in ("", "revenue_"):
        if interval := found[f"{prefix}interval"]:
            assert (
                -float("inf") < interval[0] <= found[f"{prefix}lift"] <= interval[1] < float("inf")
            )
        else:
            assert found["reason"]
