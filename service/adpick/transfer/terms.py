"""Checks a file's campaigns and shares together with those that the placement has."""

from typing import Any

from adpick import definitions
from adpick.engine.booking import book, check_campaigns
from adpick.engine.rules import check_ads
from adpick.transfer import pick
from adpick.transfer.placements import Plan

_SHARE_TERMS = ("min_share", "status", "starts_at", "ends_at", "campaign")


def check_terms(plan: Plan) -> None:
    """Raises Invalid as the service would."""
    wanted = plan.wanted
    its_fields = definitions.public_fields(definitions.Campaign)
    campaigns = _merged(wanted.campaigns, plan.booked, "goal")
    changes = {name: pick(campaign, its_fields) for name, campaign in campaigns.items()}
    timezone = wanted.settings.get("timezone", plan.present["timezone"] if plan.present else "UTC")
    booking = book(definitions.PlacementSettings(), changes, (), 0)
    settings = definitions.PlacementSettings(timezone=timezone, **booking)
    check_campaigns(settings)
    merged = _merged(wanted.ads, plan.known, "max_selections")
    named = (merged[ad["id"]] for ad in wanted.ads)
    holders = (definitions.Ad(0, ad["id"], **pick(ad, _SHARE_TERMS)) for ad in named)
    check_ads(settings, holders, priors_too=False)


def _merged(wanted: list[Any], present: dict[str, Any], limit: str) -> dict[str, dict[str, Any]]:
    """One that has used up its limit, here or where the file was made, holds no share."""
    merged = {name: dict(each) for name, each in present.items()}
    for each in wanted:
        merged.setdefault(each["id"], {}).update(each)
    for each in merged.values():
        used = max(each.get("delivered") or 0, each.get("used", {}).get("total", 0))
        if each.get(limit) is not None and used >= each[limit]:
            each["status"] = "paused"
    return merged
