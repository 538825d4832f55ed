"""How each of a placement's campaigns is doing."""

from datetime import UTC, datetime
from typing import Any

from adpick.choice.catalogue import Catalogue
from adpick.choice.pacing.projection import Projection, project
from adpick.definitions import Campaign, public_values
from adpick.reporting.snapshot import Snapshot
from adpick.store.sums import tidy


def describe_campaigns(snapshot: Snapshot) -> dict[str, Any]:
    campaigns = sorted(snapshot.head.settings.campaigns, key=lambda campaign: campaign.id)
    projections = project(snapshot.catalogue, snapshot.now_ms)
    return {"campaigns": [_describe(snapshot, each, projections[each.id]) for each in campaigns]}


def shortfalls(catalogue: Catalogue, now_ms: int) -> dict[str, float]:
    """For each campaign that is behind, the share of its goal that it is projected to miss."""
    projections = project(catalogue, now_ms)
    return {
        each.id: round(1 - projections[each.id].at_end / each.goal, 4)
        for each in catalogue.settings.campaigns
        if each.goal and projections[each.id].state == "behind"
    }


def _describe(snapshot: Snapshot, campaign: Campaign, projection: Projection) -> dict[str, Any]:
    catalogue, now_ms = snapshot.catalogue, snapshot.now_ms
    delivery = catalogue.campaigns.delivery(campaign.number)
    delivered_today, spend_today = delivery.on(catalogue.day(now_ms))
    has_goal = campaign.goal is not None
    return {
        "id": campaign.id,
        **public_values(campaign),
        "flight_start": campaign.starts_at or _as_time(campaign.booked_ms),
        "ads": len(catalogue.campaigns.rows_of(campaign.id)),
        "delivered": delivery.selections,
        "delivered_today": delivered_today,
        "spend": tidy(delivery.spend),
        "spend_today": tidy(spend_today),
        "due": projection.due if has_goal else None,
        "projected": projection.at_end if has_goal else None,
        "state": projection.state,
    }


def _as_time(time_ms: int | None) -> str | None:
    if time_ms is None:
        return None
    return datetime.fromtimestamp(time_ms // 1000, UTC).isoformat().replace("+00:00", "Z")
