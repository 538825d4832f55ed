"""What the policy earns over the holdout's even rotation, as measured."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from operator import add
from typing import Any

from adpick.bandit.models import model_class
from adpick.clock import date_of
from adpick.definitions import PlacementSettings
from adpick.reporting.ratio import Amounts, NoEstimate, ratio
from adpick.store.keys import PlacementKeys
from adpick.store.reports import Reports, Stratum
from adpick.store.sums import Sums


async def measure_lift(
    reports: Reports, place: PlacementKeys, settings: PlacementSettings, days: range
) -> dict[str, Any]:
    strata: defaultdict[Stratum, Sums] = defaultdict(Sums)
    with_holdout, with_rewards_by_ad = set(), set()
    async for day, stratum, sums in reports.lift_sums(place):
        if stratum is None:
            with_rewards_by_ad.add(day)
        elif day in days:
            with_holdout.add(day)
            strata[stratum] = Sums(*map(add, strata[stratum], sums))

    obstacle = None
    if spoilt := with_holdout & with_rewards_by_ad:
        obstacle = (
            f"Rewards were sent by ad, last on {date_of(max(spoilt))}, and their group is unknown. "
            "Send rewards by decision id, and ask for the days after that."
        )
    elif not strata:
        obstacle = "No selection was made with a holdout on these days."
        obstacle += "" if settings.holdout else " Set `holdout` to measure the lift."
    signed = model_class(settings).takes_amounts
    return await asyncio.to_thread(describe_lift, strata, obstacle, signed=signed)


def describe_lift(
    strata: Mapping[Stratum, Sums], obstacle: str | None = None, *, signed: bool = False
) -> dict[str, Any]:
    """An `obstacle` is a reason to give no figure. Rewards are `signed` if they may be negative."""
    rewards, revenues = {}, {}
    totals = {"policy": Sums(), "holdout": Sums()}
    for stratum, sums in strata.items():
        rewards[stratum] = Amounts(*sums[:2], sums.reward, sums.reward_squares)
        revenues[stratum] = Amounts(*sums[:2], sums.revenue, sums.revenue_squares)
        totals[stratum.group] = Sums(*map(add, totals[stratum.group], sums))

    reply: dict[str, Any] = {}
    for group, sums in totals.items():
        reply[group] = sums.figures()
        del reply[group]["successes"]
    reasons = [obstacle] if obstacle else []
    for prefix, measure, amounts in (("", "reward", rewards), ("revenue_", "revenue", revenues)):
        lift = interval = None
        try:
            if not obstacle:
                estimate, low, high = ratio(amounts)
                lift, interval = estimate - 1, [(low if signed else max(low, 0)) - 1, high - 1]
        except NoEstimate as missing:
            reasons.append(str(missing).format(measure))
        reply |= {f"{prefix}lift": lift, f"{prefix}interval": interval}
    return reply | {"reason": " ".join(dict.fromkeys(reasons)) or None}
