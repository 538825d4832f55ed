"""Context, slots, batches, explanations and the holdout, as a caller sees them."""

import base64
import struct

import pytest

from tests.caller import Caller, accepted


def test_context_switches_to_adaptive_and_needs_it(home):
    assert home.try_put(context=["device"], policy="thompson").status_code == 422
    assert home.try_put(context=["device"], reward_model="gaussian").status_code == 422
    for names in (["1st"], ["a b"], [f"a{n}" for n in range(13)]):
        assert home.try_put(context=names).status_code == 422
    assert home.put(context=["device"]).items() >= {"policy": "adaptive"}.items()
    assert home.try_put(policy="thompson").status_code == 422
    assert home.put(policy="thompson", context=[])["context"] == []


def test_context_values_and_attributes(home):
    home.put(context=["device", "age"])
    for value in ("phone", "é" * 128, 7, 7.0, 1 - 10**127, True, None, ""):
        assert home.select(context={"device": value})
    assert "ranges" in home.try_select(context={"age": 0.5}).text
    too_long = {"age": "x" * 129}, {"age": -(10**127)}
    for context in ({"age": [1]}, *too_long, {"devcie": "phone"}, {"devcie": None}):
        assert home.try_select(ads=["new"], context=context).status_code == 422
    assert "new" not in home.ads()
    home.put(context=["age"])
    assert home.select(context={"device": "phone", "age": 7})


def test_a_number_and_its_text_are_one_value(home):
    home.put(context=["age"])
    for _ in range(4):
        home.select_batch(*[{"context": {"age": age}} for age in (7, "7")] * 150)
    (age,) = accepted(home.http.get(f"{home.path}/context"))["attributes"]
    assert age["name"] == "age"
    assert [value["value"] for value in age["values"] if value["value"]] == ["7"]


def test_the_longest_decision_id_fits_and_shows_nothing(home):
    placement = Caller(home.http, home.name.ljust(64, "x"))
    names = [f"attribute{n}" for n in range(12)]
    placement.put(ads=[{"id": "secret", "bid": 0.4}], context=names, holdout=0.5)
    decision = placement.select(context=dict.fromkeys(names, "secret"))["decision_id"]
    raw = base64.urlsafe_b64decode(decision + "==")
    assert len(decision) <= 200
    assert b"secret" not in raw and struct.pack(">d", 0.4) not in raw
    assert placement.reward(decision, 1) == "recorded"


def test_each_slot_is_a_selection_of_its_own(home):
    home.put(ads=["c", "d"])
    reply = home.select(count=3)
    assert reply.items() >= reply["slots"][0].items()
    assert len({slot["ad"] for slot in reply["slots"]}) == 3
    assert home.reward(reply["slots"][2]["decision_id"], 1) == "recorded"
    assert home.counts()[reply["slots"][2]["ad"]] == (1, 0, 0)
    assert home.get()["totals"]["selections"] == len(home.get()["slot_factors"]) == 3
    assert len(home.select(count=20, exclude=["a"])["slots"]) == 3
    assert "slots" not in home.select()
    assert {home.try_select(count=count).status_code for count in (0, 21, None)} == {422}


def test_slots_need_clicks(home):
    home.put(reward_model="gaussian")
    assert home.try_select(count=2, ads=["a", "new"]).status_code == 422
    assert home.select(count=1)
    assert home.get()["total"] == 2


def test_a_batch_has_a_result_for_each_selection_in_order(home):
    results = home.select_batch(
        {"ads": ["new"]},
        {"ads": []},
        {"count": 0},
        {"placement": f"{home.name}-x"},
        {"ads": ["a"], "bids": {}},
        {"count": 2, "ads": ["a", "b"]},
    )
    assert [each["status"] for each in results] == [
        "selected",
        "none",
        *["invalid"] * 3,
        "selected",
    ]
    assert all(each["detail"] for each in results[2:5])
    assert home.reward(results[0]["decision_id"], 1) == "recorded"
    assert home.counts() == {"a": (0, 0, 1), "b": (0, 0, 1), "new": (1, 0, 0)}
    assert home.http.post("/select/batch", json={"selections": [{}] * 1001}).status_code == 422


def test_a_batch_may_fill_more_slots_than_a_block_holds(home):
    home.put(ads=list(range(18)))
    results = home.select_batch(*[{"count": 20}] * 250)
    ids = [slot["decision_id"] for result in results for slot in result["slots"]]
    assert len(set(ids)) == home.get()["totals"]["selections"] == 5_000
    assert set(home.batch([{"decision_id": id, "reward": 1} for id in ids[::50]])) == {"recorded"}


def test_explain(home):
    home.put_ad("a", prior={"impressions": 1e6, "clicks": 1e5}, bid=2)
    home.put_ad("b", prior={"impressions": 1e6, "clicks": 1e3}, bid=3)
    why = home.select(explain=True)["explain"]
    assert (why["reason"], why["rough"]) == ("draw", False)
    assert why["probability"] == pytest.approx(1, abs=0.03)
    assert [(leader["ad"], leader["bid"]) for leader in why["leaders"]] == [("a", 2), ("b", 3)]
    assert why["leaders"][0]["draw"] == pytest.approx(0.1, rel=0.05)
    reply = home.select(explain=True, count=2)
    assert reply["explain"] == reply["slots"][0]["explain"]
    assert reply["slots"][1]["explain"]["probability"] > 0


def test_replies_say_whether_they_are_in_the_holdout(home):
    assert "holdout" not in home.select()
    home.put(holdout=0.5)
    assert {each["holdout"] for each in home.select_batch(*[{}] * 60)} == {True, False}
    assert home.try_put(holdout=0.51).status_code == 422
