"""Conversions, refunds and voids."""

import csv
import json

import pytest

from harness.servers import wait_for
from tests.caller import accepted


def converted(home):
    return {name: (ad["conversions"], ad["value"]) for name, ad in home.ads().items()}


def lift_totals(home):
    lift = accepted(home.http.get(f"{home.path}/lift"))
    return {name: lift["policy"][name] + lift["holdout"][name] for name in lift["policy"]}


@pytest.mark.parametrize("policy", ["thompson", "adaptive"])
def test_conversions_are_counted_beside_the_click_and_need_none(home, policy):
    home.put(policy=policy, holdout=0.5, default_bid=2)
    clicked, seen = home.decide("a"), home.decide("b")
    home.reward(clicked, 1)
    assert home.convert(clicked, "order-1", value=79.9) == "recorded"
    assert home.convert(clicked, "order-2", value=20) == "recorded"
    assert home.convert(seen, "signup") == "recorded"
    assert converted(home) == {"a": (2, 99.9), "b": (1, 0)}
    assert home.counts() == {"a": (1, 0, 0), "b": (0, 0, 1)}
    totals = {"selections": 2, "reward": 1, "revenue": 2, "conversions": 3, "value": 99.9}
    assert home.report(by="date")[0].items() >= totals.items()
    assert lift_totals(home) == totals
    assert home.reward(seen, 1) == "recorded"


def test_an_id_counts_once_whichever_decision_it_names(home):
    first, second = home.decide("a"), home.decide("b")
    home.convert(first, "é\x00 '1", value=5)
    assert home.convert(first, "é\x00 '1", value=5.0) == "duplicate"
    assert home.convert(second, "é\x00 '1", value=5) == "duplicate"
    assert home.try_convert(first, "é\x00 '1", value=5.000000000000001).status_code == 409
    again = {"decision_id": second, "conversion": "again"}
    statuses = home.batch([again, again | {"value": -0.0}, again | {"value": 1}])
    assert statuses == ["recorded", "duplicate", "invalid"]
    assert converted(home) == {"a": (1, 5), "b": (1, 0)}


def test_a_refund_lowers_the_value_and_is_no_conversion(home):
    decision = home.decide("a")
    home.convert(decision, "order", value=79.9)
    for refund, value, left in (("first", -70, 9.9), ("rest", -9.9, 0)):
        home.convert(decision, refund, value=value)
        (row,) = home.report()
        assert converted(home)["a"] == (row["conversions"], row["value"]) == (1, left)


def test_the_window_in_force_judges_and_refunds_outlast_it(home):
    home.put(reward_window_seconds=1, conversion_window_seconds=1)
    decision = home.decide("a")
    wait_for(lambda: home.try_reward(decision, 0).status_code == 410, "the window to pass")
    assert home.try_convert(decision, "order", value=30).status_code == 410
    assert home.try_void(decision).status_code == 410
    assert home.convert(decision, "refund", value=-10) == "recorded"
    home.put(conversion_window_seconds=90 * 86_400)
    assert home.convert(decision, "order", value=30) == "recorded"
    assert home.report()[0]["value"] == 20
    assert home.try_put(conversion_window_seconds=90 * 86_400 + 1).status_code == 422


@pytest.mark.parametrize(
    ("end", "again"), [("delete_ad", "duplicate"), ("reset", "duplicate"), ("delete", "recorded")]
)
def test_ids_outlive_all_but_their_placement(home, end, again):
    old = home.decide("a")
    home.convert(old, "order", value=3)
    home.delete_ad("a") if end == "delete_ad" else getattr(home, end)()
    home.put(ads=["a"])
    assert converted(home)["a"] == (0, 0)
    assert home.try_convert(old, "late").status_code == home.try_void(old).status_code == 410
    assert home.convert(home.decide("a"), "order", value=3) == again
    assert home.convert(home.decide("a"), "late") == "recorded"


