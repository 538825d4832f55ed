"""Checks a file's campaigns and shares together with those that the placement has."""

from collections.abc import Iterable
from typing import Any

from adpick import definitions
from adpick.engine.booking import book, check_campaigns
from adpick.engine.rules import check_ads
from adpick_client.messages import Ad, Campaign, CampaignStatistics, Placement

_SHARE_TERMS = ("min_share", "status", "starts_at", "ends_at", "campaign")


def check_terms(
    ads: list[Ad],
    campaigns: list[Campaign],
    timezone: str,
    present: Placement | None,
    booked: list[CampaignStatistics],
) -> None:
    """Raises Invalid as the service would."""
    its_fields = definitions.public_fields(definitions.Campaign)
    changes = {
        each["id"]: _pick(each, its_fields) for each in _merged(campaigns, booked, "goal").values()
    }
    booking = book(definitions.PlacementSettings(), changes, (), 0)
    settings = definitions.PlacementSettings(timezone=timezone, **booking)
    check_campaigns(settings)
    merged = _merged(ads, present["ads"] if present else [], "max_selections")
    named = (merged[ad["id"]] for ad in ads)
    holders = (definitions.Ad(0, ad["id"], **_pick(ad, _SHARE_TERMS)) for ad in named)
    check_ads(settings, holders, priors_too=False)


def _merged(wanted: list[Any], present: list[Any], limit: str) -> dict[str, dict[str, Any]]:
    """One that has used up its limit, here or where the file was made, holds no share."""
    merged = {each["id"]: dict(each) for each in present}
    for each in wanted:
        merged.setdefault(each["id"], {}).update(each)
    for each in merged.values():
        used = max(each.get("delivered") or 0, each.get("used", {}).get("total", 0))
        if each.get(limit) is not None and used >= each[limit]:
            each["status"] = "paused"
    return merged


def _pick(source: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: source[name] for name in names if name in source}
