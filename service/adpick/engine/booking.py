"""What an edit may do to a placement's campaigns. Each refusal names its cause."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from adpick import limits
from adpick.definitions import Campaign, PlacementSettings
from adpick.engine.rules import check_flight
from adpick.errors import Invalid


def book(
    settings: PlacementSettings,
    changes: Mapping[str, Mapping[str, Any]],
    deleted: Collection[str],
    now_ms: int,
) -> dict[str, Any]:
    """Returns the settings that hold the campaigns, as the changes leave them."""
    campaigns = {each.id: each for each in settings.campaigns if each.id not in deleted}
    last_number = settings.last_campaign_number
    for its_id, fields in changes.items():
        if its_id not in campaigns:
            last_number += 1
            campaigns[its_id] = Campaign(last_number, its_id)
        terms = {name: value for name, value in fields.items() if name != "used"}
        campaign = replace(campaigns[its_id], **terms)
        if campaign.is_paced and campaign.booked_ms is None:
            campaign = replace(campaign, booked_ms=now_ms)
        campaigns[its_id] = campaign
    if len(campaigns) > limits.CAMPAIGNS:
        raise Invalid(f"a placement holds at most {limits.CAMPAIGNS:,} campaigns")
    return {"campaigns": tuple(campaigns.values()), "last_campaign_number": last_number}


def check_campaigns(settings: PlacementSettings) -> None:
    for campaign in settings.campaigns:
        what = f"the campaign {campaign.id!r}"
        if campaign.cpc and campaign.cpm:
            raise Invalid(f"{what} has both cpc and cpm; set one of them to null")
        if campaign.goal is not None and not campaign.ends_at:
            raise Invalid(f"{what} has a goal, which needs ends_at")
        for budget in ("daily_budget", "budget"):
            if getattr(campaign, budget) is not None and not (campaign.cpc or campaign.cpm):
                raise Invalid(f"{what} has a {budget}, which needs a price: cpc or cpm")
        check_flight(what, campaign, settings.timezone)
