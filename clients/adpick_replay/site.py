"""A made-up publisher for the demo: zones, sold campaigns, house ads and orders."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from adpick_client import AsyncClient
from adpick_client.messages import (
    Ad,
    Campaign,
    CampaignStatistics,
    PlacementSettings,
    Reward,
    SelectRequest,
)
from adpick_replay.page_views import Audience, View, Visitor, play_page_views
from adpick_replay.report import Printout
from adpick_replay.rounds import Played

PAGES = 72_000
PAGES_PER_SECOND = 400


class _Creative(NamedTuple):
    campaign: str | None
    industry: str
    # In the first slot of an article.
    rate: float
    # The share of its clicks that end in an order, and an order's usual value.
    buying: float = 0.0
    basket: float = 0.0
    size: str = "box"


class _Zone(NamedTuple):
    share: float
    slots: int
    size: str
    # Against an article.
    appeal: float


_CREATIVES = {
    "hatchback-city": _Creative("spring-launch", "cars", 0.008),
    "hatchback-family": _Creative("spring-launch", "cars", 0.016),
    "airline-banner": _Creative("sky-takeover", "travel", 0.012, size="banner"),
    "pickup-truck": _Creative("truck-month", "cars", 0.012, 0.02, 250),
    "running-shoes": _Creative("shoe-shop", "fashion", 0.024, 0.1, 80),
    "winter-boots": _Creative("shoe-shop", "fashion", 0.012, 0.12, 120),
    "rail-pass": _Creative("rail-europe", "travel", 0.018, 0.06, 150),
    "night-train": _Creative("rail-europe", "travel", 0.01, 0.06, 90),
    "beach-hotel": _Creative("summer-sale", "travel", 0.02),
    "our-newsletter": _Creative(None, "house", 0.01),
    "our-app": _Creative(None, "house", 0.006, size="banner"),
}
# For an ad that someone adds while watching.
_NEWCOMER = _Creative(None, "", 0.015, 0.05, 60)
_ZONES = {
    "home": _Zone(0.3, 3, "box", 1.4),
    "article": _Zone(0.55, 2, "box", 1.0),
    "footer": _Zone(0.15, 1, "banner", 0.5),
}
_VISITS = {
    "zone": {name: zone.share for name, zone in _ZONES.items()},
    "device": {"phone": 0.6, "desktop": 0.4},
}
# How many times as often a device's users click an industry.
_TASTES = {("phone", "fashion"): 1.8, ("desktop", "travel"): 2.0, ("desktop", "fashion"): 0.5}

ADS = list(_CREATIVES)
SETTINGS: PlacementSettings = {
    "context": ["device"],
    "zones": list(_ZONES),
    "separate_by": ["industry"],
    "holdout": 0.1,
}


async def play_site(client: AsyncClient, placement: str, pages: int, seed: int | None) -> Printout:
    """It plays by the clock, since the campaigns' flights last as long as the run."""
    ads: list[Ad] = [
        {"id": ad, "campaign": its.campaign, "labels": {"industry": its.industry, "size": its.size}}
        for ad, its in _CREATIVES.items()
    ]
    await client.put_placement(placement, campaigns=_campaigns(pages), ads=ads)
    audience = Audience(_VISITS, partial(_request, placement), _react, pages_per_batch=100)
    played = await play_page_views(client, audience, ADS, pages, seed, PAGES_PER_SECOND)
    return _report(played, await client.list_campaigns(placement))


def _campaigns(pages: int) -> list[Campaign]:
    now = datetime.now(UTC)
    end = (now + timedelta(seconds=pages / PAGES_PER_SECOND)).isoformat(timespec="milliseconds")
    later, last = ((now + timedelta(days)).date().isoformat() for days in (7, 20))
    return [
        {"id": "spring-launch", "cpm": 4.0, "goal": pages // 3, "ends_at": end},
        # Oversold: its banner fits only the footer, which has fewer page views than this.
        {"id": "sky-takeover", "cpm": 9.0, "goal": pages // 4, "ends_at": end},
        {"id": "shoe-shop", "cpc": 0.4, "budget": pages / 400, "ends_at": end},
        {"id": "rail-europe", "cpc": 0.3},
        {"id": "truck-month", "cpc": 0.6, "budget": pages / 800, "ends_at": end},
        {"id": "summer-sale", "cpm": 5.0, "goal": 500_000, "starts_at": later, "ends_at": last},
    ]


def _request(placement: str, visitor: Visitor) -> SelectRequest:
    zone = _ZONES[visitor["zone"]]
    # Leaving out the other size, unlike asking for this one, admits an ad that has no labels.
    misfits = {each.size for each in _ZONES.values()} - {zone.size}
    return {
        "placement": placement,
        "zone": visitor["zone"],
        "context": {"device": visitor["device"]},
        "count": zone.slots,
        "without": {"size": list(misfits)},
    }


def _react(view: View) -> list[Reward]:
    creative, zone = _CREATIVES.get(view.ad, _NEWCOMER), _ZONES[view.visitor["zone"]]
    taste = _TASTES.get((view.visitor["device"], creative.industry), 1.0)
    rate = creative.rate * zone.appeal * taste
    if view.luck >= rate:
        return []
    click: Reward = {"decision_id": view.decision_id, "reward": 1}
    if view.luck >= (ordering := rate * creative.buying):
        return [click]
    order, value = f"order-{view.luck:.20f}", creative.basket * (0.5 + view.luck / ordering)
    return [click, {"decision_id": view.decision_id, "conversion": order, "value": round(value, 2)}]


def _report(played: Played, campaigns: list[CampaignStatistics]) -> Printout:
    lines = [f"{played.total_reward:,} clicks in {played.rounds:,} page views"]
    for each in campaigns:
        delivery = f"{each['delivered']:,}" + (f" of {each['goal']:,}" if each["goal"] else "")
        spend = f"{each['spend']:,.2f}" + (f" of {each['budget']:,.2f}" if each["budget"] else "")
        lines.append(f"  {each['id']:<15}{delivery:>18} selections, spent {spend}")
    return Printout(played, {"campaigns": campaigns}, "\n".join(lines))
