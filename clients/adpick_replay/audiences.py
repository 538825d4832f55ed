"""A made-up site for the demo: audiences with their own tastes, and a strip of three ads."""

from functools import partial

from adpick_client import AsyncClient
from adpick_client.messages import Placement, PlacementSettings, Reward, SelectRequest
from adpick_client.report_replies import Lift
from adpick_replay.page_views import SLOT_FACTORS, Audience, View, Visitor, play_page_views
from adpick_replay.report import Printout
from adpick_replay.rounds import Played

PAGES = 120_000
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
# The browser makes no difference.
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
# For an ad that someone adds while watching.
_NEWCOMERS_RATE = 0.005

ADS = list(_RATES)
SETTINGS: PlacementSettings = {"policy": "adaptive", "context": list(_VISITORS), "holdout": 0.2}


async def play_pages(
    client: AsyncClient, placement: str, pages: int, seed: int | None, slowly: bool
) -> Printout:
    audience = Audience(_VISITORS, partial(_request, placement), _react, pages_per_batch=500)
    per_second = _WATCHED_PAGES_PER_SECOND if slowly else None
    played = await play_page_views(client, audience, ADS, pages, seed, per_second)
    learnt = await client.get_placement(placement)
    return _report(played, learnt, await client.get_lift(placement))


def _request(placement: str, visitor: Visitor) -> SelectRequest:
    return {"placement": placement, "context": visitor, "count": len(SLOT_FACTORS)}


def _react(view: View) -> list[Reward]:
    rate = _RATES.get(view.ad, _NEWCOMERS_RATE)
    for value in view.visitor.values():
        rate *= _TASTES.get(value, {}).get(view.ad, 1.0)
    return [{"decision_id": view.decision_id, "reward": 1}] if view.luck < rate else []


def _report(played: Played, placement: Placement, lift: Lift) -> Printout:
    measured = "too few clicks to tell"
    if lift["lift"] is not None and lift["interval"] is not None:
        low, high = lift["interval"]
        measured = f"{lift['lift']:+.0%}, 95% interval {low:+.0%} to {high:+.0%}"
    factors = placement["slot_factors"]
    learnt, true = (", ".join(f"{f:.2f}" for f in each) for each in (factors, SLOT_FACTORS))
    if any(placement["slot_factors_rough"]):
        learnt = "too few clicks to tell"
    return Printout(
        played,
        {"slot_factors": factors, "lift": lift["lift"], "lift_interval": lift["interval"]},
        f"{played.total_reward:,} clicks in {played.rounds:,} page views\n"
        f"  lift over even rotation  {measured}\n"
        f"  slot factors             {learnt} (in truth {true})",
    )
