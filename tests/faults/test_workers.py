"""Several workers: their metrics, their logs, and what they do on SIGTERM."""

from collections import Counter

import httpx

from harness.servers import kill_all, wait_for
from harness.topologies import Security
from tests.caller import Caller
from tests.faults.observing import DEADLINE, metrics, select_degraded, unanswered


def test_sigterm_waits_for_redis_to_take_what_is_held(redis, home, start_service, connect):
    service = start_service("--redis-url", redis.url, *DEADLINE)
    leaving = Caller(connect(service), home.name)
    stored = leaving.select()
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        held = select_degraded(leaving, 20)
        service.process.terminate()

        def has_stopped_serving():
            try:
                return not leaving.http.get("/healthz")
            except httpx.TransportError:
                return True

        wait_for(has_stopped_serving, "the service to stop listening")
        client.config_set("maxmemory", 0)
    assert service.process.wait(60) == 0
    assert home.counts() == unanswered([stored, *held])


def test_sigterm_ends_without_redis_and_says_what_is_lost(redis, home, start_service, connect):
    service = start_service("--redis-url", redis.url, *DEADLINE)
    leaving = Caller(connect(service), home.name)
    leaving.select()
    redis.kill()
    held = select_degraded(leaving, 7, ads=["a"])
    assert service.stop() == 0
    assert "stopping with 7 selections" in service.log
    redis.start()
    wait_for(lambda: home.try_reward(held[0]["decision_id"], 1).is_success, "Redis to be back")
    assert home.get()["totals"] == {"selections": 2, "successes": 1, "failures": 0}


def test_metrics_add_up_over_workers_and_no_secret_is_told(
    needs_redis, start_service, connect, tmp_path
):
    security, keys = Security("hunter2"), {"ADPICK_ADMIN_KEY": "open-sesame"}
    with security.start_redis(tmp_path) as redis:
        environment = keys | {"ADPICK_REDIS_URL": security.url("", [redis.port])}
        service = start_service("--workers", "2", *DEADLINE, env=environment)
        workers = wait_for(lambda: len(found := service.workers()) == 2 and found, "two workers")

        callers = []
        for other in reversed(workers):
            # While one is stopped, the other takes the connection, and keeps it.
            other.suspend()
            http = connect(service, headers={"Authorization": "Bearer open-sesame"})
            callers.append(Caller(http, "secret-placement"))
            callers[-1].put(ads=["secret-ad"])
            other.resume()

        for caller in callers:
            gone = caller.decide("gone")
            caller.delete_ad("gone")
            decision = caller.decide("secret-ad")
            caller.reward(decision, 1)
            caller.batch([{"decision_id": each, "reward": 1} for each in (decision, gone, "bad")])
            caller.try_reward(decision, "one")
            caller.http.post("/select", headers={"Authorization": "Bearer wrong-key"})
            caller.http.get("/secret-path")
        assert metrics(callers[0].http)["adpick_redis_errors_total",] == 0
        redis.kill()
        for caller in callers:
            caller.try_reward(select_degraded(caller, 3)[0]["decision_id"], 1)

    expected = Counter(
        {
            ("adpick_requests_total", "/select", "200"): 10,
            ("adpick_requests_total", "/select", "401"): 2,
            ("adpick_requests_total", "/reward", "503"): 2,
            ("adpick_requests_total", "/placements/{name}", "200"): 2,
            ("adpick_requests_total", "other", "404"): 2,
            ("adpick_request_seconds_count", "/select"): 12,
            ("adpick_request_seconds_bucket", "+Inf", "/select"): 12,
            ("adpick_degraded_selections_total",): 6,
            ("adpick_rewards_total", "recorded"): 2,
            ("adpick_rewards_total", "duplicate"): 2,
            ("adpick_rewards_total", "expired"): 2,
            ("adpick_rewards_total", "invalid"): 4,
            ("adpick_rewards_total", "unavailable"): 2,
        }
    )

    def assert_counted(caller):
        seen = metrics(caller.http)
        assert {name: seen[name] for name in expected} == expected
        assert seen["adpick_redis_errors_total",] >= 2

    # A request is counted just after its answer is sent, so each worker gets one more.
    for caller in callers:
        caller.http.get("/healthz")
    for caller in callers:
        assert_counted(caller)
    kill_all([workers[0]])
    assert_counted(callers[1])

    assert "secret" not in callers[1].http.get("/metrics").text
    assert service.log.count("Redis is away") == 2
    assert not [each for each in ("hunter2", "open-sesame", "wrong-key") if each in service.log]
