"""Redis is down, frozen, loading, read-only or full."""

import pytest

from harness.servers import wait_for
from tests.faults.observing import (
    assert_unavailable,
    metrics,
    select_degraded,
    unanswered,
    wait_until_writable,
)
from tests.faults.outages import down, frozen, full, loading, read_only


@pytest.mark.parametrize("outage", [down, frozen, loading, read_only, full])
def test_selections_go_on_and_are_written_once_redis_is_back(outage, redis, home, elsewhere):
    early = home.select()
    before = metrics(home.http)
    with outage(redis):
        held = select_degraded(home, 30)
        assert_unavailable(home.try_reward(early["decision_id"], 1))
        assert home.batch([{"decision_id": held[0]["decision_id"], "reward": 1}]) == ["unavailable"]
        assert home.http.get("/healthz").is_success

    # Through the other replica, so that nothing but the recovery makes the worker write.
    wait_until_writable(elsewhere)
    stored = {"selections": 31, "successes": 2, "failures": 0}
    wait_for(lambda: elsewhere.get()["totals"] == stored, "the held selections and rewards")
    chosen = unanswered([early, *held])
    assert all(sum(counts) == sum(chosen[ad]) for ad, counts in elsewhere.counts().items())
    wait_until_writable(home)
    statuses = [home.reward(each["decision_id"], 1) for each in [early, *held]]
    assert statuses == ["duplicate"] * 2 + ["recorded"] * 29
    assert home.get()["totals"] == {"selections": 31, "successes": 31, "failures": 0}
    assert home.select()["degraded"] is False

    grown = metrics(home.http) - before
    assert grown["adpick_degraded_selections_total",] == 30
    assert grown["adpick_rewards_total", "unavailable"] >= 2
    assert grown["adpick_redis_errors_total",] >= 1


@pytest.mark.parametrize("outage", [down, read_only, full])
def test_each_outage_is_logged_once_however_many_requests_it_meets(outage, deployment, home):
    def holds_nothing():
        log = deployment.service.log
        return log.count("selections are degraded") == log.count("no selections are held")

    wait_for(holds_nothing, "earlier tests' selections")
    start = len(deployment.service.log)
    with outage(deployment.redis):
        select_degraded(home, 40)
    wait_for(holds_nothing, "the held selections")
    warnings = [line for line in deployment.service.log[start:].splitlines() if "WARN" in line]
    assert len(warnings) == 2, warnings
    assert sum("Redis is away" in line or "refuses" in line for line in warnings) == 1


def test_only_the_first_request_waits_for_a_frozen_redis(redis, home):
    with frozen(redis):
        select_degraded(home, 1)
        # Sent to Redis, this would come back as unanswered, and count once Redis thaws.
        assert assert_unavailable(home.try_reward_ad("a", 1)) == "Redis is away"
        assert_unavailable(home.http.get("/readyz"))
    wait_for(lambda: home.http.get("/readyz").is_success, "readiness")
    assert home.get()["totals"] == {"selections": 1, "successes": 0, "failures": 0}


def test_a_degraded_choice_uses_the_last_counts_and_statuses(redis, home, elsewhere):
    home.put(ads=["paused"])
    home.put_ad("paused", status="paused", bid=1e6)
    home.batch([{"placement": home.name, "ad": ad, "reward": ad == "b"} for ad in "ab" * 200])
    home.select()
    with down(redis):
        assert {reply["ad"] for reply in select_degraded(home, 20)} == {"b"}
        assert select_degraded(home, 1, ads=["a", "paused", "new"])[0]["ad"] == "a"
        assert home.try_select(ads=["paused"]).status_code == 204
        assert "knows no eligible" in assert_unavailable(home.try_select(ads=["new"]))
        assert "knows no ads" in assert_unavailable(elsewhere.try_select())


def test_a_reward_may_reach_another_replica_before_its_selection(deployment, home, elsewhere):
    worker = deployment.service.workers()[0]
    with down(deployment.redis):
        ids = [reply["decision_id"] for reply in select_degraded(home, 5, ads=["a"])]
        worker.suspend()
    try:
        wait_until_writable(elsewhere)
        assert elsewhere.reward(ids[0], 1) == elsewhere.reward(ids[1], 0) == "recorded"
        assert elsewhere.withdraw(ids[2]) == "recorded"
        assert elsewhere.counts()["a"] == (1, 1, 0)
    finally:
        worker.resume()
    wait_for(lambda: elsewhere.counts()["a"] != (1, 1, 0), "the held selections")
    assert elsewhere.counts()["a"] == (1, 1, 2)
    wait_until_writable(home)
    assert [home.reward(each, 1) for each in ids] == ["duplicate"] + ["recorded"] * 4
    assert home.counts()["a"] == (5, 0, 0)


def test_a_reward_by_ad_answers_a_selection_that_the_worker_still_holds(redis, home):
    with full(redis):
        select_degraded(home, 1, ads=["a"])
    assert home.reward_ad("a", 1) == "recorded"
    assert home.counts()["a"] == (1, 0, 0)


def test_connections_that_redis_closed_while_idle_are_no_outage(redis, elsewhere):
    elsewhere.select()
    with redis.client() as client:
        client.client_kill_filter(_type="normal", skipme=True)
    elsewhere.http.get("/healthz")
    assert elsewhere.select()["degraded"] is False
