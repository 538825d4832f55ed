"""Caps hold over replicas, slots, batches and faults."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import aiohttp
import pytest

from harness.servers import PATIENCE_SECONDS, free_port, wait_for
from tests.caller import Caller
from tests.faults.observing import DEADLINE, select_degraded, wait_until_writable
from tests.faults.outages import down

CALLERS = 64
CAPS = {f"sold-{n}": 150 * n + 7 for n in range(1, 7)}


def capped_placement(placement):
    """The capped ads bid so much that they are wanted in every slot."""
    sold = [
        {"id": ad, "bid": 1e6, "max_daily_selections" if cap % 4 == 1 else "max_selections": cap}
        for ad, cap in CAPS.items()
    ]
    house = [{"id": f"house-{n}", "bid": 1e-6} for n in range(3)]
    # A zone in which it is about noon, so that no midnight comes during the test.
    hour = int(placement.http.get("/healthz").headers["date"].split()[4][:2])
    placement.put(ads=sold + house, timezone=f"Etc/GMT{hour - 12:+d}")


async def call_until(is_done, urls, name, shown):
    async def caller(session, number):
        rng = random.Random(number)
        while not is_done():
            bodies = [{"placement": name, "count": rng.randint(1, 3)} for _ in range(number % 3)]
            path = "/select/batch" if bodies else "/select"
            body = {"selections": bodies} if bodies else {"placement": name}
            with suppress(aiohttp.ClientError):
                async with session.post(urls[number % 2] + path, json=body) as response:
                    reply = await response.json()
                for result in reply.get("results", [reply]):
                    shown.update(slot.get("ad") for slot in result.get("slots", [result]))
            await asyncio.sleep(0.15 * rng.random())

    async with aiohttp.ClientSession() as session, asyncio.timeout(2 * PATIENCE_SECONDS):
        await asyncio.gather(*(caller(session, number) for number in range(CALLERS)))


async def test_each_cap_is_reached_exactly(deployment, home):
    home.delete_ad("a")
    home.delete_ad("b")
    capped_placement(home)
    shown = Counter()
    urls = [str(http.base_url) for http in (deployment.http, deployment.other_http)]
    await call_until(lambda: shown.total() > 3 * sum(CAPS.values()), urls, home.name, shown)
    assert {ad: shown[ad] for ad in CAPS} == CAPS
    assert {ad: home.ads()[ad]["selections"] for ad in CAPS} == CAPS


async def test_no_cap_is_passed_through_kills(redis_server, start_service, connect):
    options = [("--redis-url", redis_server.url, "--port", str(free_port())) for _ in range(2)]
    services = [start_service(*each, *DEADLINE) for each in options]
    home = Caller(connect(services[0]), "home")
    capped_placement(home)
    shown = Counter()

    def sold():
        return sum(shown[ad] for ad in CAPS)

    def kill_in_turn():
        for turn in range(4):
            wait_for(lambda turn=turn: sold() > 150 * (turn + 1), "selections")
            if turn % 2:
                services[turn // 2].kill()
                services[turn // 2] = start_service(*options[turn // 2], *DEADLINE)
            else:
                redis_server.restart()
        wait_until_writable(home)
        wait_for(lambda: {home.ads()[ad]["state"] for ad in CAPS} == {"capped"}, "the caps")

    killing = asyncio.ensure_future(asyncio.to_thread(kill_in_turn))
    await call_until(killing.done, [service.url for service in services], "home", shown)
    await killing
    ads = home.ads()
    for ad, cap in CAPS.items():
        assert 0.5 * cap < shown[ad] <= ads[ad]["selections"] <= cap


def test_an_ad_with_a_cap_sits_out_an_outage(redis, home):
    home.put_ad("a", max_selections=100, bid=1e6)
    home.put_ad("b", bid=1e-6)
    with down(redis):
        assert {reply["ad"] for reply in select_degraded(home, 5)} == {"b"}


@pytest.mark.parametrize("hang_up", [True, False], ids=["hung up", "silent"])
def test_a_capped_selection_whose_reply_is_lost_is_taken_back(hang_up, deployment, home):
    home.put(ads=[{"id": "a", "max_selections": 2, "bid": 1e6}, {"id": "b", "bid": 1e-6}])
    assert home.select()["ad"] == "a"
    deployment.proxy.intercept(b":block:", hang_up=hang_up)
    assert select_degraded(home, 1)[0]["ad"] == "b"
    wait_until_writable(home)
    assert home.counts() == {"a": (0, 0, 1), "b": (0, 0, 1)}
    assert [home.select()["ad"] for _ in range(2)] == ["a", "b"]
