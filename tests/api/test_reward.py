import string
from itertools import permutations

import numpy as np
import pytest

from harness.servers import wait_for


@pytest.mark.parametrize(
    ("value", "counts"),
    [(1, (1, 0, 0)), (True, (1, 0, 0)), (1.0, (1, 0, 0)), (0, (0, 1, 0)), (False, (0, 1, 0))],
)
def test_a_decision_counts_once(home, value, counts):
    decision = home.decide("a")
    assert [home.reward(decision, value) for _ in range(2)] == ["recorded", "duplicate"]
    assert home.counts() == {"a": counts, "b": (0, 0, 0)}


@pytest.mark.parametrize("order", list(permutations([0, 1, None])))
def test_a_click_wins_in_any_order(home, order):
    decision = home.decide("a")
    for value in order * 2:
        home.withdraw(decision) if value is None else home.reward(decision, value)
    assert home.counts()["a"] == (1, 0, 0)


def test_withdrawal_acts_once_and_a_reward_restores_the_selection(home):
    decision, _still_open = home.decide("a"), home.decide("a")
    assert [home.withdraw(decision) for _ in range(2)] == ["recorded", "duplicate"]
    assert home.counts()["a"] == (0, 0, 1)
    assert home.reward(decision, 0) == "recorded"
    assert home.withdraw(decision) == "duplicate"
    assert home.counts()["a"] == (0, 1, 1)


def test_by_ad_each_call_counts_and_answers_a_selection_if_there_is_one(home):
    home.decide("a")
    home.reward_ad("a", 1)
    assert home.counts()["a"] == (1, 0, 0)
    home.reward_ad("a", 1)
    assert home.counts()["a"] == (2, 0, 0)
    assert home.try_reward_ad("unknown", 1).status_code == 404


def test_a_paused_ads_reward_counts(home):
    decision = home.decide("a")
    home.put_ad("a", status="paused")
    home.reward(decision, 1)
    assert home.counts()["a"] == (1, 0, 0)


def test_no_altered_id_counts(home):
    decision = home.decide("a")
    other = {letter: "A" if letter != "A" else "B" for letter in decision}
    altered = [decision[:at] + other[c] + decision[at + 1 :] for at, c in enumerate(decision)]
    altered += [decision[:-1] + c for c in string.ascii_letters + "0123456789" if c != decision[-1]]
    altered += [decision[:-1], decision + "A", decision + "=", f" {decision}", "", "é" * 90]
    assert set(home.batch([{"decision_id": id, "reward": 1} for id in altered])) == {"invalid"}
    assert home.try_reward("nonsense", 1).status_code == 422
    assert home.try_reward(altered[0], 1).status_code == 422
    assert home.counts()["a"] == (0, 0, 1)
    assert home.reward(decision, 1) == "recorded"


def test_expiry_is_fixed_when_the_id_is_issued(home):
    lasting = home.decide("a")
    home.put(reward_window_seconds=1)
    brief, watched = home.decide("a"), home.decide("b")
    home.put(reward_window_seconds=3600)
    wait_for(lambda: home.try_reward(watched, 0).status_code == 410, "the window to pass")
    assert home.try_reward(brief, 1).status_code == 410
    assert home.try_withdraw(brief).status_code == 410
    assert home.reward(lasting, 1) == "recorded"
    assert home.counts()["a"] == (1, 0, 1)


@pytest.mark.parametrize("end", ["delete_ad", "reset", "delete"])
def test_a_click_never_reaches_a_successor_of_the_same_name(home, end):
    decision = home.decide("a")
    home.delete_ad("a") if end == "delete_ad" else getattr(home, end)()
    assert home.try_reward(decision, 1).status_code == 410
    home.put(ads=["a"])
    home.decide("a")
    assert home.try_reward(decision, 1).status_code == 410
    assert home.counts()["a"] == (0, 0, 1)


def test_a_value_that_the_model_forbids_leaves_the_decision_open(home):
    decision = home.decide("a")
    assert home.try_reward(decision, 0.5).status_code == 422
    assert home.try_reward_ad("a", 2).status_code == 422
    assert home.reward(decision, 1) == "recorded"
    assert home.counts()["a"] == (1, 0, 0)


def test_batch_answers_each_item_in_order(home):
    gone = home.decide("gone")
    home.delete_ad("gone")
    decision = home.decide("a")
    items = [
        ({"decision_id": decision, "shown": False}, "recorded"),
        ({"decision_id": decision, "reward": 1}, "recorded"),
        ({"decision_id": decision, "reward": 0}, "duplicate"),
        ({"decision_id": gone, "reward": 1}, "expired"),
        ({"placement": home.name, "ad": "b", "reward": 7}, "invalid"),
        ({"placement": home.name, "ad": "unknown", "reward": 1}, "invalid"),
        ({"placement": "unknown", "ad": "b", "reward": 1}, "invalid"),
        ("not an object", "invalid"),
        ({"placement": home.name, "ad": "b", "reward": 0}, "recorded"),
    ]
    assert home.batch([item for item, _ in items]) == [status for _, status in items]
    assert home.counts() == {"a": (1, 0, 0), "b": (0, 1, 0)}


def test_batch_survives_items_that_are_hardly_json(home):
    good = f'{{"placement": "{home.name}", "ad": "a", "reward": 1}}'
    bad = [good.replace("1}", "NaN}"), good.replace('"a"', '"\\ud800"'), '{"\\ud800": 1}']
    body = f'{{"rewards": [{",".join([*bad, good])}]}}'
    results = home.http.post("/reward/batch", content=body).json()["results"]
    assert [result["status"] for result in results] == ["invalid"] * 3 + ["recorded"]


def test_real_rewards_keep_their_variance_far_from_zero(home):
    home.put(reward_model="gaussian")
    values = 1e12 + np.random.default_rng(1).normal(0, 3, 2000)
    for part in np.split(values, 2):
        home.batch([{"placement": home.name, "ad": "a", "reward": value} for value in part])
    ad = home.ads()["a"]
    assert ad["mean"] == pytest.approx(values.mean(), abs=0.01)
    low, high = ad["interval"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 2000**0.5, rel=0.01)


def test_a_real_reward_replaces_a_zero_once(home):
    home.put(reward_model="gaussian", noise_sd=2)
    decision = home.decide("a")
    statuses = [home.reward(decision, value) for value in (0, -7.5, 3)]
    assert statuses == ["recorded", "recorded", "duplicate"]
    ad = home.ads()["a"]
    assert (ad["successes"], ad["failures"]) == (1, 0)
    assert ad["mean"] == pytest.approx(-7.5 / 1.0001)
    assert ad["interval"][1] - ad["mean"] == pytest.approx(1.959964 * 2 / 1.0001**0.5)
