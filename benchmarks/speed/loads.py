"""The requests that each measurement uses. All of it is seeded."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from benchmarks.speed.placements import SIZES, Placement

# How many values each has.
_ATTRIBUTES = {"device": 3, "country": 12, "section": 4, "daypart": 6}


Bodies = Callable[[Sequence[Placement]], list[dict[str, object]]]


def select_among_all(placements: Sequence[Placement]) -> list[dict[str, object]]:
    # Shuffled, so that requests for one placement meet as often as they would by chance.
    chosen = random.Random(0).choices(placements, k=20 * len(placements))
    return [{"placement": placement.name} for placement in chosen]


def _select_with_bids(placements: Sequence[Placement]) -> list[dict[str, object]]:
    (placement,) = placements
    rng = random.Random(0)
    orders = [rng.sample(placement.ads, placement.size) for _ in range(500)]
    return [
        {
            "placement": placement.name,
            "ads": ads,
            "bids": {ad: round(rng.uniform(0.1, 2), 2) for ad in ads},
        }
        for ads in orders
    ]


def _select_among_twenty(placements: Sequence[Placement]) -> list[dict[str, object]]:
    (placement,) = placements
    rng, pool = random.Random(0), list(placement.history)
    return [{"placement": placement.name, "ads": rng.sample(pool, 20)} for _ in range(5000)]


def _reward_each_ad(placements: Sequence[Placement]) -> list[dict[str, object]]:
    (placement,) = placements
    return [{"placement": placement.name, "ad": ad, "reward": 1} for ad in placement.ads]


def _mix(
    placements: Sequence[Placement], by_size: bool = False, **more: object
) -> list[dict[str, object]]:
    """Fifty candidates a request, named or found by a label, and a click after every fiftieth."""
    rng = random.Random(0)
    bodies: list[dict[str, object]] = []
    for number in range(10_000):
        placement = rng.choice(placements)
        body = {"placement": placement.name, **more}
        if by_size:
            body["only"] = {"size": [f"size-{rng.randrange(SIZES)}"]}
        else:
            body["ads"] = rng.sample(placement.ads, 50)
        if placement.zones:
            body["zone"] = rng.choice(placement.zones)
        if placement.context:
            body["context"] = {
                name: f"{name}-{rng.choices(range(size), [1 / k for k in range(1, size + 1)])[0]}"
                for name, size in _ATTRIBUTES.items()
            }
        bodies.append(body)
        if number % 50 == 0:
            # load.lua rewards a recent decision instead, where the server gives decision ids.
            bodies.append(
                {"reward": 1, "placement": placement.name, "ad": rng.choice(placement.ads)}
            )
    return bodies


def _excluding_three(placements: Sequence[Placement]) -> list[dict[str, object]]:
    (placement,) = placements
    rng = random.Random(0)
    return [
        {"placement": placement.name, "exclude": rng.sample(placement.ads, 3)} for _ in range(5000)
    ]


def _batches(placements: Sequence[Placement]) -> list[dict[str, object]]:
    return [{"selections": [{"placement": placements[0].name}] * 1_000}]


def _each_with_a_new_ad(placements: Sequence[Placement]) -> list[dict[str, object]]:
    (placement,) = placements
    return [
        {"placement": placement.name, "ads": [*placement.ads, f"new-{number}"]}
        for number in range(90_000)
    ]


def _all_named(placements: Sequence[Placement]) -> list[dict[str, object]]:
    return [{"placement": placement.name, "ads": placement.ads} for placement in placements]


class Setup(NamedTuple):
    """How the servers run."""

    # Whether Redis has `appendfsync always` instead of no persistence.
    fsync: bool = False
    # Added to each round trip to Redis.
    delay_ms: int = 0
    workers: int = 1


_ALONE = Setup()


@dataclass(frozen=True)
class Load:
    name: str
    placements: tuple[Placement, ...]
    path: Literal["/select", "/select/batch", "/reward"] = "/select"
    # None rewards decision ids, which are selected afresh before each run, or converts them.
    bodies: Bodies | None = select_among_all
    converts: bool = False
    connections: int = 64
    setup: Setup = _ALONE
    selections_per_request: int = 1
    # Whether a run adds ads, so that the next needs the placement made again.
    adds_ads: bool = False
    # Multiplies the length of a run.
    stretch: int = 1
    # Runs start from a reset, unless the placements are first to make this many selections.
    settled_after: int = 0
    # A slow review follows a rest, and would fall in another load's run. So each run ends in a
    # reset, and the next settles anew.
    has_slow_reviews: bool = False


def with_fsync(load: Load) -> Load:
    return replace(load, name=f"{load.name}-fsync", setup=Setup(fsync=True))


def _publisher(name: str, **settings: Any) -> tuple[Placement, ...]:
    return tuple(Placement(f"{name}-{number}", 300, **settings) for number in range(40))


def _site(name: str, **settings: Any) -> tuple[Placement, ...]:
    zones = tuple(f"zone-{number}" for number in range(40))
    return (Placement(name, 300, context=(*_ATTRIBUTES,), zones=zones, **settings),)


_TEN = (Placement("ten", 10),)
_FIVE_HUNDRED = (Placement("five-hundred", 500),)

SELECT_10 = Load("select-10", _TEN)
SELECT_500 = Load("select-500", _FIVE_HUNDRED)
SELECT_5000 = Load("select-5000", (Placement("five-thousand", 5000),))
# The requests in flight at the end go uncounted, and 64 are over a second of plain's work here.
SELECT_5000_LONG = replace(SELECT_5000, stretch=8)
BIDS_500 = Load("bids-500", _FIVE_HUNDRED, bodies=_select_with_bids)
AMONG_20 = Load("among-20", (Placement("twenty", 20),), bodies=_select_among_twenty)
AMONG_100000 = Load(
    "among-100000", (Placement("catalogue", 100_000, stride=50),), bodies=_select_among_twenty
)
# From a reset, a run would consist of each placement's first two requests.
SPREAD = Load(
    "spread",
    tuple(Placement(f"spread-{number}", 10) for number in range(1000)),
    settled_after=5_000,
)
REWARD_BY_AD = Load("reward-ad", _TEN, "/reward", _reward_each_ad)
REWARD_BY_ID = Load("reward-id", _TEN, "/reward", None)
CONVERSIONS = replace(REWARD_BY_ID, name="conversions", converts=True)
ONE_CONNECTION = Load("one-connection", _TEN, connections=1)

# A run is long enough to have its share of the reviews.
SITE_MIX = Load(
    "site-mix", _site("site"), bodies=_mix, stretch=6, settled_after=80_000, has_slow_reviews=True
)
SITE_CAMPAIGNS = replace(
    SITE_MIX,
    name="site-campaigns",
    placements=_site("sold", has_labels=True, campaigns=30, settings=(("log_megabytes", 256),)),
    bodies=partial(_mix, by_size=True),
)
SITE_SEPARATED = replace(
    SITE_MIX,
    name="site-separated",
    placements=_site("apart", has_labels=True, settings=(("separate_by", ("advertiser",)),)),
    bodies=partial(_mix, count=3),
)
SITE_TWO_WORKERS = replace(SITE_MIX, name="site-two-workers", setup=Setup(workers=2))

REAL_MIX = Load("real-mix", _publisher("page"), bodies=_mix)
EXPLAINED = replace(REAL_MIX, name="explain", bodies=partial(_mix, explain=True))
# A new placement is reviewed three times in its first 500 selections, and then about every 1,500.
IN_CONTEXT = Load(
    "context",
    _publisher("context", context=(*_ATTRIBUTES,)),
    bodies=_mix,
    stretch=6,
    settled_after=80_000,
)
NEW_IN_CONTEXT = replace(
    IN_CONTEXT,
    name="new-context",
    placements=_publisher("new-context", context=(*_ATTRIBUTES,)),
    settled_after=0,
)
THREE_SLOTS = Load(
    "three-slots", _publisher("strip"), bodies=partial(_mix, count=3), settled_after=80_000
)
WITH_TERMS = Load(
    "terms", _publisher("terms", capped_every=5, settings=(("holdout", 0.05),)), bodies=_mix
)
TWO_WORKERS = replace(REAL_MIX, name="two-workers", setup=Setup(workers=2))
AWAY_1_MS = replace(REAL_MIX, name="away-1-ms", setup=Setup(delay_ms=1))
AWAY_20_MS = replace(REAL_MIX, name="away-20-ms", setup=Setup(delay_ms=20))
EXCLUDE_3 = replace(SELECT_5000, name="exclude-3", bodies=_excluding_three)
BATCH = Load("batch", _TEN, "/select/batch", _batches, connections=4, selections_per_request=1_000)
KNOWN_ADS = Load("known-ads", _TEN, bodies=_all_named, setup=Setup(delay_ms=5))
NEW_ADS = Load(
    "new-ads",
    (Placement("growing", 10),),
    bodies=_each_with_a_new_ad,
    setup=KNOWN_ADS.setup,
    adds_ads=True,
)
