"""Times the longest pause that each call makes for others, at ten times the usual size."""

import asyncio
import logging
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import click
import httpx
from redis import Redis

from benchmarks import large_site
from benchmarks.calls import Step, call, download, play
from benchmarks.large_site import ATTRIBUTES
from benchmarks.pauses import beside_a_worker, watch
from harness.servers import RedisServer, Service, cpu_seconds, resident_bytes

_PLACEMENTS = 10_000
_ADS = 100_000


def _many_placements(http: httpx.Client, _: Redis) -> Iterator[Step]:
    names = [f"small-{number}" for number in range(_PLACEMENTS)]
    for name in names:
        call(http, "PUT", f"/placements/{name}", {"ads": ["a", "b"]})
    yield (
        "10,000 placements: a selection in each",
        partial(play, http, ({"placement": n} for n in names)),
    )
    yield "  GET /placements", partial(download, http, "/placements")
    yield "  upkeep", partial(time.sleep, 20)


def _many_ads(http: httpx.Client, _: Redis, attributes: int = 0) -> Iterator[Step]:
    path, names = "/placements/large", ATTRIBUTES[:attributes]
    settings = {"policy": "adaptive", "holdout": 0.05, "context": names}

    def put_ads() -> None:
        for first in range(0, _ADS, 12_500):
            ads = [
                {"id": f"ad-{n}", "bid": 0.5, "ends_at": f"2099-01-{n % 28 + 1:02}"}
                for n in range(first, first + 12_500)
            ]
            call(http, "PUT", path, {"ads": ads} | settings)

    rng = random.Random(0)
    requests = (
        {"placement": "large", "ads": [f"ad-{rng.randrange(_ADS)}" for _ in range(20)]}
        | {"context": {name: rng.randrange(10) for name in names}}
        for _ in range(60_000)
    )
    yield f"100,000 ads, {attributes} attributes: PUT", put_ads
    yield "  selections and reviews", partial(play, http, requests)
    yield "  selections among all", partial(play, http, [{"placement": "large"}] * 200, 10)
    for part in ("?limit=100000", "/overview", "/context", "/lift"):
        yield f"  GET {part}", partial(download, http, path + part)
    yield "  a change of settings", partial(call, http, "PUT", path, {"holdout": 0.1})
    yield "  a change of time zone", partial(call, http, "PUT", path, {"timezone": "Asia/Tokyo"})
    page = {"placement": "large", "count": 20}
    yield "  the first page of 20 slots", partial(call, http, "POST", "/select", page)
    yield "  20 slots explained", partial(call, http, "POST", "/select", page | {"explain": True})
    yield "  a reset", partial(call, http, "POST", f"{path}/reset")
    yield "  DELETE", partial(call, http, "DELETE", path)


def _many_values(http: httpx.Client, _: Redis) -> Iterator[Step]:
    path, rng = "/placements/varied", random.Random(0)
    call(http, "PUT", path, {"ads": list(range(300)), "context": ATTRIBUTES})
    requests = (
        {"placement": "varied", "context": {name: rng.randrange(1_000) for name in ATTRIBUTES}}
        for _ in range(60_000)
    )
    yield "12 × 1,000 values: selections and reviews", partial(play, http, requests)
    for part in ("/context", "/overview"):
        yield f"  GET {part}", partial(download, http, path + part)


_PARTS: dict[str, Callable[[httpx.Client, Redis], Iterator[Step]]] = {
    "site": large_site.steps,
    "ads": _many_ads,
    "context": partial(_many_ads, attributes=4),
    "values": _many_values,
    "placements": _many_placements,
}


async def _run(http: httpx.Client, server: RedisServer, names: Iterable[str]) -> None:
    click.echo(f"{'':44}{'in all':>10}{'event loop':>15}{'Redis':>15}")
    with server.client() as redis:
        for name in names:
            steps = _PARTS[name](http, redis)
            while step := await asyncio.to_thread(next, steps, None):
                await watch(redis, *step)
    if "placements" in names:
        # This Redis keeps nothing, so the worker would log each placement's loss.
        logging.disable(logging.ERROR)
        server.kill()
        held = [{"placement": f"small-{number}"} for number in range(_PLACEMENTS)]
        await asyncio.to_thread(play, http, held)
        before = time.thread_time()
        await asyncio.sleep(15)
        share = (time.thread_time() - before) / 15
        click.echo(f"An outage in which all 10,000 hold a selection takes {share:.0%} of a core.")
        server.start()


def _weigh(name: str) -> None:
    """In a process of its own, so that none of the memory is the caller's."""
    with (
        tempfile.TemporaryDirectory(prefix="adpick-scale-") as folder,
        RedisServer(Path(folder), "--appendonly", "no") as server,
        Service(Path(folder), "--redis-url", server.url, "--redis-deadline-ms", "10000") as service,
        httpx.Client(base_url=service.url, timeout=600, trust_env=False) as http,
        server.client() as redis,
        ThreadPoolExecutor(1) as thread,
    ):
        click.echo(f"{'':44}{'CPU':>10}{'at most':>15}{'after':>15}")
        for what, work in _PARTS[name](http, redis):
            before, working, most = cpu_seconds(service.pid), thread.submit(work), 0
            while wait([working], timeout=0.005).not_done:
                most = max(most, resident_bytes(service.pid))
            working.result()
            seconds, after = cpu_seconds(service.pid) - before, resident_bytes(service.pid)
            sizes = "".join(f"{size / 1e6:12.0f} MB" for size in (max(most, after), after))
            click.echo(f"{what:44}{seconds:8.2f} s{sizes}")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--memory", is_flag=True, help="Give the worker's CPU time and memory instead.")
def main(names: tuple[str, ...], memory: bool) -> None:
    chosen = [name for name in _PARTS if name in names or not names]
    if memory:
        for name in chosen:
            _weigh(name)
    else:
        beside_a_worker(partial(_run, names=chosen))


if __name__ == "__main__":
    main()
