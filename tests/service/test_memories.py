"""A model's memory and journal in Redis."""

import asyncio

import numpy as np
import pytest

from adpick.bandit.journal import NO_SLOT
from adpick.choice.decision import Query
from adpick.engine import admin, decision_id
from adpick.store.calls import Leased, Outdated
from adpick.store.journal import EVENT_BYTES
from adpick.store.memories import PAGE_BYTES, StoredMemory, Unread
from adpick.store.writes import VOID, Conversion

NOTHING_READ = Unread()


async def test_only_the_pages_that_changed_travel(lane, redis_server):
    memories, keys = lane.placement.store.memories, lane.placement.keys
    data = np.random.default_rng(1).bytes(8 * PAGE_BYTES + 5)
    empty, _ = await memories.load(keys, StoredMemory())
    first = await memories.save(keys, empty, StoredMemory.of(data), NOTHING_READ)
    assert (await memories.load(keys, StoredMemory()))[0].to_bytes() == data
    with pytest.raises(Outdated):
        await memories.save(keys, empty, StoredMemory.of(b"too late"), NOTHING_READ)

    with redis_server.client() as redis:

        def traffic():
            stats = redis.info("stats")
            return stats["total_net_input_bytes"] + stats["total_net_output_bytes"]

        before, changed = traffic(), b"x" + data[1:]
        second = await memories.save(keys, first, StoredMemory.of(changed), NOTHING_READ)
        assert (await memories.load(keys, first))[0] == second
        await admin.edit(lane, admin.Amendment({"reward_window_seconds": 5}))
        assert lane.placement.mirror.memory_version == second.version
        assert traffic() - before < 3 * PAGE_BYTES
        stored = {name.decode() for name in redis.hkeys("adpick:{home}:memory")}
        assert stored & {*first.names, *second.names} == {*second.names}


async def test_a_lease_keeps_other_readers_out_until_a_save_or_its_end(lane):
    memories, keys = lane.placement.store.memories, lane.placement.keys
    memory, _ = await memories.load(keys, StoredMemory())
    for _ in range(2):
        await memories.read_journal(keys, memory, ("one", 60_000))
    with pytest.raises(Leased):
        await memories.read_journal(keys, memory, ("other", 1))
    memory = await memories.save(keys, memory, StoredMemory.of(b"reviewed"), NOTHING_READ)
    await memories.read_journal(keys, memory, ("other", 1))
    await asyncio.sleep(0.005)
    await memories.read_journal(keys, memory, ("one", 1))


async def test_the_journal_has_each_event_once_at_the_time_of_its_selection(lane):
    memories, keys = lane.placement.store.memories, lane.placement.keys
    answer = await lane.selector.select(Query(context={"device": "phone"}, slots=2))
    first, second = map(decision_id.parse, answer.decision_ids)
    for target, value in [(first, None), (second, 0), (second, 1), (second, 1), ("a", 0)]:
        await lane.rewarder.reward(target, value)

    memory, _ = await memories.load(keys, StoredMemory())
    unread = await memories.read_journal(keys, memory)
    events, new_values, *_ = unread.parse(0)
    assert events[["slot", "selections", "successes", "failures"]].tolist() == [
        *[(0, 1, 0, 0), (1, 1, 0, 0), (0, -1, 0, 0), (1, 0, 0, 1), (1, 0, 1, -1)],
        (NO_SLOT, 1, 0, 1),
    ]
    assert set(events["time_ms"][:5]) == {answer.page.decisions[0].time_ms}
    assert events["number"][5] == lane.placement.mirror.ad("a").number
    assert new_values == [("device", "phone")]

    await lane.rewarder.reward("b", 1)
    saved = await memories.save(keys, memory, memory, unread)
    assert len((await memories.read_journal(keys, saved)).parse(0).events) == 1


async def test_the_model_is_told_of_conversions_refunds_and_voids(lane):
    memories, keys = lane.placement.store.memories, lane.placement.keys
    await admin.edit(lane, admin.Amendment({"zones": ("top", "foot")}))
    answer = await lane.selector.select(Query(context={"device": "phone"}, slots=2, zone="foot"))
    claim = decision_id.parse(answer.decision_ids[1])
    order, free, refund = Conversion("1", 79.9), Conversion("2", 0.0), Conversion("3", -1e15)
    for outcome in (1, order, order, free, VOID, refund):
        await lane.rewarder.reward(claim, outcome)

    memory, _ = await memories.load(keys, StoredMemory())
    events = (await memories.read_journal(keys, memory)).parse(0).events[1:]
    assert events[["selections", "successes", "failures", "conversions"]].tolist() == [
        *[(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 1), (0, 0, 0, 1), (0, -1, 1, 0), (0, 0, 0, 0)]
    ]
    assert events["value"] == pytest.approx([0, 0, 79.9, 0, 0, -1e15])
    for name in ("number", "time_ms", "slot", "zone", "codes"):
        assert events[name].any() and (events[name] == events[name][0]).all()

    catalogue = (await lane.placement.refresh()).catalogue
    rows = np.array([catalogue.row_of[ad] for ad in answer.page.ads])
    assert catalogue.evidence.converted(rows).tolist() == [[0, 0], [2, 79.9 - 1e15]]
    assert (catalogue.evidence.conversions, catalogue.evidence.value) == (2, 79.9 - 1e15)


async def test_reviews_read_each_byte_once_and_redis_copies_none(lane, redis_server):
    memories, keys = lane.placement.store.memories, lane.placement.keys
    memory, _ = await memories.load(keys, StoredMemory())
    rng, written, read = np.random.default_rng(1), b"", b""
    with redis_server.client() as redis:
        redis.config_set("auto-aof-rewrite-percentage", 0)
        # The events that arrive before each review, and between its reading and its saving.
        for before, during in [(3, 0), (0, 2), (450_000, 7), (1, 1), (0, 5), (0, 3), (0, 0)]:
            early, late = (rng.bytes(events * EVENT_BYTES) for events in (before, during))
            redis.append(keys.part(b"journal"), early)
            unread = await memories.read_journal(keys, memory)
            redis.append(keys.part(b"journal"), late)
            written, read = written + early + late, read + unread.events

            logged = redis.info("persistence")["aof_current_size"]
            memory = await memories.save(keys, memory, memory, unread)
            assert redis.info("persistence")["aof_current_size"] - logged < 10_000
        assert read == written
        assert not redis.keys("*journal*")
