"""What an edit may do to a placement's settings and ads. Each refusal names its cause."""

from collections.abc import Iterable, Mapping
from typing import Any

from adpick import limits
from adpick.bandit.models import model_class
from adpick.definitions import Ad, Campaign, PlacementSettings
from adpick.engine.mirror import Mirror
from adpick.engine.shares import check_shares
from adpick.errors import Invalid
from adpick.store.records import Head, with_defaults
from adpick.times import end_ms, start_ms


def settle_settings(
    head: Head | None, wanted: Mapping[str, Any], label_keys: Iterable[str] = ()
) -> tuple[PlacementSettings, dict[str, Any]]:
    """Returns the settings that follow from `wanted`, and the changes to store for them."""
    given = head.given if head else {}
    changes = dict(wanted)
    if changes.get("context"):
        changes.setdefault("policy", "adaptive")
        known = (*changes["context"], *given.get("known_attributes", ()))
        most = limits.ATTRIBUTES + limits.FORMER_ATTRIBUTES
        changes["known_attributes"] = tuple(dict.fromkeys(known))[:most]
    if changes.get("zones") or changes.get("objective", "clicks") != "clicks":
        changes.setdefault("policy", "adaptive")
    for setting, names, most, what in (
        ("known_zones", changes.get("zones", ()), limits.KNOWN_ZONES, "zones"),
        ("known_labels", label_keys, limits.KNOWN_LABELS, "label keys"),
    ):
        if known := tuple(dict.fromkeys((*given.get(setting, ()), *names))):
            changes[setting] = known
        if len(known) > most:
            raise Invalid(f"a placement can have {most:,} distinct {what} in all its life")
    if not model_class(with_defaults(given | changes)).takes_amounts:
        if changes.get("noise_sd"):
            raise Invalid("noise_sd needs reward_model gaussian")
        changes["noise_sd"] = None
    changed = {name: value for name, value in changes.items() if value != given.get(name)}
    return with_defaults(given | changes), changed


def check_ads(
    settings: PlacementSettings,
    ads: Iterable[Ad],
    *,
    priors_too: bool,
    mirror: Mirror | None = None,
) -> None:
    """Takes all the ads that an edit bears on, as they would be."""
    zone, with_shares = settings.timezone, []
    campaigns = {campaign.id for campaign in settings.campaigns}
    refuses_priors = priors_too and model_class(settings).takes_amounts
    for ad in ads:
        if refuses_priors and (ad.prior_successes or ad.prior_failures):
            raise Invalid(f"the ad {ad.id!r} has a prior, which needs reward_model bernoulli")
        check_flight(f"the ad {ad.id!r}", ad, zone)
        if ad.campaign and ad.campaign not in campaigns:
            raise Invalid(f"the ad {ad.id!r} names the unknown campaign {ad.campaign!r}")
        if ad.min_share:
            with_shares.append(ad)
    check_shares(with_shares, settings, mirror)


def check_flight(what: str, terms: Ad | Campaign, zone: str) -> None:
    start, end = terms.starts_at, terms.ends_at
    if start and end and end_ms(end, zone) <= start_ms(start, zone):
        raise Invalid(f"{what} has an ends_at that is not after its starts_at")
