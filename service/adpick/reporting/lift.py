"""What the policy earns over the holdout's even rotation, as measured."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from adpick.bandit.models import model_class
from adpick.clock import date_of
from adpick.definitions import PlacementSettings
from adpick.reporting.ratio import Amounts, NoEstimate, ratio
from adpick.store.keys import PlacementKeys
from adpick.store.reports import Reports, Stratum
from adpick.store.sums import Sums

# By the start of its names in the reply: what a measure is called in a reason, and its amounts.
_MEASURES: dict[str, tuple[str, Callable[[Sums], tuple[int, float, float]]]] = {
    "": ("reward", attrgetter("successes", "reward", "reward_squares")),
    "revenue_": ("revenue", attrgetter("successes", "revenue", "revenue_squares")),
    "conversion_": (
        "conversion",
        attrgetter("converted_selections", "conversions", "conversions_squares"),
    ),
    "value_": ("value", attrgetter("converted_selections", "value", "value_squares")),
}
# Most placements have none of these, and need no reason for it.
_OPTIONAL = ("conversion", "value")
_PACED = (
    "A campaign was paced, last on {}. What it gets in one group it does not get in the other, "
    "so their revenues cannot be compared."
)


async def measure_lift(
    reports: Reports, place: PlacementKeys, settings: PlacementSettings, days: range
) -> dict[str, Any]:
    strata: defaultdict[Stratum, Sums] = defaultdict(Sums)
    with_holdout, marked = set(), defaultdict[str, set[int]](set)
    async for day, stratum, sums in reports.lift_sums(place):
        if isinstance(stratum, str):
            marked[stratum].add(day)
        elif day in days:
            with_holdout.add(day)
            strata[stratum] = strata[stratum].plus(sums)

    obstacle = None
    if spoilt := with_holdout & marked["by_ad"]:
        obstacle = (
            f"Rewards were sent by ad, last on {date_of(max(spoilt))}, and their group is unknown. "
            "Send rewards by decision id, and ask for the days after that."
        )
    elif not strata:
        obstacle = "No selection was made with a holdout on these days."
        obstacle += "" if settings.holdout else " Set `holdout` to measure the lift."
    signed = model_class(settings).takes_amounts
    paced = max(with_holdout & marked["paced"], default=None)
    reply = await asyncio.to_thread(describe_lift, strata, obstacle, signed=signed, paced=paced)
    edges = {
        "first_day": min(with_holdout, default=None),
        "last_day": max(with_holdout, default=None),
        "last_day_by_ad": max(spoilt, default=None),
    }
    return reply | {name: day and date_of(day).isoformat() for name, day in edges.items()}


def describe_lift(
    strata: Mapping[Stratum, Sums],
    obstacle: str | None = None,
    *,
    signed: bool = False,
    paced: int | None = None,
) -> dict[str, Any]:
    """An `obstacle` is a reason to give no figure. Rewards are `signed` if they may be negative.

    `paced` is the last of the days that had a paced campaign.
    """
    totals = {"policy": Sums(), "holdout": Sums()}
    for stratum, sums in strata.items():
        totals[stratum.group] = totals[stratum.group].plus(sums)

    reply: dict[str, Any] = {}
    for group, sums in totals.items():
        reply[group] = sums.figures()
        del reply[group]["successes"]
    reasons = {}
    for prefix, (measure, read) in _MEASURES.items():
        amounts = {at: Amounts(sums.selections, *read(sums)) for at, sums in strata.items()}
        is_unused = measure in _OPTIONAL and not any(each.squares for each in amounts.values())
        lift = interval = None
        try:
            if obstacle:
                reasons[f"{prefix}lift"] = obstacle
            elif paced and measure == "revenue":
                reasons["revenue_lift"] = _PACED.format(date_of(paced))
            elif not is_unused:
                estimate, low, high = ratio(amounts)
                # Refunds can outweigh a group's orders.
                low = low if signed or estimate < 0 else max(low, 0)
                lift, interval = estimate - 1, [low - 1, high - 1]
        except NoEstimate as missing:
            reasons[f"{prefix}lift"] = str(missing).format(measure)
        reply |= {f"{prefix}lift": lift, f"{prefix}interval": interval}
    return reply | {"reason": " ".join(dict.fromkeys(reasons.values())) or None, "reasons": reasons}
