"""How each of a placement's campaigns is doing."""

from datetime import UTC, datetime
from typing import Any

from adpick.definitions import Campaign, public_values
from adpick.reporting.snapshot import Snapshot
from adpick.store.sums import tidy


def describe_campaigns(snapshot: Snapshot) -> dict[str, Any]:
    campaigns = sorted(snapshot.head.settings.campaigns, key=lambda campaign: campaign.id)
    return {"campaigns": [_describe(snapshot, campaign) for campaign in campaigns]}


def _describe(snapshot: Snapshot, campaign: Campaign) -> dict[str, Any]:
    catalogue, now_ms = snapshot.catalogue, snapshot.now_ms
    delivery = catalogue.campaigns.delivery(campaign.number)
    delivered_today, spend_today = delivery.on(catalogue.day(now_ms))
    return {
        "id": campaign.id,
        **public_values(campaign),
        "flight_start": campaign.starts_at or _as_time(campaign.booked_ms),
        "ads": len(catalogue.campaigns.rows_of(campaign.id)),
        "delivered": delivery.selections,
        "delivered_today": delivered_today,
        "spend": tidy(delivery.spend),
        "spend_today": tidy(spend_today),
        "projected": None,
        "state": catalogue.campaign_state(campaign, now_ms),
    }


def _as_time(time_ms: int | None) -> str | None:
    if time_ms is None:
        return None
    return datetime.fromtimestamp(time_ms // 1000, UTC).isoformat().replace("+00:00", "Z")
