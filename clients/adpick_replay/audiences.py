"""A made-up site for the demo: audiences with their own tastes, and a strip of three ads."""

import asyncio
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from adpick_client import AdpickError, AsyncClient
from adpick_client.messages import Lift, Placement, PlacementSettings, Reward, SelectRequest
from adpick_replay.errors import ReplayError
from adpick_replay.report import Printout
from adpick_replay.rounds import Played

PAGES = 120_000
_PAGES_PER_BATCH = 500
_WATCHED_PAGES_PER_SECOND = 1_100

# Each ad's click rate in the first slot, before it is multiplied by the visitor's _TASTES.
_RATES = {
    "running-shoes": 0.009,
    "phone-game": 0.005,
    "office-chair": 0.005,
    "e-reader": 0.006,
    "rail-pass": 0.005,
    "pickup-truck": 0.004,
    "cheese-box": 0.005,
    "car-insurance": 0.003,
    "credit-card": 0.003,
    "garden-hose": 0.002,
    "tax-software": 0.002,
    "mattress": 0.002,
}
# Each attribute's values, with their shares of the traffic. The browser makes no difference.
_VISITORS = {
    "device": {"phone": 0.55, "desktop": 0.3, "tablet": 0.15},
    "country": {"US": 0.45, "DE": 0.3, "FR": 0.25},
    "browser": {"chrome": 0.6, "safari": 0.25, "firefox": 0.15},
}
# How many times as often an audience clicks an ad.
_TASTES = {
    "phone": {"phone-game": 4.0, "office-chair": 0.4},
    "desktop": {"office-chair": 4.0, "phone-game": 0.3},
    "tablet": {"e-reader": 3.5},
    "US": {"pickup-truck": 4.0, "rail-pass": 0.4},
    "DE": {"rail-pass": 3.5, "pickup-truck": 0.4},
    "FR": {"cheese-box": 3.5, "pickup-truck": 0.4},
}
_SLOT_FACTORS = (1.0, 0.6, 0.35)

ADS = list(_RATES)
SETTINGS: PlacementSettings = {"policy": "adaptive", "context": list(_VISITORS), "holdout": 0.2}


async def play_pages(
    client: AsyncClient, placement: str, pages: int, seed: int | None, slowly: bool
) -> Printout:
    """Reports only the clicks, as a real site does."""
    generator = np.random.default_rng(seed)
    played = Played(dict.fromkeys(ADS, 0))
    clock = asyncio.get_running_loop().time
    started = clock()
    # disable=None draws the bar only on a terminal.
    with tqdm(total=pages, unit=" pages", disable=None, leave=False) as progress:
        while played.rounds < pages:
            if slowly:
                await asyncio.sleep(started + played.rounds / _WATCHED_PAGES_PER_SECOND - clock())
            visitors = _visitors(generator, min(_PAGES_PER_BATCH, pages - played.rounds))
            luck = generator.random((len(visitors), len(_SLOT_FACTORS)))
            await _play_batch(client, placement, visitors, luck, played)
            progress.update(len(visitors))
    learnt = await client.get_placement(placement)
    return _report(played, learnt, await client.get_lift(placement))


def _visitors(generator: np.random.Generator, count: int) -> list[dict[str, str]]:
    columns = [
        generator.choice(list(shares), count, p=list(shares.values())).tolist()
        for shares in _VISITORS.values()
    ]
    return [dict(zip(_VISITORS, values, strict=True)) for values in zip(*columns, strict=True)]


def _rate(ad: str, visitor: Mapping[str, str]) -> float:
    rate = _RATES[ad]
    for value in visitor.values():
        rate *= _TASTES.get(value, {}).get(ad, 1.0)
    return rate


async def _play_batch(
    client: AsyncClient,
    placement: str,
    visitors: list[dict[str, str]],
    luck: NDArray[np.float64],
    played: Played,
) -> None:
    requests = [
        SelectRequest(placement=placement, context=visitor, count=len(_SLOT_FACTORS))
        for visitor in visitors
    ]
    clicks: list[Reward] = []
    strips = await client.select_batch(requests)
    for visitor, strip, draws in zip(visitors, strips, luck.tolist(), strict=True):
        if isinstance(strip, AdpickError):
            raise strip
        # Someone who watches may pause ads, which shortens or empties the strip.
        for slot, factor, draw in zip(
            strip.slots if strip else (), _SLOT_FACTORS, draws, strict=False
        ):
            if slot.ad not in _RATES or slot.decision_id is None:
                raise ReplayError(f"the ads of placement {placement} were changed during the run")
            played.selections[slot.ad] += 1
            if draw < factor * _rate(slot.ad, visitor):
                clicks.append({"decision_id": slot.decision_id, "reward": 1})
    if clicks:
        await client.reward_batch(clicks)
    played.rounds += len(visitors)
    played.total_reward += len(clicks)


def _report(played: Played, placement: Placement, lift: Lift) -> Printout:
    measured = "too few clicks to tell"
    if lift["lift"] is not None and lift["interval"] is not None:
        low, high = lift["interval"]
        measured = f"{lift['lift']:+.0%}, 95% interval {low:+.0%} to {high:+.0%}"
    factors = placement["slot_factors"]
    learnt, true = (", ".join(f"{f:.2f}" for f in each) for each in (factors, _SLOT_FACTORS))
    if any(placement["slot_factors_rough"]):
        learnt = "too few clicks to tell"
    return Printout(
        played,
        {"slot_factors": factors, "lift": lift["lift"], "lift_interval": lift["interval"]},
        f"{played.total_reward:,} clicks in {played.rounds:,} page views\n"
        f"  lift over even rotation  {measured}\n"
        f"  slot factors             {learnt} (in truth {true})",
    )
