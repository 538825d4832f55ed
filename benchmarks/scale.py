"""Times the longest pause that each call makes for others, at ten times the usual size."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import click
import httpx

from benchmarks.pauses import beside_a_worker, watch
from harness.servers import RedisServer

_PLACEMENTS = 10_000
_ADS = 100_000
_ATTRIBUTES = [f"attribute{number}" for number in range(12)]


def _call(http: httpx.Client, method: str, path: str, body: object = None) -> Any:
    return http.request(method, path, json=body).raise_for_status()


def _play(http: httpx.Client, selections: Iterable[dict[str, Any]], per_batch: int = 1_000) -> None:
    """Selects in batches, and clicks one selection in fifty."""
    bodies = list(selections)
    for first in range(0, len(bodies), per_batch):
        batch = {"selections": bodies[first : first + per_batch]}
        results = _call(http, "POST", "/select/batch", batch).json()["results"]
        clicks = [{"decision_id": each["decision_id"], "reward": 1} for each in results[::50]]
        _call(http, "POST", "/reward/batch", {"rewards": clicks})


def _many_placements(http: httpx.Client) -> Iterator[tuple[str, Callable[[], object]]]:
    names = [f"small-{number}" for number in range(_PLACEMENTS)]
    for name in names:
        _call(http, "PUT", f"/placements/{name}", {"ads": ["a", "b"]})
    yield (
        "10,000 placements: a selection in each",
        partial(_play, http, ({"placement": n} for n in names)),
    )
    yield "  GET /placements", partial(_call, http, "GET", "/placements")
    yield "  upkeep", partial(time.sleep, 20)


def _many_ads(http: httpx.Client) -> Iterator[tuple[str, Callable[[], object]]]:
    path = "/placements/large"

    def put_ads() -> None:
        for first in range(0, _ADS, 12_500):
            ads = [
                {"id": f"ad-{n}", "bid": 0.5, "ends_at": f"2099-01-{n % 28 + 1:02}"}
                for n in range(first, first + 12_500)
            ]
            _call(http, "PUT", path, {"ads": ads, "policy": "adaptive", "holdout": 0.05})

    rng = random.Random(0)
    requests = (
        {"placement": "large", "ads": [f"ad-{rng.randrange(_ADS)}" for _ in range(20)]}
        for _ in range(60_000)
    )
    yield "100,000 ads: PUT", put_ads
    yield "  selections and reviews", partial(_play, http, requests)
    yield "  selections among all", partial(_play, http, [{"placement": "large"}] * 200, 10)
    for part in ("?limit=100000", "/overview", "/lift"):
        yield f"  GET {part}", partial(_call, http, "GET", path + part)
    yield "  a change of settings", partial(_call, http, "PUT", path, {"holdout": 0.1})
    yield "  a change of time zone", partial(_call, http, "PUT", path, {"timezone": "Asia/Tokyo"})
    page = {"placement": "large", "count": 20}
    yield "  the first page of 20 slots", partial(_call, http, "POST", "/select", page)
    yield "  20 slots explained", partial(_call, http, "POST", "/select", page | {"explain": True})
    yield "  a reset", partial(_call, http, "POST", f"{path}/reset")


def _many_values(http: httpx.Client) -> Iterator[tuple[str, Callable[[], object]]]:
    path, rng = "/placements/varied", random.Random(0)
    _call(http, "PUT", path, {"ads": list(range(300)), "context": _ATTRIBUTES})
    requests = (
        {"placement": "varied", "context": {name: rng.randrange(1_000) for name in _ATTRIBUTES}}
        for _ in range(60_000)
    )
    yield "12 × 1,000 values: selections and reviews", partial(_play, http, requests)
    for part in ("/context", "/overview"):
        yield f"  GET {part}", partial(_call, http, "GET", path + part)


_PARTS = {"ads": _many_ads, "values": _many_values, "placements": _many_placements}


async def _run(http: httpx.Client, server: RedisServer, names: Iterable[str]) -> None:
    click.echo(f"{'':44}{'in all':>10}{'event loop':>15}{'Redis':>15}")
    with server.client() as redis:
        for name in names:
            steps = _PARTS[name](http)
            while step := await asyncio.to_thread(next, steps, None):
                await watch(redis, *step)
    if "placements" in names:
        server.kill()
        held = [{"placement": f"small-{number}"} for number in range(_PLACEMENTS)]
        await asyncio.to_thread(_play, http, held)
        before = time.thread_time()
        await asyncio.sleep(15)
        share = (time.thread_time() - before) / 15
        click.echo(f"An outage in which all 10,000 hold a selection takes {share:.0%} of a core.")
        server.start()


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(_PARTS)))
def main(names: tuple[str, ...]) -> None:
    beside_a_worker(partial(_run, names=[name for name in _PARTS if name in names or not names]))


if __name__ == "__main__":
    main()
