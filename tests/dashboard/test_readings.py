"""Readings in a real store, on a clock that the test moves."""

import asyncio
import time

import numpy as np
import pytest

from adpick.engine import admin
from adpick.engine.engine import Engine
from adpick.reporting.history import History
from adpick.reporting.late_rewards import pooled_rates
from adpick.reporting.recorder import ADS_PER_READING, Recorder
from adpick.reporting.snapshot import Snapshot
from adpick.store import Store
from adpick.store.readings import PERIODS, RESOLUTIONS, RING_SIZE, Reading, Tally

MIDNIGHT = 20_000 * 86_400


class Bench:
    """A placement in fakeredis, whose TIME follows `time.time`."""

    def __init__(self, store):
        self.now = MIDNIGHT
        self.store = store
        self.lane = Engine(store, np.random.default_rng(1)).lane("home")
        self.placement = self.lane.placement
        self.keys = self.placement.keys
        self.recorder = Recorder(self.placement)

    async def reward(self, ad, *values):
        await asyncio.gather(*(self.lane.rewarder.reward(ad, value) for value in values))

    async def put(self, settings, ads):
        await admin.edit(self.lane, admin.Amendment(settings, {ad: {} for ad in ads}))

    async def close_period(self, seconds=5):
        await self.recorder.record()
        self.now += seconds

    async def save(self, version, total, ads):
        epoch = (await self.placement.refresh()).head.epoch
        await self.store.reports.save_reading(self.keys, epoch, version, Reading(total, ads))

    async def history(self, *resolutions):
        ring = await self.store.reports.read_history(self.keys, resolutions or RESOLUTIONS)
        mirror = await self.placement.refresh()
        return History(ring, Snapshot(mirror, self.lane.reviewer.model(mirror))).describe()

    async def last_period(self):
        """Its totals, and its ads by id."""
        found = await self.history(5)
        period = found["periods"][-1]
        return period, dict(zip(found["ads"], period["ads"], strict=True))


@pytest.fixture
async def bench(monkeypatch):
    store = Store(None, 60)
    await store.open()
    made = Bench(store)
    monkeypatch.setattr(time, "time", lambda: made.now)
    await made.put({}, ["a", "b"])
    yield made
    await store.close()


async def test_a_ring_keeps_only_its_latest_periods(bench):
    for _ in range(PERIODS + 12):
        await bench.reward("a", 1, 0)
        await bench.close_period()
    assert len((await bench.store.reports.read_history(bench.keys, [5])).entries) == RING_SIZE
    fine = (await bench.history(5))["periods"]
    assert [period["start"] for period in fine] == list(range(MIDNIGHT + 60, bench.now, 5))
    assert {(period["selections"], period["rate"]) for period in fine} == {(2, 0.5)}

    whole = await bench.history()
    assert whole["resolution"] == 60
    assert [period["selections"] for period in whole["periods"]] == [24] * 11


async def test_traffic_stays_in_its_own_period_across_a_lull(bench):
    await bench.reward("a", 0)
    await bench.close_period(1)
    await bench.reward("a", 0, 0)
    await bench.close_period(99)
    await bench.reward("b", 1)
    found = [(p["start"] - MIDNIGHT, p["selections"]) for p in (await bench.history())["periods"]]
    assert found == [(0, 3), (100, 1)]


async def test_a_slower_replica_cannot_take_the_history_back(bench):
    await bench.save(20, Tally(9, 9, 3), {})
    bench.now += 5
    await bench.save(10, Tally(4, 4, 1), {})
    ring = await bench.store.reports.read_history(bench.keys, [5])
    assert list(ring.readings().values()) == [Reading(Tally(9, 9, 3), {})]


async def test_a_reading_from_before_a_reset_is_dropped(bench):
    epoch = (await bench.placement.refresh()).head.epoch
    await admin.reset(bench.placement)
    await bench.store.reports.save_reading(bench.keys, epoch, 10, Reading(Tally(4, 4, 1), {}))
    assert (await bench.store.reports.read_history(bench.keys, [5])).entries == []


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        pytest.param(Tally(12, 12, 9), (2, 7, 0.75), id="late clicks"),
        pytest.param(Tally(10, 10, 5), (0, 3, None), id="only late clicks"),
        pytest.param(Tally(6, 6, 3), (0, 1, None), id="withdrawals"),
    ],
)
async def test_odd_differences_stay_within_bounds(bench, then, expected):
    mirror = await bench.placement.refresh()
    for step, tally in enumerate([Tally(10, 10, 2), then]):
        await bench.save(mirror.cursor + step, tally, {mirror.ad("a").number: tally})
        bench.now += 5
    period, ads = await bench.last_period()
    assert (period["selections"], period["reward"], period["rate"]) == expected
    assert ads["a"]["share"] == (1 if period["selections"] else 0)


