"""Weighs the daily reports in Redis, and times the pauses that reading and trimming make."""

import asyncio
import gc
import random
from functools import partial
from typing import cast

import click
import httpx
from redis import Redis

from adpick.clock import date_of
from benchmarks.calls import day_record, download, drop_days
from benchmarks.pauses import beside_a_worker, watch
from harness.servers import RedisServer
from harness.stored_days import plant_day, today

_ZONES, _CAMPAIGNS = 40, 30


def _plant(http: httpx.Client, redis: Redis, name: str, ads: int, days: int) -> list[str]:
    """Every ad has selections, clicks and revenue on every day."""
    rng, ids = random.Random(0), [f"creative-{number:011}" for number in range(ads)]
    for first in range(0, ads, 10_000):
        body = {"ads": ids[first : first + 10_000]}
        http.put(f"/placements/{name}", json=body).raise_for_status()
    for age in range(days):
        plant_day(redis, name, today() - age, {ad: day_record(rng) for ad in ids})
    return ids


def _plant_site(http: httpx.Client, redis: Redis, days: int) -> None:
    """Each ad is in a campaign, and is clicked in every zone on every day."""
    rng, ids = random.Random(0), _plant(http, redis, "site", 300, days)
    body = {
        "zones": [f"zone-{number}" for number in range(_ZONES)],
        "campaigns": [{"id": f"campaign-{number}"} for number in range(_CAMPAIGNS)],
    }
    http.put("/placements/site", json=body).raise_for_status()
    zones = range(1, _ZONES + 1)
    fields = [f"{ad}\t{zone}\t{1 + at % _CAMPAIGNS}" for at, ad in enumerate(ids) for zone in zones]
    for age in range(days):
        plant_day(redis, "site", today() - age, {it: day_record(rng) for it in fields}, split=True)


def _used(redis: Redis) -> int:
    keys = redis.scan_iter("adpick:*:day*", count=1_000)
    return sum(cast(int, redis.memory_usage(key, samples=0)) for key in keys)


async def _measure_site(http: httpx.Client, server: RedisServer) -> None:
    with server.client() as redis:
        await asyncio.to_thread(_plant_site, http, redis, 90)
        used, rows = await asyncio.to_thread(_used, redis), _ZONES * 300 * 90
        click.echo(f"40 zones × 300 ads × 90 days: {used / 1e6:.0f} MB, {used / rows:.0f} B a row")
        read = partial(download, http, "/placements/site/report", format="csv")
        gc.collect()
        click.echo(f"\n{'':44}{'in all':>10}{'event loop':>15}{'Redis':>15}")
        week = {"from": date_of(today() - 6)}
        await watch(redis, "a week by zone", partial(read, by="zone", **week))
        for by in ("date,ad", "zone", "date,campaign", "date,ad,zone,campaign"):
            await watch(redis, f"90 days by {by}", partial(read, by=by))


async def _measure(http: httpx.Client, redis: Redis, name: str, rows: int) -> None:
    read = partial(download, http, f"/placements/{name}/report")
    gc.collect()
    click.echo(f"\n{f'{rows:,} rows':44}{'in all':>10}{'event loop':>15}{'Redis':>15}")
    await watch(redis, "a page of 1,000", partial(read, offset=rows // 2))
    await watch(redis, "the next page", partial(read, offset=rows // 2 + 1_000))
    await watch(redis, "a page of 100,000", partial(read, limit=100_000))
    await watch(redis, "the CSV", partial(read, format="csv"))
    await watch(redis, "dropping every day", partial(drop_days, http, redis, name))


async def _run(http: httpx.Client, server: RedisServer, long_days: int) -> None:
    with server.client() as redis:
        for number in range(40):
            await asyncio.to_thread(_plant, http, redis, f"usual-{number}", 300, 90)
        used = await asyncio.to_thread(_used, redis)
        rows = 40 * 300 * 90
        click.echo(
            f"40 placements × 300 ads × 90 days: {used / 1e6:.0f} MB, {used / rows:.0f} B a row"
        )
        await _measure(http, redis, "usual-0", 300 * 90)
        # Hosted Redis may keep only smaller hashes compact, and none does so with long ids.
        redis.config_set("hash-max-listpack-entries", 128)
        used = await asyncio.to_thread(_used, redis)
        await asyncio.to_thread(_plant, http, redis, "loose", 300, 90)
        used = await asyncio.to_thread(_used, redis) - used
        click.echo(
            f"\nThe same if not compact: {40 * used / 1e6:.0f} MB, {40 * used / rows:.0f} B a row"
        )
        await asyncio.to_thread(_plant, http, redis, "large", 100_000, long_days)
        await _measure(http, redis, "large", 100_000 * long_days)


@click.command(help=__doc__)
@click.option("--days", type=click.IntRange(1, 90), default=20, help="Of 100,000 ads each.")
@click.option("--site", is_flag=True, help="Measure one placement of 40 zones instead.")
def main(days: int, site: bool) -> None:
    beside_a_worker(_measure_site if site else partial(_run, long_days=days))


if __name__ == "__main__":
    main()
