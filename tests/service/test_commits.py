"""What a run of selections adds when it comes late, twice, or to be taken back."""

import pytest

from adpick.choice.decision import Decision, Page
from adpick.engine import admin
from adpick.engine.blocks import Blocks
from adpick.engine.engine import Engine
from adpick.settings import Settings
from adpick.store.memories import StoredMemory
from adpick.store.writes import Reward, Ticket

ADS = "abcde"


@pytest.fixture
async def placement(redis_server):
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        lane = engine.lane("home")
        await admin.edit(lane, admin.Amendment({"context": ("device",)}, {ad: {} for ad in ADS}))
        yield lane.placement


def held_run(mirror):
    """A selection of each ad, and their tickets."""
    now_ms = mirror.now_ms()
    day = mirror.catalogue.day(now_ms)
    decisions = [Decision(mirror.ad(ad).number, now_ms, day, 0, (7,), "draw", 0, 0) for ad in ADS]
    pages = [Page([ad], [decision]) for ad, decision in zip(ADS, decisions, strict=True)]
    run = Blocks().begin("held", mirror, now_ms, pages)
    run.add(pages, journal=True)
    return run, [Ticket(each, run.expires_ms, run.block, at) for at, each in enumerate(decisions)]


async def journalled(placement):
    """Each event's ad, selections and successes."""
    memories, ad_of = placement.store.memories, {placement.mirror.ad(ad).number: ad for ad in ADS}
    memory, _ = await memories.load(placement.keys, StoredMemory())
    events = (await memories.read_journal(placement.keys, memory)).parse(0).events
    listed = events[["number", "selections", "successes"]].tolist()
    return [(ad_of[number], *counts) for number, *counts in listed]


@pytest.mark.parametrize("clicked", ["a", "bd", "cde", ADS])
async def test_selections_that_were_clicked_first_are_journalled_once(placement, clicked):
    run, tickets = held_run(placement.mirror)
    clicks = [Reward(tickets[ADS.index(ad)], 1.0) for ad in clicked]
    await placement.store.counting.reward(placement.keys, run.head, run.drawn_ms, run.day, clicks)
    for _ in range(2):
        await placement.exchange(run)
    assert await journalled(placement) == [
        *((ad, 1, 1) for ad in clicked),
        *((ad, 1, 0) for ad in ADS if ad not in clicked),
    ]
    assert placement.mirror.totals == (len(ADS), len(clicked), 0)


async def test_cancelled_selections_are_taken_back_in_the_journal_once(placement):
    run, _ = held_run(placement.mirror)
    await placement.exchange(run)
    run.mode = "cancelled"
    for _ in range(2):
        await placement.exchange(run)
    assert await journalled(placement) == [(ad, sign, 0) for sign in (1, -1) for ad in ADS]
    assert placement.mirror.totals == (0, 0, 0)
