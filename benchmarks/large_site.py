"""One placement at ten times a usual site's size, and every call that it can be given."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import httpx
from redis import Redis

from adpick import limits
from adpick.clock import date_of
from benchmarks.calls import Step, call, day_record, download, drop_days, play
from harness.stored_days import plant_day, today

ATTRIBUTES = [f"attribute{number}" for number in range(limits.ATTRIBUTES)]
_NAME, _PATH = "site", "/placements/site"
_ADS = [f"creative-{number:011}" for number in range(3_000)]
_ZONES = [f"zone-{number}" for number in range(limits.ZONES)]
_CAMPAIGNS = [f"campaign-{number}" for number in range(limits.CAMPAIGNS)]
# How many values each label has.
_LABELS = {f"label{n}": values for n, values in enumerate((4, 6, 10, 30, 50, 100, 300, 600))}
_SPLITS = ("date,ad", "zone", "date,campaign", "ad,zone", "date,ad,zone,campaign")
# The reports have a million rows: every ad is in 84 zones on each of four days.
_DAYS, _ZONES_A_DAY = 4, 84


def steps(http: httpx.Client, redis: Redis) -> Iterator[Step]:
    yield from _edits(http)
    yield from _selections(http)
    for part in ("?limit=3000", "/overview", "/context", "/campaigns", "/history", "/lift"):
        yield f"  GET {part}", partial(download, http, _PATH + part)
    for path in ("/placements", "/metrics"):
        yield f"  GET {path}", partial(download, http, path)
    yield "  the log, in pages of 10,000", partial(_read_log, http)
    _plant_days(redis)
    for by in _SPLITS:
        read = partial(download, http, f"{_PATH}/report", by=by)
        yield f"  by {by}: a page", partial(read, offset=200)
        yield f"  by {by}: CSV", partial(read, format="csv")
    yield "  dropping every day", partial(drop_days, http, redis, _NAME)
    yield "  a reset", partial(call, http, "POST", f"{_PATH}/reset")
    yield "  DELETE", partial(call, http, "DELETE", _PATH)


def _edits(http: httpx.Client) -> Iterator[Step]:
    rng, put = random.Random(0), partial(call, http, "PUT", _PATH)
    goal = {"cpm": 2, "goal": 100_000, "ends_at": date_of(today() + 30).isoformat()}
    terms: list[dict[str, Any]] = [goal, {"cpc": 0.3, "daily_budget": 50}, {"cpc": 0.2}, {"cpm": 1}]
    campaigns = [{"id": name} | terms[at % 4] for at, name in enumerate(_CAMPAIGNS)]
    settings = {"zones": _ZONES, "context": ATTRIBUTES, "holdout": 0.05, "log_megabytes": 100}

    def ads() -> list[dict[str, Any]]:
        return [
            {
                "id": ad,
                "campaign": _CAMPAIGNS[at % len(_CAMPAIGNS)],
                "labels": {key: f"v{rng.randrange(values)}" for key, values in _LABELS.items()},
            }
            for at, ad in enumerate(_ADS)
        ]

    yield "A large site: PUT of 1,000 campaigns", partial(put, settings | {"campaigns": campaigns})
    yield "  PUT of 3,000 ads", partial(put, {"ads": ads()})
    yield "  PUT of all their labels", partial(put, {"ads": ads()})
    repriced = [each | {"cpc": 0.4} if "cpc" in each else each | {"cpm": 3} for each in campaigns]
    yield "  PUT of all the prices", partial(put, {"campaigns": repriced})
    yield "  PUT of one campaign", partial(put, {"campaigns": campaigns[:1]})
    yield "  PUT of one ad", partial(put, {"ads": ads()[:1]})
    yield "  a change of time zone", partial(put, {"timezone": "Etc/GMT-1"})


def _selections(http: httpx.Client) -> Iterator[Step]:
    rng = random.Random(0)

    def requests(number: int, **more: object) -> list[dict[str, Any]]:
        return [
            {
                "placement": _NAME,
                "zone": rng.choice(_ZONES),
                "context": {name: rng.randrange(20) for name in ATTRIBUTES},
                **more,
            }
            for _ in range(number)
        ]

    listing = [each | {"ads": rng.sample(_ADS, 20)} for each in requests(20_000)]
    yield "  batches of 20 candidates, and reviews", partial(play, http, listing, converts=True)
    yield "  single selections among all", partial(play, http, requests(100), 1)
    yield "  a batch among all", partial(play, http, requests(1_000))
    yield "  a batch with `only`", partial(play, http, requests(1_000, only={"label0": ["v1"]}))
    call(http, "PUT", _PATH, {"separate_by": ["label4", "campaign"]})
    yield "  a batch of 3 slots with `separate_by`", partial(play, http, requests(1_000, count=3))
    for count in (1, 20):
        (page,) = requests(1, count=count, explain=True)
        yield f"  a page of {count} explained", partial(call, http, "POST", "/select", page)


def _read_log(http: httpx.Client) -> None:
    path = f"{_PATH}/log?limit={limits.LOG_PAGE_EVENTS}"
    page = call(http, "GET", path).json()
    while page["remaining"]:
        page = call(http, "GET", f"{path}&after={page['next']}").json()


def _plant_days(redis: Redis) -> None:
    rng = random.Random(0)
    records = [day_record(rng) for _ in range(1_000)]
    for day in range(today() - _DAYS, today()):
        plant_day(
            redis, _NAME, day, dict(zip(_ADS, rng.choices(records, k=len(_ADS)), strict=True))
        )
        for zone in rng.sample(range(1, len(_ZONES) + 1), _ZONES_A_DAY):
            rows = (f"{ad}\t{zone}\t{1 + at % len(_CAMPAIGNS)}" for at, ad in enumerate(_ADS))
            plant_day(redis, _NAME, day, {row: rng.choice(records) for row in rows}, split=True)
