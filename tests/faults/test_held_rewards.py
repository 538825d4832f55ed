"""An outage must not teach the wrong lesson."""

from itertools import permutations
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness.servers import RedisServer, wait_for
from tests.api.contract import MEASURES, Placement
from tests.caller import Caller
from tests.faults.observing import DEADLINE, metrics, select_degraded, wait_until_writable
from tests.faults.outages import down, full

# Of any of a conversion, a click, a zero, a withdrawal and a void.
ORDERS = [order for size in range(1, 6) for order in permutations(range(5), size)]


@pytest.mark.parametrize(("outage", "policy"), [(down, "thompson"), (full, "adaptive")])
def test_degraded_selections_learn_and_their_clicks_are_stored(outage, policy, redis, home):
    """`a` is clicked one time in five, and `b`, which is untried, never. Nobody retries."""
    home.put(policy=policy)
    home.batch([{"placement": home.name, "ad": "a", "reward": n % 5 == 0} for n in range(500)])
    home.select(ads=["a"])
    rng, shown, clicks = np.random.default_rng(1), {"a": 501, "b": 0}, 100
    with outage(redis):
        for _ in range(100):
            replies = home.select_batch(*[{}] * 10)
            assert all(reply["degraded"] for reply in replies)
            for reply in replies:
                shown[reply["ad"]] += 1
                if reply["ad"] == "a" and rng.random() < 0.2:
                    clicks += 1
                    assert home.try_reward(reply["decision_id"], 1).status_code == 503
    assert shown["b"] < 150
    stored = {"a": (clicks, 400, shown["a"] - clicks - 400), "b": (0, 0, shown["b"])}
    wait_until_writable(home)
    wait_for(lambda: home.counts() == stored, "all that was held")


def test_a_held_zero_is_still_replaced_by_a_held_click(redis, home):
    clicked, withdrawn = home.decide("a"), home.decide("b")
    with down(redis):
        home.try_reward(clicked, 0)
        home.try_reward(clicked, 1)
        home.try_withdraw(withdrawn)
    wait_until_writable(home)
    wait_for(lambda: home.counts() == {"a": (1, 0, 0), "b": (0, 0, 0)}, "all that was held")


def follow_in_every_order(caller, decision_ids):
    """Returns the statuses, and those and the placement that the contract expects."""
    model, found, expected = Placement(), [], []
    for number, decision_id in enumerate(decision_ids):
        decision = model.select(model.ad("a"), None, decision_id)
        conversion = {"conversion": str(number), "value": 2.5}
        bodies = [conversion, {"reward": 1}, {"reward": 0}, {"shown": False}, {"void": True}]
        bodies = [bodies[at] for at in ORDERS[number]]
        found += caller.batch([{"decision_id": decision_id} | body for body in bodies])
        expected += [model.take(decision, body) for body in bodies]
    return found, expected, model


def agrees(caller, model):
    fields = ("successes", "failures", "unanswered", "conversions", "value")
    ad, rows = caller.ads()["a"], caller.report(by="ad")
    report = {(row["ad"],): [row[name] for name in MEASURES] for row in rows}
    counts_agree = all(ad[name] == getattr(model.ad("a"), name) for name in fields)
    return counts_agree and report == model.report(["ad"], None)


def test_conversions_and_voids_are_held_in_every_order(redis, home):
    decisions = [each["decision_id"] for each in home.select_batch(*[{"ads": ["a"]}] * len(ORDERS))]
    before = metrics(home.http)
    with down(redis):
        statuses, _, model = follow_in_every_order(home, decisions)
        # It is refused once Redis is back, and must not hold up the others.
        home.try_convert(decisions[0], "0", value=99)
    assert set(statuses) == {"unavailable"}
    wait_until_writable(home)
    wait_for(lambda: agrees(home, model), "all that was held")
    refused = (metrics(home.http) - before)["adpick_conversions_total", "unavailable"]
    assert refused == model.ad("a").conversions + 1


def test_every_order_while_another_worker_holds_the_selection(deployment, home, elsewhere):
    home.select(ads=["b"])
    with down(deployment.redis):
        replies = home.select_batch(*[{"ads": ["a"]}] * (len(ORDERS) + 1))
        worker = psutil.Process(deployment.service.pid)
        worker.suspend()
    try:
        wait_until_writable(elsewhere)
        # The last stays unanswered, and so shows when the selections have been stored.
        decisions = [reply["decision_id"] for reply in replies[:-1]]
        statuses, expected, model = follow_in_every_order(elsewhere, decisions)
    finally:
        worker.resume()
    assert statuses == expected
    for ad in "ab":
        model.select(model.ad(ad), None, None)
    wait_for(lambda: agrees(elsewhere, model), "the held selections")


def test_no_reward_counts_again_when_redis_steps_past_its_window_and_back(
    redis_is_installed, start_service, connect, tmp_path, monkeypatch
):
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    if not libraries:
        pytest.skip("needs libfaketime")
    offset = tmp_path / "offset"

    def step_to(text):
        offset.with_suffix(".new").write_text(text)
        offset.with_suffix(".new").replace(offset)

    step_to("+0")
    with monkeypatch.context() as environment:
        # Debian's Redis hangs unless libc follows libfaketime.
        environment.setenv("LD_PRELOAD", f"{libraries[0]} libc.so.6")
        environment.setenv("FAKETIME_TIMESTAMP_FILE", str(offset))
        environment.setenv("FAKETIME_NO_CACHE", "1")
        environment.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        redis = RedisServer(tmp_path / "redis")
    with redis, redis.client() as client:
        one, other = (
            Caller(connect(start_service("--redis-url", redis.url, *DEADLINE)), "home")
            for _ in range(2)
        )
        one.put(ads=["a"])
        clicked = one.decide("a")
        one.reward(clicked, 1)
        (block,) = client.keys("*:block:*")
        step_to("+2d")
        wait_for(lambda: not client.exists(block), "the block to expire")
        other.decide("a")
        step_to("+0")
        assert "clock" in other.try_reward(clicked, 1).json()["detail"]
        # This worker may go on with the block that Redis dropped.
        assert one.reward(one.decide("a"), 1) == "recorded"
        assert one.try_reward(clicked, 1).status_code == 410
        assert one.counts() == {"a": (2, 0, 1)}


def test_selections_are_not_stored_once_their_clicks_cannot_be(redis, home):
    home.put(reward_window_seconds=1)
    before = metrics(home.http)

    def dropped():
        return (metrics(home.http) - before)["adpick_dropped_selections_total",]

    with down(redis):
        for reply in select_degraded(home, 5):
            home.try_reward(reply["decision_id"], 1)
        wait_for(lambda: dropped() == 5, "the window to pass")
    wait_until_writable(home)
    totals = home.get()["totals"]
    assert totals["selections"] == totals["successes"]
