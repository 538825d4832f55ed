"""What the dashboard shows of a placement, in one reply."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adpick import limits
from adpick.bandit.counts import Ints
from adpick.choice.scores import Scores
from adpick.reporting.best import probability_best
from adpick.reporting.curves import curves
from adpick.reporting.history import History
from adpick.reporting.recorder import take_reading
from adpick.reporting.statistics import Statistics

LEADERS = 10
_CONTENDERS = 3
_FEWEST_SUCCESSES = 5


def overview(statistics: Statistics, history: History, keep: Sequence[int]) -> dict[str, Any]:
    snapshot, evidence = statistics.snapshot, statistics.snapshot.catalogue.evidence
    numbers = statistics.counts.number.astype(int)
    positions = _leaders(statistics)
    leaders, axis = [ad | {"curve": None} for ad in statistics.rows(positions)], None
    prices = statistics.prices[positions].clip(max=limits.REVENUE_MAGNITUDE)
    in_money = statistics.ranks_by_bid and bool(prices.any())
    scales = prices if in_money else np.ones(len(positions))
    if len(drawn := np.flatnonzero(scales)) and snapshot.model.has_estimates:
        belief = statistics.belief.take(positions[drawn])
        scores = Scores(belief, scales[drawn], np.zeros(len(drawn)), in_money)
        axis, values, densities = curves(scores)
        for at, value, density in zip(drawn, values, densities, strict=True):
            leaders[at]["curve"] = {"values": value.tolist(), "densities": density.tolist()}
    total = take_reading(statistics.counts, snapshot.model.takes_amounts, positions[:0]).total
    in_later_slots = evidence.by_slot(snapshot.rows)[:, 1:, 0]
    return statistics.describe() | {
        "numbers": numbers[statistics.page].tolist(),
        "kept": _with_numbers(statistics, keep),
        "requests": total.selections - int(in_later_slots.sum()),
        "ranks_by_bid": statistics.ranks_by_bid,
        "rate": total.reward / total.counted if total.counted else None,
        "converts": bool(evidence.conversions or evidence.value),
        "favourite": _favourite(statistics),
        "leaders": leaders,
        "axis": axis,
        "axis_in_money": in_money,
        "history": history.describe(numbers[positions].tolist()),
    }


def _favourite(statistics: Statistics) -> dict[str, Any] | None:
    """The likeliest to be best, passing over those that owe their lead to not having been tried."""
    rivals, scores = statistics.rivals, statistics.scores
    snapshot, successes = statistics.snapshot, statistics.counts.successes
    if snapshot.head.settings.objective != "clicks":
        successes = snapshot.catalogue.evidence.converted(snapshot.rows)[:, 0]
    is_tried = successes[rivals] >= _FEWEST_SUCCESSES
    if not (is_tried.any() and snapshot.model.has_estimates):
        return None
    chances, competes = statistics.probability_best[rivals], np.ones(len(rivals), bool)
    if not is_tried[chances.argmax()]:
        means = scores.mean()
        competes = is_tried | (means < means[is_tried].max())
        if competes.sum() < 2:
            return None
        chances = probability_best(scores.take(np.flatnonzero(competes)), np.ones(competes.sum()))
    best = chances.argmax()
    if not is_tried[competes][best]:
        return None
    ad = snapshot.ads[rivals[competes][best]]
    return {"id": ad.id, "chance": chances.item(best), "untried": int((~competes).sum())}


def _with_numbers(statistics: Statistics, numbers: Sequence[int]) -> list[dict[str, Any] | None]:
    positions = np.flatnonzero(np.isin(statistics.counts.number, numbers))
    present = statistics.counts.number[positions].tolist()
    found = dict(zip(present, statistics.rows(positions), strict=True))
    return [found.get(number) for number in numbers]


def _leaders(statistics: Statistics) -> Ints:
    """The likeliest to be best and the most selected, in order of selections."""
    chance = statistics.probability_best
    by_selections = np.lexsort((-chance, -statistics.selections))
    contenders = np.argsort(-chance, stable=True)[:_CONTENDERS]
    chosen = list(dict.fromkeys([*contenders, *by_selections[:LEADERS]]))[:LEADERS]
    return by_selections[np.isin(by_selections, chosen)]
