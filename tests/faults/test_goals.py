"""Campaigns' goals under load, on two replicas that are killed, as Redis is."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from benchmarks.faults.diary import Diary
from benchmarks.faults.traffic import Traffic, call
from harness.servers import RedisServer, Service, free_port, wait_for

# What each flight adds to the goals.
STEPS = {"clicks": 300, "views": 100}
FLIGHT = timedelta(seconds=2.5)


def test_no_goal_is_passed_and_deliveries_equal_the_callers_log(needs_redis, tmp_path):
    diary, ports = Diary({"site": "UTC"}, lambda: 0, seed=0), [free_port(), free_port()]
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path / "redis"))

        def start(port):
            options = "--redis-url", redis.url, "--port", str(port)
            return stack.enter_context(Service(tmp_path / str(port), *options))

        def accounts():
            return call(url, "GET", "/placements/site/campaigns")["campaigns"]

        def book():
            ends_at = (datetime.now(UTC) + FLIGHT).isoformat()
            goals = [
                {"id": it["id"], "goal": it["delivered"] + STEPS[it["id"]], "ends_at": ends_at}
                for it in accounts()
            ]
            call(url, "PUT", "/placements/site", {"campaigns": goals})

        def is_over():
            assert all(it["delivered"] <= it["goal"] for it in accounts())
            return all(it["state"] == "ended" for it in accounts())

        replicas = [*map(start, ports)]
        url = replicas[0].url
        call(url, "PUT", "/placements/site", diary.terms.body() | {"policy": "thompson"})
        book()
        with Traffic(url, ["site"], other_replicas=[replicas[1].url], visitors=diary) as traffic:
            for victim in (*replicas, redis):
                traffic.wait_for_rewards(200)
                victim.kill()
                victim.start() if victim is redis else start(victim.port)
                wait_for(is_over, "the flight to end")
                book()
            wait_for(is_over, "the last flight to end")
        assert all(0 <= it["goal"] - it["delivered"] < STEPS[it["id"]] / 2 for it in accounts())
        assert diary.compare(url).wrong == {}
