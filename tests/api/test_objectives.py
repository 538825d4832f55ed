"""A placement that aims at conversions or at their value."""

from uuid import uuid4

import pytest

from harness.servers import wait_for
from tests.caller import accepted


def sell(home, **outcomes):
    """Shows each ad 200 times, all together. Takes each one's clicks, and its orders' values."""
    results, rewards = home.select_batch(*[{"ads": [ad]} for ad in outcomes] * 200), []
    for ad, (clicks, orders) in outcomes.items():
        ids = [each["decision_id"] for each in results if each["ad"] == ad]
        rewards += [{"decision_id": each, "reward": 1} for each in evenly(ids, clicks)]
        for each, value in zip(evenly(ids, len(orders)), orders, strict=True):
            rewards.append({"decision_id": each, "conversion": uuid4().hex, "value": value})
    assert set(home.batch(rewards)) == {"recorded"}


def evenly(ids, count):
    return [ids[at * len(ids) // count] for at in range(count)]


def estimated(home):
    """The ads' statistics, which a slow review can hold up."""
    wait_for(lambda: home.ads()["a"]["mean"], "a review")
    return home.ads()


def served(home, **body):
    return [each["ad"] for each in home.select_batch(*[body] * 50)]


@pytest.mark.parametrize("policy", ["thompson", "adaptive"])
def test_the_objective_decides_who_wins_with_all_that_was_counted_before(home, policy):
    home.put(policy=policy, ads=[{"id": "a", "bid": 9}, {"id": "b", "bid": 1}, "c"])
    for _ in range(5):
        sell(home, a=(60, [10]), b=(40, [1] * 30), c=(40, [40, 60] * 5))
    for objective, best, mean in (
        ("value", "c", 2.5),
        ("conversions", "b", 0.15),
        ("clicks", "a", 0.3),
    ):
        assert home.put(objective=objective)["policy"] == "adaptive"
        ads = estimated(home)
        assert ads[best]["probability_best"] > 0.95
        assert ads[best]["interval"][0] < mean < ads[best]["interval"][1]
        assert ads["c"]["fill"] == (objective == "clicks")
        leader = home.select(explain=True)["explain"]["leaders"][0]
        assert (leader["ad"], leader["bid"]) == (best, 9 if objective == "clicks" else 1)
        assert mean / 1.5 < leader["draw"] < 3 * mean
        assert served(home).count(best) > 45


def test_prices_set_revenue_and_not_the_ranking(home):
    campaigns = [{"id": "dear", "cpm": 900}]
    home.put(objective="value", campaigns=campaigns, ads=[{"id": "c", "campaign": "dear"}])
    sell(home, a=(60, [50] * 2), b=(60, [50] * 60), c=(60, [50] * 2))
    assert estimated(home)["b"]["probability_best"] > 0.99
    assert set(served(home)) == set(served(home, bids={"a": 500, "b": 0.25})) == {"b"}
    assert "b" not in served(home, bids={"a": 500, "b": 0})
    assert home.try_select(bids={"a": 500}).status_code == 422
    home.reward(home.select(bids={"a": 500, "b": 0.25})["decision_id"], 1)
    assert {row["ad"]: row["revenue"] for row in home.report()}["b"] == 0.25


def test_no_estimate_is_given_before_the_first_order(home):
    home.put(objective="value", context=["device"])
    home.reward(home.select(ads=["a"], context={"device": "tv"})["decision_id"], 1)
    for ad in home.ads().values():
        assert (ad["mean"], ad["interval"]) == (None, None)
        assert ad["probability_best"] == pytest.approx(0.5, abs=0.01)
    overview = accepted(home.http.get(f"{home.path}/overview"))
    assert (overview["axis"], overview["favourite"]) == (None, None)
    (device,) = accepted(home.http.get(f"{home.path}/context"))["attributes"]
    assert device["rough"] and not any(value["leaders"] for value in device["values"])
    home.convert(home.decide("b"), "first", value=20)
    assert estimated(home)["b"]["mean"] > 0


def test_an_objective_needs_the_adaptive_policy(home):
    for other in ({"policy": "thompson"}, {"reward_model": "gaussian"}, {"objective": "profit"}):
        assert home.try_put(**{"objective": "value"} | other).status_code == 422
    home.put(objective="conversions")
    assert "objective" in home.try_put(policy="thompson").text
    assert home.put(objective="clicks", policy="thompson")["objective"] == "clicks"
