"""Compares `/select` by `only` and `without` with the same choice made by listing ads.

Run `python -m benchmarks.labels` on a quiet machine. It needs Redis and wrk.
"""

import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import click
import httpx

from adpick import limits
from benchmarks.speed.wrk import run_wrk
from harness.servers import RedisServer, Service

_KEY = "benchmark"
_ADS_AN_ADVERTISER = 5
_BODIES = 200

Body = dict[str, object]


class _Site:
    def __init__(self, ads: int, sizes: int) -> None:
        self.name, self._random = f"site-{ads}", random.Random(0)
        self._labels = {
            f"ad-{at}": {"size": f"size-{at % sizes}", "by": f"firm-{at // _ADS_AN_ADVERTISER}"}
            for at in range(ads)
        }
        self._ads_of = defaultdict[str, list[str]](list)
        for ad, labels in self._labels.items():
            for value in labels.values():
                self._ads_of[value].append(ad)
        self._sizes, self._firms = (
            [value for value in self._ads_of if value.startswith(it)] for it in ("size", "firm")
        )

    def create(self, http: httpx.Client) -> None:
        ads = [
            {"id": ad, "labels": labels, "prior": {"impressions": 2_000, "clicks": self._clicks()}}
            for ad, labels in self._labels.items()
        ]
        for first in range(0, len(ads), 5_000):
            body = {"ads": ads[first : first + 5_000]}
            http.put(f"/placements/{self.name}", json=body).raise_for_status()

    def requests(self) -> Iterator[tuple[str, Body, Body]]:
        """Each kind of request once: by labels, and by listing."""
        size, firms = self._random.choice(self._sizes), self._random.sample(self._firms, 3)
        of_size, seen = self._ads_of[size], [ad for firm in firms for ad in self._ads_of[firm]]
        only: Body = {"only": {"size": [size]}}
        without: Body = {"without": {"by": firms}}
        yield "`only` an advertiser", {"only": {"by": firms[:1]}}, {"ads": self._ads_of[firms[0]]}
        yield "`only` a size", only, {"ads": of_size}
        yield "both", only | without, {"ads": [ad for ad in of_size if ad not in seen]}
        yield "`without` three advertisers, against `exclude`", without, {"exclude": seen}
        if len(self._labels) <= limits.CANDIDATES:
            rest = [ad for ad in self._labels if ad not in seen]
            yield "`without` three advertisers", without, {"ads": rest}

    def _clicks(self) -> int:
        return round(40 * self._random.lognormvariate(0, 0.5))


def _rate(url: str, site: _Site, bodies: list[Body]) -> float:
    named = ({"placement": site.name, **body} for body in bodies)
    result = run_wrk(f"{url}/select", _KEY, named, seconds=1, connections=64)
    return result.replies / result.seconds


@click.command(help=__doc__)
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Pairs of 1 s runs.")
def main(repeats: int) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="adpick-labels-") as folder,
        RedisServer(Path(folder), "--appendonly", "no") as redis,
        Service(Path(folder), "--redis-url", redis.url, "--redis-deadline-ms", "10000") as service,
        httpx.Client(base_url=service.url, timeout=60, trust_env=False) as http,
    ):
        for site in (_Site(300, sizes=3), _Site(100_000, sizes=20)):
            site.create(http)
            rate = partial(_rate, service.url, site)
            for kind in zip(*(site.requests() for _ in range(_BODIES)), strict=True):
                names, *sides = map(list, zip(*kind, strict=True))
                rate(sides[0] + sides[1])  # warm up
                runs = [[rate(bodies) for bodies in sides] for _ in range(repeats)]
                by_labels, listed = map(median, zip(*runs, strict=True))
                click.echo(
                    f"{site.name:12}{names[0]:48}{by_labels:8,.0f}/s{listed:10,.0f}/s listed"
                )


if __name__ == "__main__":
    main()
