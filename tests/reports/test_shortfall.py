"""The series that an alert on a campaign that is behind is built on."""

import asyncio
from datetime import UTC, datetime, timedelta

import httpx

from adpick.engine import admin
from adpick.engine.engine import Engine
from adpick.reporting import keeper
from adpick.reporting.alerts import MOST_SERIES
from adpick.settings import Settings
from harness.servers import wait_for
from tests.faults.observing import metrics


def shortfalls(http, placement):
    found = ((set(key[1:]), value) for key, value in metrics(http).items() if "shortfall" in key[0])
    return {min(labels - {placement}): value for labels, value in found if placement in labels}


def halfway(its_id, delivered):
    now = datetime.now(UTC)
    starts_at, ends_at = ((now + timedelta(days)).isoformat() for days in (-5, 5))
    used = {"total": delivered, "date": "2020-01-01", "on_date": 0}
    return {"id": its_id, "goal": 10_000, "starts_at": starts_at, "ends_at": ends_at, "used": used}


def test_each_replica_names_the_campaigns_that_are_behind(home, server, start_service):
    home.put(campaigns=[halfway("late", 1_000), halfway("fine", 5_000), {"id": "open"}])
    assert wait_for(lambda: shortfalls(home.http, home.name), "the keeper") == {"late": 0.9}
    assert [home.campaigns()["late"][it] for it in ("state", "projected")] == ["behind", 1_000]
    replica = start_service("--redis-url", server.url, "--redis-deadline-ms", "10000")
    with httpx.Client(base_url=replica.url, trust_env=False) as other:
        assert shortfalls(other, home.name) == {"late": 0.9}
        home.put(campaigns=[{"id": "late", "status": "paused"}])
        assert shortfalls(other, home.name) == shortfalls(home.http, home.name) == {}


def test_the_series_are_bounded_and_are_the_worst(home):
    home.put(campaigns=[halfway(f"c{number}", number) for number in range(MOST_SERIES + 20)])
    found = wait_for(lambda: shortfalls(home.http, home.name), "the keeper")
    home.delete()
    assert found.keys() == {f"c{number}" for number in range(MOST_SERIES)}
    assert shortfalls(home.http, home.name) == {}


async def test_a_campaign_that_gets_no_traffic_at_all_is_noticed(server, redis, monkeypatch):
    monkeypatch.setattr(keeper, "_TURN_SECONDS", 0.02)
    monkeypatch.setattr(keeper, "_IDLE_SECONDS", 0.1)
    now = datetime.now(UTC)
    starts_at, ends_at = ((now + timedelta(seconds=it)).isoformat() for it in (1, 20))
    terms = {"goal": 10_000, "starts_at": starts_at, "ends_at": ends_at}
    async with Engine.running(Settings(redis_url=server.url, redis_deadline_ms=10_000)) as engine:
        lane = engine.lane("idle")
        await admin.edit(lane, admin.Amendment(campaigns={"c": terms}))
        engine.tasks.start(keeper.Keeper(engine).run())
        async with asyncio.timeout(20):
            while not redis.zscore("adpick:behind", "idle"):
                await asyncio.sleep(0.05)
        await admin.delete(lane.placement)


async def test_an_edit_that_was_under_way_at_the_last_look_gets_another(redis_server):
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        lane, its_keeper = engine.lane("default"), keeper.Keeper(engine)
        (chores,) = its_keeper._due()
        await chores.do()
        assert its_keeper._due() == []
        await admin.edit(lane, admin.Amendment(campaigns={"c": {}}))
        assert its_keeper._due() == [chores]
