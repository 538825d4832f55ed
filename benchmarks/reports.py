"""Weighs the daily reports in Redis, and times the pauses that reading and trimming make."""

import asyncio
import gc
import random
from functools import partial
from typing import Any, cast

import click
import httpx
from redis import Redis

from benchmarks.pauses import beside_a_worker, watch
from harness.servers import RedisServer, wait_for
from harness.stored_days import plant_day, today


def _plant(http: httpx.Client, redis: Redis, name: str, ads: int, days: int) -> None:
    """Every ad has selections, clicks and revenue on every day, which is the most it can take."""
    rng, ids = random.Random(0), [f"creative-{number:011}" for number in range(ads)]
    for first in range(0, ads, 10_000):
        body = {"ads": ids[first : first + 10_000]}
        http.put(f"/placements/{name}", json=body).raise_for_status()

    def record() -> str:
        clicks = rng.randint(1, 99)
        revenue, rounding = clicks * rng.random(), rng.uniform(-1e-15, 1e-15)
        return f"[{100 * clicks},{clicks},{clicks},{revenue:.17g},{rounding:.17g}]"

    for age in range(days):
        plant_day(redis, name, today() - age, {ad: record() for ad in ids})


def _used(redis: Redis) -> int:
    keys = redis.scan_iter("adpick:*:day*", count=1_000)
    return sum(cast(int, redis.memory_usage(key, samples=0)) for key in keys)


async def _measure(http: httpx.Client, redis: Redis, name: str, rows: int) -> None:
    def read(**params: Any) -> None:
        with http.stream("GET", f"/placements/{name}/report", params=params) as reply:
            for _ in reply.raise_for_status().iter_raw():
                pass

    def trim() -> None:
        http.put(f"/placements/{name}", json={"report_days": 0}).raise_for_status()
        wait_for(lambda: not redis.exists(f"adpick:{{{name}}}:days"), "the days to be dropped")

    gc.collect()
    click.echo(f"\n{f'{rows:,} rows':44}{'in all':>10}{'event loop':>15}{'Redis':>15}")
    await watch(redis, "a page of 1,000", partial(read, offset=rows // 2))
    await watch(redis, "the next page", partial(read, offset=rows // 2 + 1_000))
    await watch(redis, "a page of 100,000", partial(read, limit=100_000))
    await watch(redis, "the CSV", partial(read, format="csv"))
    await watch(redis, "dropping every day", trim)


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
def main(days: int) -> None:
    beside_a_worker(partial(_run, long_days=days))


if __name__ == "__main__":
    main()
