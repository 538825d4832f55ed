"""Limits that would take minutes or millions of requests to reach, lowered in one engine."""

import asyncio
import gc
from contextlib import suppress
from types import SimpleNamespace

import orjson
import pytest

from adpick import limits
from adpick.api.routes import decisions
from adpick.api.routes.decisions import select_batch
from adpick.api.schemas.requests import SelectBatch
from adpick.choice.decision import EVERYONE, Query
from adpick.engine import admin, decision_id
from adpick.engine import engine as engine_module
from adpick.engine import placement as placement_module
from adpick.engine.blocks import BLOCK_SIZE
from adpick.engine.engine import Engine
from adpick.engine.mirror import Mirror
from adpick.engine.placement import Placement
from adpick.errors import Unavailable, Unconfirmed
from adpick.reporting.log_pages import read_page
from adpick.settings import Settings
from adpick.store import counting
from adpick.store.store import Edit
from adpick.store.transport import refusals
from adpick.store.writes import SelectionRun
from harness.servers import PATIENCE_SECONDS


@pytest.fixture
async def engine(redis_server, monkeypatch):
    monkeypatch.setattr(engine_module, "_UPKEEP_SECONDS", 0.02)
    monkeypatch.setattr(engine_module, "_SHUTDOWN_SECONDS", 0)
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        yield engine


@pytest.fixture
async def lane(engine):
    lane = engine.lane("default")
    await admin.edit(lane, admin.Amendment(ads={"a": {}, "b": {}}))
    return lane


async def until(condition):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.01)


async def select(lane, count):
    async def one():
        return await lane.selector.select(EVERYONE)

    return await asyncio.gather(*(one() for _ in range(count)), return_exceptions=True)


async def test_a_long_outage_fills_the_backlog_and_all_of_it_is_written(
    lane, redis_server, monkeypatch
):
    most = 3 * BLOCK_SIZE
    monkeypatch.setattr(limits, "HELD_SELECTIONS", most)
    redis_server.kill()
    assert all(selection.degraded for selection in await select(lane, most))
    with pytest.raises(Unavailable, match="can hold no more"):
        await lane.selector.select(EVERYONE)
    redis_server.start()
    await until(lambda: not lane.held.count)
    assert (await lane.placement.refresh()).totals == (most, 0, 0)
    assert (await lane.selector.select(EVERYONE)).degraded is False


async def test_held_selections_that_the_log_has_no_room_for_are_counted_and_missed(
    engine, lane, redis_server, monkeypatch
):
    monkeypatch.setattr(limits, "HELD_LOG_BYTES", 1)
    await admin.edit(lane, admin.Amendment({"log_megabytes": 1}))
    redis_server.kill()
    for count in (3, 5):
        assert all(selection.degraded for selection in await select(lane, count))
    redis_server.start()
    await until(lambda: not lane.held.count)
    assert (await lane.placement.refresh()).totals == (8, 0, 0)
    page = orjson.loads(await read_page(engine.store.log, lane.placement.keys, None, 100))
    assert (len(page["events"]), page["missed"], engine._backlog.log_bytes) == (3, 5, 0)


async def test_an_idle_placement_is_kept_fresh_for_an_outage(
    engine, lane, redis_server, monkeypatch
):
    monkeypatch.setattr(engine_module, "_REFRESH_SECONDS", 0)
    # Straight to the store, as another replica would.
    await engine.store.edit(lane.placement.keys, Edit(lane.placement.mirror.edition, paused=["a"]))
    await until(lambda: lane.placement.mirror.ad("a").status == "paused")
    redis_server.kill()
    assert {selection.page.ads[0] for selection in await select(lane, 50)} == {"b"}


async def test_serving_leaves_no_cycles_for_the_collector_to_pause_over(lane):
    async def serve(rounds):
        for _ in range(rounds):
            selection = await lane.selector.select(EVERYONE)
            await lane.rewarder.reward(selection.page.ads[0], 1.0)

    # The first calls load the scripts.
    await serve(1)
    gc.collect()
    gc.disable()
    try:
        await serve(200)
        assert gc.collect() < 200
    finally:
        gc.enable()


