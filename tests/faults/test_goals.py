"""Campaigns' goals under load, on two replicas that are killed, as Redis is."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from benchmarks.faults.diary import Diary
from benchmarks.faults.traffic import Traffic, call
from harness.servers import RedisServer, Service, free_port, wait_for

GOALS = {"clicks": 300, "views": 100}
FLIGHT = timedelta(seconds=8)


def test_no_goal_is_passed_and_deliveries_equal_the_callers_log(needs_redis, tmp_path):
    diary, ports = Diary({"site": "UTC"}, lambda: 0, seed=0), [free_port(), free_port()]
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path / "redis"))

        def start(port):
            options = "--redis-url", redis.url, "--port", str(port)
            return stack.enter_context(Service(tmp_path / str(port), *options))

        def accounts():
            return call(url, "GET", "/placements/site/campaigns")["campaigns"]

        def book(times):
            ends_at = (datetime.now(UTC) + FLIGHT).isoformat()
            goals = [{"id": it, "goal": GOALS[it] * times, "ends_at": ends_at} for it in GOALS]
            call(url, "PUT", "/placements/site", {"campaigns": goals})

        replicas = [*map(start, ports)]
        url = replicas[0].url
        call(url, "PUT", "/placements/site", diary.terms.body() | {"policy": "thompson"})
        book(1)
        with Traffic(url, ["site"], other_replicas=[replicas[1].url], visitors=diary) as traffic:
            # Each kill strikes while the campaigns are being delivered.
            for times, victim in enumerate([*replicas, redis], 2):
                traffic.wait_for_rewards(200)
                assert all(it["delivered"] <= it["goal"] for it in accounts())
                book(times)
                traffic.wait_for_rewards(50)
                victim.kill()
                victim.start() if victim is redis else start(victim.port)
            traffic.wait_for_rewards(200)
            book(5)
            wait_for(lambda: all(it["state"] in ("capped", "ended") for it in accounts()), "goals")
        assert all(0.8 * it["goal"] < it["delivered"] <= it["goal"] for it in accounts())
        assert diary.compare(url).wrong == {}
