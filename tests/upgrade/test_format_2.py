"""A store that version 0.2.0 wrote opens whole."""

import random
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest
from redis import RedisCluster

from harness.shifted_redis import ShiftedRedis, find_libfaketime
from harness.topologies import Cluster
from tests.caller import Caller, accepted
from tests.upgrade.frozen import (
    FORMAT_2,
    PATIENT,
    assert_as_released,
    assert_decisions_convert_and_are_voided,
    assert_decisions_count_once,
    kill_in_mid_migration,
    restore,
)

RATES = FORMAT_2["memory"]["rates"]
BEST = {device: max(rates, key=rates.get) for device, rates in RATES.items()}
# What changes at midnight.
OF_THE_DAY = ("state", "delivered_today", "probability_best")
# How every script of format 2 begins. On a Cluster, both keys are the guard.
RELEASED_CHECK = """
local placement_format, store_format = unpack(redis.call('MGET', KEYS[1], KEYS[2]))
if (placement_format or '2') ~= '2' or (tonumber(store_format) or 0) > 2 then
  return 'newer_format'
end
"""


@pytest.fixture
def same_day(needs_redis, tmp_path):
    """The frozen store, in a Redis whose clock goes on from the moment of freezing."""
    if not find_libfaketime():
        pytest.skip("needs libfaketime")
    with ShiftedRedis(tmp_path, datetime.fromtimestamp(FORMAT_2["frozen_at"], UTC)) as server:
        with server.client() as redis:
            restore(redis, FORMAT_2)
        yield server


@pytest.fixture
def http(same_day, start_service):
    service = start_service("--redis-url", same_day.url, "--seed", "1", *PATIENT)
    with httpx.Client(base_url=service.url, timeout=60) as client:
        yield client
    assert "ERROR" not in service.log


def assert_opens_whole(http, but=()):
    for name, released in FORMAT_2["placements"].items():
        placement, ids = Caller(http, name), FORMAT_2["decisions"][name]
        assert_as_released(placement, released, but)
        assert_decisions_count_once(placement, ids)
        second_slot = ids["second_slot"]["decision_id"]
        assert [placement.reward(second_slot, 1) for _ in range(2)] == ["recorded", "duplicate"]
        assert placement.reward(placement.decide("a"), 1) == "recorded"


def test_counts_caps_reports_and_decisions(http):
    for name, released in FORMAT_2["placements"].items():
        rows = accepted(http.get(f"/placements/{name}/report"))["rows"]
        for row, then in zip(rows, released["report"]["rows"], strict=True):
            assert row.items() >= then.items()
        lift = accepted(http.get(f"/placements/{name}/lift"))
        for group in ("policy", "holdout"):
            assert lift[group].items() >= released["lift"][group].items()
        assert lift["interval"] == pytest.approx(released["lift"]["interval"])
    assert_opens_whole(http)
    assert Caller(http, "strip").select(ads=["used-up", "daily"]) is None


def test_decisions_convert_and_are_voided(http):
    for name, ids in FORMAT_2["decisions"].items():
        placement = Caller(http, name)
        assert_decisions_convert_and_are_voided(placement, ids)
        assert placement.report(by="date")[0]["value"] == 10


def test_caps_know_what_ads_had_before_the_upgrade(http):
    strip = Caller(http, "strip")
    had = {name: ad["selections"] for name, ad in strip.ads().items()}
    for caps in (None, 10**6):
        strip.put(
            ads=[{"id": ad, "max_selections": caps, "max_daily_selections": caps} for ad in had]
        )
    for name, ad in strip.ads().items():
        assert ad["delivered"] == ad["delivered_today"] == had[name]


def assert_knows_the_audiences(placement):
    device, country = accepted(placement.http.get(f"{placement.path}/context"))["attributes"]
    assert {each["value"]: each["leaders"][0]["ad"] for each in device["values"]} == BEST
    assert device["importance"] > country["importance"]
    assert 0.25 < placement.get()["slot_factors"][1] < 0.75


def test_what_was_learnt_about_context_carries_over(http):
    audiences, rng, best = Caller(http, "audiences"), random.Random(1), 0
    assert_knows_the_audiences(audiences)
    # Enough for a review, and too few to learn it all again.
    for device in [*BEST] * 10:
        pages = audiences.select_batch(*[{"context": {"device": device, "country": "DE"}}] * 20)
        best += sum(page["ad"] == BEST[device] for page in pages)
        for page in pages:
            if rng.random() < RATES[device][page["ad"]]:
                audiences.reward(page["decision_id"], 1)
    assert best > 0.6 * 600
    assert_knows_the_audiences(audiences)


def shuts_out_released_workers(redis, name):
    guard = f"adpick:{{{name}}}"
    return redis.eval(RELEASED_CHECK, 2, guard, guard) == b"newer_format"


def test_on_a_cluster(needs_redis, start_service, tmp_path):
    with (
        Cluster(tmp_path) as cluster,
        closing(RedisCluster("127.0.0.1", cluster.owner("strip").port)) as redis,
    ):
        restore(redis, FORMAT_2)
        service = start_service("--redis-url", cluster.url, *PATIENT)
        assert all(shuts_out_released_workers(redis, name) for name in FORMAT_2["placements"])
        with httpx.Client(base_url=service.url, timeout=60) as http:
            assert_opens_whole(http, but=OF_THE_DAY)


def test_after_a_kill_in_mid_migration(redis_server, start_service):
    names = [f"copy-{n}" for n in range(120)]
    with redis_server.client() as redis:
        redis.config_set("appendfsync", "no")
        restore(redis, FORMAT_2, "strip", copies=len(names))
        kill_in_mid_migration(redis_server)
        assert set(redis.mget(redis.keys("adpick:{*}"))) == {b"2", b"3"}

        service = start_service("--redis-url", redis_server.url, *PATIENT)
        assert redis.get("adpick:format") == b"3"
        assert all(shuts_out_released_workers(redis, name) for name in names)
    with httpx.Client(base_url=service.url, timeout=60) as http:
        assert_opens_whole(http, but=OF_THE_DAY)
        for name in (names[0], names[99]):
            assert_as_released(Caller(http, name), FORMAT_2["placements"]["strip"], OF_THE_DAY)


def test_a_backup_of_format_2_restored_under_a_running_service(redis_server, start_service):
    service = start_service("--redis-url", redis_server.url, *PATIENT)
    with redis_server.client() as redis, httpx.Client(base_url=service.url, timeout=60) as http:
        redis.flushall()
        restore(redis, FORMAT_2)
        assert_opens_whole(http, but=OF_THE_DAY)
        assert shuts_out_released_workers(redis, "strip")