async def test_a_placement_created_across_a_sweep_is_known_in_an_outage(engine, redis_server):
    lane = engine.lane("new")
    await engine._sweep()
    await admin.edit(lane, admin.Amendment(ads={"a": {}}))
    redis_server.kill()
    assert (await engine.lane("new").selector.select(EVERYONE)).degraded


async def test_counts_age_only_until_redis_goes_away(lane, redis_server, monkeypatch):
    redis_server.kill()
    await lane.selector.select(EVERYONE)
    an_hour_on = SimpleNamespace(monotonic=lambda: lane.placement.mirror.synced_at + 3600)
    monkeypatch.setattr(placement_module, "time", an_hour_on)
    assert (await lane.selector.select(EVERYONE)).degraded
    lane.placement.mirror.synced_at -= 61
    with pytest.raises(Unavailable):
        await lane.selector.select(EVERYONE)


async def test_the_queues_are_bounded(lane, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_DRAWS", 19)
    monkeypatch.setattr(limits, "QUEUED_REWARDS", 10)
    refused = [isinstance(outcome, Unavailable) for outcome in await select(lane, 12)]
    assert refused == [False] * 10 + [True] * 2
    rewards = [lane.rewarder.reward("a", 1) for _ in range(10)]
    with pytest.raises(Unavailable):
        lane.rewarder.reward("a", 1)
    assert await asyncio.gather(*rewards) == ["recorded"] * 10


async def test_a_later_refusal_is_logged_again(lane, redis_server, monkeypatch, caplog):
    with redis_server.client() as client:
        client.config_set("maxmemory", 1)
    for episode_seconds, logged in [(3600, 1), (3600, 1), (-1, 2)]:
        monkeypatch.setattr(refusals, "_EPISODE_SECONDS", episode_seconds)
        with pytest.raises(Unavailable):
            await lane.rewarder.reward("a", 1)
        assert min(caplog.text.count("refuses commands"), 2) == logged


async def test_each_held_run_lapses_with_its_own_window(lane, monkeypatch):
    """If only the first reached Redis, its block is gone before the second's window ends."""
    mirror, sent = lane.placement.mirror, []
    page = (await lane.selector.select(EVERYONE)).page

    async def unanswered(run):
        sent.append(len(run.picks))
        raise Unconfirmed("Redis did not answer")

    async def try_at(now_ms):
        monkeypatch.setattr(mirror, "now_ms", lambda: now_ms)
        with suppress(Unconfirmed):
            await lane.held.store_held()

    monkeypatch.setattr(lane.placement, "exchange", unanswered)
    lasts_ms = 86_400_000 + 864_000
    for now_ms, pages in [(0, [page, page]), (10**7, [page])]:
        lane.held.add(mirror, now_ms, pages, journal=False)
        await try_at(now_ms)
    for now_ms in (lasts_ms - 1, lasts_ms, lasts_ms + 10**7):
        await try_at(now_ms)
    assert sent == [2, 2, 2, 1]
    assert lane.held.count == 0


async def test_held_rewards_are_bounded(lane, redis_server, monkeypatch):
    monkeypatch.setattr(limits, "HELD_REWARDS", 3)
    claims = [decision_id.parse(each.decision_ids[0]) for each in await select(lane, 5)]
    redis_server.kill()
    for claim in [claims[0], *claims]:
        with pytest.raises(Unavailable):
            await lane.rewarder.reward(claim, 1)
    redis_server.start()
    await until(lambda: not lane.busy)
    assert (await lane.placement.refresh()).totals == (5, 3, 0)


async def test_only_idle_placements_are_forgotten_beyond_the_limit(engine, monkeypatch):
    monkeypatch.setattr(limits, "MIRRORED_PLACEMENTS", 1)
    for name in ("idle", "used", "latest"):
        await admin.edit(engine.lane(name), admin.Amendment())
    engine.lanes["idle"].used_at -= 61
    await until(lambda: "idle" not in engine.lanes)
    assert {"used", "latest"} <= engine.lanes.keys()


async def test_a_request_by_labels_queues_only_its_candidates(lane, monkeypatch):
    ads = {str(number): {"labels": {"size": str(number % 50), "all": "x"}} for number in range(100)}
    await admin.edit(lane, admin.Amendment(ads=ads))
    monkeypatch.setattr(limits, "QUEUED_DRAWS", 20)
    query = Query(only={"all": ["x"], "size": ["7"]})
    answers = await asyncio.gather(*(lane.selector.select(query) for _ in range(10)))
    assert {answer.page.ads[0] for answer in answers} <= {"7", "57"}


async def test_a_batch_is_admitted_whole(engine, lane, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_DRAWS", 3)
    reply = await select_batch(engine, SelectBatch(selections=[{}] * 10))
    assert {result["status"] for result in reply["results"]} == {"selected"}


async def test_others_get_turns_while_a_batch_is_read(engine, lane, monkeypatch):
    read, seen = [], set()
    monkeypatch.setattr(decisions, "refuse_unknown_fields", lambda item, _: read.append(item))
    answering = asyncio.create_task(select_batch(engine, SelectBatch(selections=[{}] * 1_000)))
    while not answering.done():
        seen.add(len(read))
        await asyncio.sleep(0)
    assert seen == {0, 200, 400, 600, 800, 1_000}
    assert {result["status"] for result in answering.result()["results"]} == {"selected"}


@pytest.mark.parametrize("page", [2_000, 200], ids=["a usual page", "a fifth of a group"])
async def test_a_selection_does_not_wait_for_a_flood_of_rewards_to_end(lane, monkeypatch, page):
    ads = [str(number) for number in range(2_000)]
    await admin.edit(lane, admin.Amendment(ads={ad: {} for ad in ads}))
    monkeypatch.setattr(counting, "_CHANGES_AT_ONCE", page)
    rewards = [lane.rewarder.reward(ad, 1.0) for ad in ads * 30]
    await rewards[0]
    assert await lane.selector.select(EVERYONE)
    assert not rewards[-1].done()
    assert set(await asyncio.gather(*rewards)) == {"recorded"}
    mirror = await lane.placement.refresh()
    assert (mirror.totals.successes, mirror.pages) == (len(rewards), 1)


async def test_a_long_load_with_no_writes_meanwhile_takes_single_pages(engine, lane, monkeypatch):
    await admin.edit(lane, admin.Amendment(ads={str(number): {} for number in range(100)}))
    monkeypatch.setattr(counting, "_CHANGES_AT_ONCE", 40)
    sizes, apply = [], Mirror.apply

    def watch(mirror, changes):
        sizes.append(len(changes.definitions))
        apply(mirror, changes)

    monkeypatch.setattr(Mirror, "apply", watch)
    await Placement("default", engine.store).refresh()
    assert (max(sizes), sum(sizes)) == (10, 102)


async def test_a_cap_that_filled_across_a_reset_is_not_tried_for_ever(engine, lane):
    ads = {"a": {"max_selections": 1, "bid": 1e6}, "b": {"bid": 1e-6}}
    before = await admin.edit(lane, admin.Amendment(ads=ads))
    cells = {(before.ad("a").number, "a", 0, False, 0, 0, 0): 1}
    late = SelectionRun("held", before.head, 0, 0, 0, 1, 0, before.now_ms() + 60_000, cells, [1])
    await admin.reset(lane.placement)
    # Straight to the store, as another replica would.
    await engine.store.counting.sync(lane.placement.keys, None, 0, late)
    assert (await lane.selector.select(EVERYONE)).page.ads == ["b"]
