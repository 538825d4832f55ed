"""The regret benchmark's scenarios, with the number of runs and the limits of each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adpick.simulation.built_in import BUILT_IN, troubled
from adpick.simulation.scenario import (
    AttributeSpec,
    ConversionsSpec,
    LabelSpec,
    RobotSpec,
    Scenario,
    ZonesSpec,
)
from benchmarks.regret.any_world import any_world

SEED = 2028
# Over version 0.2.0's regret: in any row, and in the geometric mean of the rows.
OVER_RELEASED, MEAN_OVER_RELEASED = 1.35, 1.10


class Limit(NamedTuple):
    """The most that a policy's mean regret may be, over that of a baseline."""

    ratio: float
    baseline: str = "thompson"
    policy: str = "adaptive"


class Row(NamedTuple):
    runs: int
    # The mean regret of version 0.2.0's `adaptive` in the same worlds, under SEED.
    released: float | None = None
    limits: tuple[Limit, ...] = ()
    # The least that the last third may earn, over the best pages.
    late_share: float | None = None
    # The least share of the runs in which the best ad is back on top after the trouble.
    recovered: float | None = None
    # The largest share of the runs that may lose over BAD_RUN times what `thompson` does.
    bad_runs: float | None = None
    # The least that may be earned after the first week, over the best.
    settled_share: float | None = None
    # The mean regret of version 0.2.0's `adaptive` in the same worlds, under SEED, with a reward of
    # 1 for each selection that led to a purchase. Then the most that the regret may be over that.
    rewarding_purchases: tuple[float, float] | None = None
    # Another scenario, and the most that the regret may be over that in it.
    twin: tuple[str, float] | None = None


BAD_RUN = 1.5
_LUMPS = Row(8, limits=(Limit(1.0),), late_share=0.93)
ROWS = {
    "display": Row(40, 489),
    "needle": Row(40, 211),
    "catalogue": Row(40, 2059),
    "churn": Row(20, 1676),
    "fatigue": Row(40, 733),
    "audiences": Row(50, 1195, (Limit(0.35, "vowpal-wabbit"),)),
    "pairs": Row(24, 937),
    "long-tail": Row(12, 3237),
    "no-signal": Row(50, 312, (Limit(1.1),)),
    "week": Row(6, 2395),
    "launch": Row(100, 225),
    "night": Row(100, 154),
    "late-clicks": Row(40, 203),
    "tutorial": Row(1000, 67, (Limit(0.7),)),
    "close-pair": Row(200, 55, (Limit(1.1),)),
    "heavy-tail": Row(60, 294),
    "high-rates": Row(100, 318),
    "low-rates": Row(100, 219),
    "four-ads": Row(100, 51, (Limit(1.1),)),
    "strip": Row(60, 239, (Limit(1.05, "uncorrected", "thompson"),)),
    "middle-best": Row(60, 224, (Limit(0.7, "uncorrected", "thompson"),)),
    "lumps-1000": _LUMPS,
    "lumps-10000": _LUMPS,
    "lumps": _LUMPS,
    "lost-clicks": Row(100, recovered=0.99),
    "robot": Row(100, recovered=0.99),
    "unlucky": Row(100, limits=(Limit(1.2),)),
    "site": Row(
        20, limits=(Limit(0.7, "placement-a-zone", "unlabelled"), Limit(0.7, "unlabelled"))
    ),
    "idle-labels": Row(40, limits=(Limit(1.1, "unlabelled"),)),
    "unlike-zones": Row(12, limits=(Limit(1.3, "placement-a-zone"),)),
    "shop": Row(12, settled_share=0.9),
    "small-shop": Row(16, rewarding_purchases=(3991, 0.8)),
    "idle-clicks": Row(40, rewarding_purchases=(10_009, 1.15)),
    "voided-robot": Row(60, twin=("no-robot", 1.3)),
    "any-world": Row(200, bad_runs=0.05),
}

_SHOP = BUILT_IN["shop"]
assert _SHOP.conversions
_TENTH = {"per_click": tuple(each / 10 for each in _SHOP.conversions.per_click)}
_NO_ROBOT = Scenario(rates=BUILT_IN["robot"].rates, rounds=200_000, batch=100)

SCENARIOS = BUILT_IN | {
    "small-shop": _SHOP.model_copy(
        update={"conversions": _SHOP.conversions.model_copy(update=_TENTH)}
    ),
    # An ad's purchases go by another ad's click rate, not by its own.
    "idle-clicks": Scenario(
        ads=10,
        lognormal=(0.02, 0.4),
        context={"segment": AttributeSpec(values=3, level=0.2, affinity=0.4)},
        conversions=ConversionsSpec(
            per_click=(0.05,), order=(60,), order_spread=0.8, likeness=0, delay=60_000
        ),
        rounds_per_day=30_000,
        rounds=630_000,
        batch=500,
    ),
    "no-robot": _NO_ROBOT,
    # An hour is 8,333 rounds.
    "voided-robot": _NO_ROBOT.model_copy(update={"robot": RobotSpec(share=0.05, void_after=8_333)}),
    "heavy-tail": Scenario(ads=60, beta=(0.5, 100), rounds=100_000, batch=100),
    "high-rates": Scenario(ads=40, beta=(6, 24), rounds=20_000, batch=20),
    "low-rates": Scenario(ads=30, beta=(3, 3000), rounds=1_000_000, batch=500),
    "four-ads": Scenario(ads=4, beta=(5, 150), rounds=50_000, batch=100),
    "lumps-1000": BUILT_IN["lumps"].model_copy(update={"clicks_every": 1000}),
    "lumps-10000": BUILT_IN["lumps"].model_copy(update={"clicks_every": 10_000}),
    # Rates vary as much as in `site`, but each creative has its own.
    "idle-labels": BUILT_IN["site"].model_copy(
        update={
            "lognormal": (0.015, 0.43),
            "context": {"device": AttributeSpec(values=3, affinity=0.4)},
            "labels": {"advertiser": LabelSpec(values=8)},
        }
    ),
    # The same, but an ad's rate in one zone says nothing of its rate in another.
    "unlike-zones": BUILT_IN["site"].model_copy(
        update={
            "lognormal": (0.015, 0.0),
            "zones": ZonesSpec(values=10, level=0.4, affinity=0.58),
            "labels": {},
        }
    ),
}


def _lost_clicks(seed: int, run: int) -> Scenario:
    return troubled(100 * int(np.random.default_rng([seed, run, 1]).integers(100, 1001)), 0)


# These differ from run to run.
_DRAWN: dict[str, Callable[[int, int], Scenario]] = {
    "any-world": any_world,
    "lost-clicks": _lost_clicks,
}


def scenario_of(name: str, seed: int, run: int) -> Scenario:
    return _DRAWN[name](seed, run) if name in _DRAWN else SCENARIOS[name]