@pytest.mark.parametrize("bystanders", [0, 2 * ADS_PER_READING])
async def test_deleting_a_leader_takes_nothing_from_the_period(bench, bystanders):
    others = [f"other {n}" for n in range(bystanders)]
    await bench.put({}, others)
    for ad in ["a"] * 100 + ["b"] * 5 + others:
        await bench.reward(ad, 0)
    await bench.close_period()
    await admin.delete_ad(bench.placement, "a")
    for ad in ["b", "b", *others]:
        await bench.reward(ad, 1)
    await bench.close_period()
    period, ads = await bench.last_period()
    assert (period["selections"], period["rate"]) == (2 + bystanders, 1)
    assert ads["b"]["share"] == 2 / (2 + bystanders)
    assert "a" not in ads


async def test_a_newcomer_is_followed_before_it_overtakes_the_old_leaders(bench):
    old = [f"old {n}" for n in range(2 * ADS_PER_READING)]
    await bench.put({}, old)
    for ad in old:
        await bench.reward(ad, *[0] * 20)
    for _ in range(3):
        await bench.close_period()
        await bench.reward("b", 1, 0)
    _, ads = await bench.last_period()
    assert ads["b"] == {"selections": 2, "reward": 1, "rate": 0.5, "share": 1}


async def test_the_history_adds_no_key_and_a_delete_leaves_none(redis_server):
    store = Store(redis_server.url, 60)
    await store.open()
    bench = Bench(store)
    await bench.put({}, ["a"])
    with redis_server.client() as redis:
        await bench.reward("a", 1)
        before = set(redis.keys("adpick:{home}*"))
        await bench.recorder.record()
        assert len((await store.reports.read_history(bench.keys, [5])).entries) == 1
        assert set(redis.keys("adpick:{home}*")) == before
        await admin.reset(bench.placement)
        assert set(redis.keys("adpick:{home}*")) == before
        await admin.delete(bench.placement)
        assert redis.keys("adpick:{home}*") == []
    await store.close()


async def test_a_history_begins_with_the_first_selection_after_a_reset(bench):
    await bench.reward("a", 1)
    await bench.close_period()
    await admin.reset(bench.placement)
    await bench.close_period(86_400)
    await bench.reward("a", 1)
    await bench.close_period()
    found = await bench.history()
    assert (found["resolution"], len(found["periods"])) == (5, 1)


async def test_rounding_alone_makes_no_period(bench):
    await bench.put({"reward_model": "gaussian"}, [])
    for step, reward in enumerate([0.3, 0.1 + 0.2]):
        await bench.save(bench.placement.mirror.cursor + step, Tally(2, 2, reward), {})
        bench.now += 5
    assert len((await bench.history())["periods"]) == 1


@pytest.mark.parametrize(
    ("tallies", "rates"),
    [
        pytest.param([(100, 0, 0), (0, 50, 10), (0, 25, 5)], [0.75, None, None], id="no traffic"),
        pytest.param([(9, 9, 1), (3, 0, 0), (2, 20, 4)], [1, 4, 4], id="too many sales"),
        pytest.param([(100, 5, 1), (90, 45, 9)], [0.05, 0.5], id="a true rise"),
        pytest.param([(100, 0, 0), None, (1, 10, 2)], [0, None, None], id="not followed"),
    ],
)
def test_late_rewards_share_a_rate_with_the_selections_before_them(tallies, rates):
    periods = [each and Tally(each[0], *each) for each in tallies]
    assert pooled_rates(periods, real_valued=True) == rates


def test_a_released_reading_makes_no_successes_late():
    released = Reading.parse(b"[[900,900,450.5]]").total
    assert Tally(910, 910, 455.5, 92).less(released) == Tally(10, 10, 5, 0)
