"""Worlds that nobody chose: each draws its own size, rates, audiences, slots and troubles."""

from typing import Any

import numpy as np

from adpick.simulation.scenario import Scenario


def any_world(seed: int, run: int) -> Scenario:
    rng = np.random.default_rng([seed, run, 1])

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    rounds = int(between(50_000, 300_000))

    def share_of_run(low: float, high: float) -> int:
        return int(rounds * between(low, high))

    ads, day = int(between(3, 300)), share_of_run(0.1, 0.5)
    context = {
        name: {
            "values": int(between(2, 30)),
            "level": rng.uniform(0, 0.5),
            "affinity": rng.uniform(0, 0.5) * (rng.random() < 0.6),
            "eligible": rng.choice((1, 0.6), p=(0.8, 0.2)),
        }
        for name in "abc"[: rng.integers(1, 4)]
    }
    is_robot = rng.random() < 0.5
    trouble = {
        "start": share_of_run(0.05, 0.6),
        "length": int(between(200, 3000)) if is_robot else share_of_run(0.03, 0.3),
        "rate": rng.uniform(0.3, 1) * is_robot,
    }
    # Each with the chance that a world has it.
    features: dict[str, tuple[float, Any]] = {
        "context": (0.5, context),
        "slots": (0.3, (1, *rng.uniform(0.2, 0.9, rng.integers(1, 3)))),
        "bid_spread": (0.2, rng.uniform(0.1, 0.7)),
        "history": (0.15, int(between(300, 30_000))),
        "dip": (0.4, {"every": day, "length": day // 3, "factor": rng.uniform(0.3, 0.8)}),
        "lifetime": (0.3, share_of_run(0.3, 3)),
        "wear_out": (0.3, {"half_life": share_of_run(0.2, 2), "floor": rng.uniform(0.2, 0.7)}),
        "shuffle_every": (0.1, share_of_run(0.25, 0.7)),
        "click_delay": (0.35, share_of_run(0.002, 0.08)),
        "clicks_every": (0.25, share_of_run(0.005, 0.1)),
        "trouble": (0.3, trouble),
    }
    return Scenario(
        ads=ads,
        lognormal=(between(0.001, 0.05), rng.uniform(0.15, 0.8)),
        rounds=rounds,
        rounds_per_day=day,
        batch=int(between(50, 1000)),
        **{name: value for name, (chance, value) in features.items() if rng.random() < chance},
    )
