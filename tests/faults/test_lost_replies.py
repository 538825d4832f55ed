"""Redis applies a write, and the worker never hears of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.servers import wait_for
from tests.caller import Caller
from tests.faults.observing import assert_unavailable, wait_until_writable

# Only a command that stores selections, or a reward by decision id, names a block's key.
WRITE = b":block:"

either_way = pytest.mark.parametrize("hang_up", [True, False], ids=["hung up", "silent"])


@pytest.fixture(autouse=True)
def _scripts_are_loaded(home):
    """Or the reply that is lost would be Redis saying that it lacks the script."""
    home.reward(home.decide("b"), 0)


@either_way
def test_a_selection_counts_once(hang_up, deployment, home, elsewhere):
    deployment.proxy.intercept(WRITE, hang_up=hang_up)
    reply = home.select(ads=["a"])
    assert reply["degraded"] is True
    assert elsewhere.counts()["a"] == (0, 0, 1)
    wait_until_writable(home)
    home.decide("a")
    assert home.counts()["a"] == (0, 0, 2)
    assert home.reward(reply["decision_id"], 1) == "recorded"
    assert home.counts()["a"] == (1, 0, 1)


@either_way
def test_a_reward_counts_once(hang_up, deployment, home):
    decision = home.decide("a")
    deployment.proxy.intercept(WRITE, hang_up=hang_up)
    assert_unavailable(home.try_reward(decision, 1))
    wait_until_writable(home)
    assert home.reward(decision, 1) == "duplicate"
    assert home.counts()["a"] == (1, 0, 0)


def test_the_service_never_sends_a_reward_by_ad_twice(deployment, home):
    deployment.proxy.intercept(b'"ad",1.0,"a"', hang_up=True)
    assert_unavailable(home.try_reward_ad("a", 1))
    wait_until_writable(home)
    assert home.counts()["a"] == (1, 0, 0)


def test_a_lost_reply_to_a_script_sent_in_full_counts_once(deployment, home):
    decision = home.decide("a")
    with deployment.redis.client() as client:
        client.script_flush()
    deployment.proxy.intercept(b"Counts a batch of rewards", hang_up=True)
    assert_unavailable(home.try_reward(decision, 1))
    wait_until_writable(home)
    assert home.reward(decision, 1) == "duplicate"
    assert home.counts()["a"] == (1, 0, 0)


def test_script_flush_goes_unnoticed(redis, home):
    placements = [Caller(home.http, f"{home.name}-{number}") for number in range(8)]

    def serve(placement):
        placement.put(ads=["a"])
        for _ in range(10):
            client.script_flush()
            reply = placement.select()
            assert reply["degraded"] is False
            assert placement.reward(reply["decision_id"], 1) == "recorded"
            assert placement.reward_ad("a", 0) == "recorded"
        return placement.counts()

    with redis.client() as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(serve, placements)) == [{"a": (10, 10, 0)}] * 8


def test_an_unconfirmed_selection_is_not_added_again_after_its_window(deployment, home, elsewhere):
    home.put(reward_window_seconds=1)
    home.reset()
    worker = deployment.service.workers()[0]
    interception = deployment.proxy.intercept(WRITE, hang_up=False)
    with ThreadPoolExecutor(1) as pool, deployment.redis.client() as client:
        earlier = set(client.keys(f"*{home.name}*:block:*"))
        selecting = pool.submit(home.decide, "a")
        interception.wait_until_caught()
        worker.suspend()
        try:
            wait_for(lambda: set(client.keys(f"*{home.name}*:block:*")) == earlier, "its expiry")
        finally:
            worker.resume()
        selecting.result()
    wait_until_writable(home)
    home.decide("b")
    assert elsewhere.counts() == {"a": (0, 0, 1), "b": (0, 0, 1)}