def test_conversions_follow_the_zone_and_campaign_of_their_selection(home):
    campaigns = [{"id": "spring", "cpc": 1}, {"id": "autumn", "cpc": 1}]
    home.put(zones=["top"], campaigns=campaigns, ads=[{"id": "a", "campaign": "spring"}])
    decision = home.select(ads=["a"], zone="top")["decision_id"]
    home.put_ad("a", campaign="autumn")
    home.withdraw(decision)
    home.convert(decision, "order", value=8.5)
    text = home.http.get(f"{home.path}/report?format=csv&by=zone,campaign").content
    assert list(csv.reader(text.decode("utf-8-sig").splitlines())) == [
        [
            "zone",
            "campaign",
            "selections",
            "successes",
            "reward",
            "revenue",
            "conversions",
            "value",
        ],
        ["top", "spring", "0", "0", "0", "0", "1", "8.5"],
    ]
    assert home.campaigns()["spring"]["spend"] == 0


@pytest.mark.parametrize(
    ("before", "counts"),
    [
        ([], (0, 1, 0)),
        ([1], (0, 1, 0)),
        ([0], (0, 1, 0)),
        ([None], (0, 0, 0)),
        ([None, 1], (0, 1, 0)),
    ],
)
def test_a_void_is_final(home, before, counts):
    home.put(default_bid=0.1, holdout=0.5)
    decision = home.decide("a")
    for value in before:
        home.withdraw(decision) if value is None else home.reward(decision, value)
    assert home.void(decision) == "recorded"
    later = [{"reward": 1}, {"reward": 0}, {"shown": False}, {"void": True}]
    assert set(home.batch([{"decision_id": decision} | each for each in later])) == {"duplicate"}
    assert home.convert(decision, "order") == "recorded"
    assert home.counts()["a"] == counts
    totals = {"selections": sum(counts), "reward": 0, "revenue": 0, "conversions": 1, "value": 0}
    assert lift_totals(home) == totals
    assert home.report()[0].items() >= (totals | {"successes": 0}).items()


def test_a_void_gives_back_a_clicks_spend_but_not_a_selections(home):
    home.put(
        campaigns=[{"id": "clicks", "cpc": 0.1}, {"id": "views", "cpm": 4}],
        ads=[{"id": "a", "campaign": "clicks"}, {"id": "b", "campaign": "views"}],
    )
    decisions = [home.decide(ad) for ad in "aaab"]
    for outcome in ({"reward": 1}, {"void": True}):
        home.batch([{"decision_id": decision} | outcome for decision in decisions])
    spent = {id: (each["delivered"], each["spend"]) for id, each in home.campaigns().items()}
    assert spent == {"clicks": (3, 0), "views": (1, 0.004)}
    assert [row["revenue"] for row in home.report()] == [0, 0.004]


@pytest.mark.parametrize(
    "body",
    [
        {"conversion": ""},
        {"conversion": "x" * 65},
        {"conversion": None},
        {"conversion": 17},
        {"conversion": "order", "value": "79.9"},
        {"conversion": "order", "value": True},
        {"conversion": "order", "value": 1e16},
        {"conversion": "order", "reward": 1},
        {"conversion": "order", "void": True},
        {"value": 3},
        {"void": False},
        {"void": 1},
        {"void": True, "reward": 1},
    ],
)
def test_a_bad_body_counts_nothing(home, body):
    body = {"decision_id": home.decide("a")} | body
    assert home.http.post("/reward", json=body).status_code == 422
    assert home.batch([body]) == ["invalid"]
    assert (home.counts()["a"], converted(home)["a"]) == ((0, 0, 1), (0, 0))


def test_an_id_that_cannot_be_stored_spoils_no_other(home):
    item = {"decision_id": home.decide("a")}
    body = json.dumps({"rewards": [item | {"conversion": it} for it in ("\ud800", "😀" * 64)]})
    results = home.http.post("/reward/batch", content=body).json()["results"]
    assert [result["status"] for result in results] == ["invalid", "recorded"]


def test_a_gaussian_placement_takes_neither(home):
    home.put(reward_model="gaussian")
    decision = home.decide("a")
    for response in (home.try_convert(decision, "order"), home.try_void(decision)):
        assert response.status_code == 422
        assert "bernoulli" in response.text
