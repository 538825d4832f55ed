"""A store that version 0.1.0 wrote opens whole."""

from contextlib import closing
from functools import partial

import httpx
import pytest
from redis import RedisCluster, ResponseError

from adpick.store import lua
from harness.topologies import Cluster
from tests.caller import Caller
from tests.proxy import Proxy, collide
from tests.upgrade.frozen import (
    FORMAT_1,
    PATIENT,
    assert_as_released,
    assert_decisions_convert_and_are_voided,
    assert_decisions_count_once,
    kill_in_mid_migration,
    restore,
)


def assert_opens_whole(service):
    with httpx.Client(base_url=service.url, timeout=60) as http:
        for name, released in FORMAT_1["placements"].items():
            placement, ids = Caller(http, name), FORMAT_1["decisions"][name]
            assert_as_released(placement, released)
            assert_decisions_count_once(placement, ids)

            assert placement.select(exclude=["a", "b", "joined"])["ad"] == "广/告"
            assert placement.reward(placement.decide("new"), 1) == "recorded"
            assert placement.counts()["new"] == (1, 0, 0)
    assert "ERROR" not in service.log


def test_on_one_redis_with_two_replicas_starting_at_once(redis_server, start_service):
    port = redis_server.port
    with redis_server.client() as redis, Proxy(port) as first, Proxy(port) as second:
        restore(redis, FORMAT_1)
        memory = redis.hget("adpick:{adaptive}", "memory")
        # Neither gets past its first migration until the other has made one too.
        services = collide(
            [partial(start_service, "--redis-url", via.url, *PATIENT) for via in (first, second)],
            [via.intercept(lua.MIGRATE.source[-100:], hang_up=False) for via in (first, second)],
        )
        assert redis.get("adpick:format") == b"3"
        assert memory and memory in redis.hvals("adpick:{adaptive}:memory")
        assert_opens_whole(services[0])
        # Every script of format 1 begins with this call.
        with pytest.raises(ResponseError, match="WRONGTYPE"):
            redis.hmget("adpick:{textbook}", "epoch")


def test_decisions_convert_and_are_voided(redis_server, start_service):
    with redis_server.client() as redis:
        restore(redis, FORMAT_1)
    service = start_service("--redis-url", redis_server.url, *PATIENT)
    with httpx.Client(base_url=service.url, timeout=60) as http:
        for name in ("textbook", "adaptive"):
            placement = Caller(http, name)
            assert_decisions_convert_and_are_voided(placement, FORMAT_1["decisions"][name])
            assert placement.report() == []


def test_on_a_cluster(needs_redis, start_service, tmp_path):
    with Cluster(tmp_path) as cluster:
        with closing(RedisCluster("127.0.0.1", cluster.owner("textbook").port)) as redis:
            restore(redis, FORMAT_1)
        assert_opens_whole(start_service("--redis-url", cluster.url, *PATIENT))


def test_after_a_kill_in_mid_migration(redis_server, start_service):
    with redis_server.client() as redis:
        redis.config_set("appendfsync", "no")
        restore(redis, FORMAT_1, "textbook", copies=120)
        kill_in_mid_migration(redis_server)
        assert {redis.type(key) for key in redis.keys("adpick:{*}")} == {b"hash", b"string"}

        service = start_service("--redis-url", redis_server.url, *PATIENT)
        assert {redis.type(key) for key in redis.keys("adpick:{*}")} == {b"string"}
    assert_opens_whole(service)
    with httpx.Client(base_url=service.url, timeout=60) as http:
        for name in ("copy-0", "copy-99"):
            assert_as_released(Caller(http, name), FORMAT_1["placements"]["textbook"])


def test_a_backup_of_format_1_restored_under_a_running_service(redis_server, start_service):
    service = start_service("--redis-url", redis_server.url, *PATIENT)
    with redis_server.client() as redis:
        redis.flushall()
        restore(redis, FORMAT_1)
    assert_opens_whole(service)


def test_nothing_is_written_once_the_format_is_newer(redis_server, start_service):
    service = start_service("--redis-url", redis_server.url, *PATIENT)
    with redis_server.client() as redis, httpx.Client(base_url=service.url, timeout=60) as http:
        home = Caller(http, "home")
        home.put(ads=["a"])
        decision = home.decide("a")
        redis.set("adpick:{home}", 4)
        before = {each: redis.dump(each) for each in redis.keys("*{home}*")}
        for response in (
            home.try_select(),
            home.try_reward(decision, 1),
            home.try_put(ads=["b"]),
            http.post(f"{home.path}/reset"),
            http.delete(home.path),
        ):
            assert response.status_code == 503
            assert "upgrade adpick" in response.json()["detail"]
        assert {each: redis.dump(each) for each in redis.keys("*{home}*")} == before
