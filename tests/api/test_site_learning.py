"""What the adaptive model learns of zones reaches the pages and the statistics."""

import numpy as np

FACTORS = {"top": (1, 0.4), "foot": (0.4, 1)}
RATES = {"a": 0.5, "b": 0.2}


def test_each_zone_puts_the_best_ad_in_its_own_best_slot(home):
    home.put(zones=list(FACTORS), holdout=0.3)
    rng, zones = np.random.default_rng(1), [*FACTORS] * 100
    for _ in range(12):
        pages = home.select_batch(*({"zone": zone, "count": 2} for zone in zones))
        home.batch(
            [
                {"decision_id": shown["decision_id"], "reward": 1}
                for zone, page in zip(zones, pages, strict=True)
                for shown, factor in zip(page["slots"], FACTORS[zone], strict=True)
                if rng.random() < RATES[shown["ad"]] * factor
            ]
        )
    assert home.get(zone="top")["slot_factors"][1] < 0.7
    assert home.get(zone="foot")["slot_factors"][1] > 1.4
    home.put(holdout=0)
    for zone, first in ("top", "a"), ("foot", "b"):
        # One page in fifty is shuffled.
        pages = home.select_batch(*[{"zone": zone, "count": 2}] * 500)
        assert sum(page["ad"] == first for page in pages) > 475
