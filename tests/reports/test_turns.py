"""Large split reports that are read at the same time."""

import asyncio
import gc
import socket
import tracemalloc
from contextlib import ExitStack, contextmanager

import pytest

from adpick.reporting.daily import Daily
from adpick.reporting.days import between
from adpick.reporting.splits import FEW_ROWS
from adpick.store import reports
from adpick.store.calls import PAGE
from adpick.store.keys import PlacementKeys
from harness.servers import PATIENCE_SECONDS, wait_for
from harness.stored_days import plant_day, today
from tests.faults.observing import metrics

ROWS = FEW_ROWS + PAGE


@pytest.fixture
def site(home, redis, zone):
    """Today is large, and yesterday is small."""
    home.put(zones=["top"])
    for age, count in (0, ROWS), (1, 3):
        ads = [f"creative-{number:011}" for number in range(count)]
        plant_day(redis, home.name, today(zone) - age, dict.fromkeys(ads, "[1]"))
        rows = {f"{ad}\t1\t0": "[1]" for ad in ads}
        plant_day(redis, home.name, today(zone) - age, rows, split=True)
    return home


async def begin(daily, place, days=None):
    """Takes the first rows of a report, and returns them with the rest unread."""
    pages = daily.rows(await daily.report(place, days or between(None, None), ["ad", "zone"]))
    return await anext(pages), pages


def scans(redis):
    return redis.info("commandstats").get("cmdstat_hscan", {"calls": 0})["calls"]


async def half_read(daily, place, redis):
    before, reading = scans(redis), asyncio.create_task(begin(daily, place))
    while scans(redis) < before + ROWS / PAGE / 2:
        await asyncio.sleep(0)
    return reading


@contextmanager
def tracing():
    """Without the collector, whose full runs are rare in a worker."""
    gc.disable()
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()
        gc.enable()


async def test_readers_that_come_together_and_stall_take_about_the_memory_of_one(site, store):
    async def peak_of(readers):
        daily, place = Daily(store.reports), PlacementKeys(site.name)
        with tracing():
            async with asyncio.timeout(PATIENCE_SECONDS):
                stalled = await asyncio.gather(*(begin(daily, place) for _ in range(readers)))
            _, peak = tracemalloc.get_traced_memory()
        for first, rest in stalled:
            assert len(first) + sum([len(rows) async for rows in rest]) == ROWS
        return peak

    assert await peak_of(3) < 1.5 * await peak_of(1)


async def test_a_cancelled_reading_frees_its_rows_though_its_error_is_kept(site, store, redis):
    with tracing():
        reading = await half_read(Daily(store.reports), PlacementKeys(site.name), redis)
        reading.cancel()
        with pytest.raises(asyncio.CancelledError) as kept:
            await reading
        await asyncio.sleep(0.01)
        left, peak = tracemalloc.get_traced_memory()
    assert kept.tb and left < peak / 3


async def test_a_small_report_does_not_wait_for_a_large_one(site, store, redis, zone):
    daily, place = Daily(store.reports), PlacementKeys(site.name)
    large = await half_read(daily, place, redis)
    rows, _ = await begin(daily, place, range(today(zone)))
    assert (len(rows), large.done()) == (3, False)
    await large


@pytest.mark.parametrize("form", ["json", "csv"])
def test_callers_that_have_left_lose_their_turns(site, redis, form):
    url, before = site.http.base_url, scans(redis)
    path = f"{site.path}/report?by=ad,zone&format={form}"
    with ExitStack() as connections:
        for _ in range(20):
            connection = connections.enter_context(socket.create_connection((url.host, url.port)))
            connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {url.host}\r\n\r\n".encode())
        wait_for(lambda: scans(redis) > before + 2, "the first to be read")
    left_at = scans(redis)
    assert len(site.report(by="zone,ad")) == 1_000
    assert scans(redis) - left_at < 3 * ROWS / PAGE
    assert not metrics(site.http)["adpick_requests_total", "/placements/{name}/report", "500"]


async def test_a_row_that_hscan_repeats_comes_once():
    fields = [b"%d" % number for number in range(100_000)]
    pages = {b"0": (b"1", fields[:60_000]), b"1": (b"2", []), b"2": (b"0", fields[50_000:])}

    async def hscan(cursor):
        following, page = pages[cursor]
        return following, [part for field in page for part in (field, b"[1]")]

    assert [field async for page in reports._scan(hscan) for field in page] == fields
