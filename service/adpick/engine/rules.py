"""What an edit may do to a placement's settings and ads. Each refusal names its cause."""

from collections.abc import Iterable, Mapping
from typing import Any

from adpick import limits
from adpick.bandit.models import model_class
from adpick.definitions import Ad, PlacementSettings
from adpick.engine.mirror import Mirror
from adpick.engine.shares import check_shares
from adpick.errors import Invalid
from adpick.store.records import Head, with_defaults
from adpick.times import end_ms, start_ms


def settle_settings(
    head: Head | None, wanted: Mapping[str, Any]
) -> tuple[PlacementSettings, dict[str, Any]]:
    """Returns the settings that follow from `wanted`, and the changes to store for them."""
    given = head.given if head else {}
    changes = dict(wanted)
    if changes.get("context"):
        changes.setdefault("policy", "adaptive")
        known = (*changes["context"], *given.get("known_attributes", ()))
        most = limits.ATTRIBUTES + limits.FORMER_ATTRIBUTES
        changes["known_attributes"] = tuple(dict.fromkeys(known))[:most]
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
    refuses_priors = priors_too and model_class(settings).takes_amounts
    for ad in ads:
        if refuses_priors and (ad.prior_successes or ad.prior_failures):
            raise Invalid(f"the ad {ad.id!r} has a prior, which needs reward_model bernoulli")
        if ad.starts_at and ad.ends_at and end_ms(ad.ends_at, zone) <= start_ms(ad.starts_at, zone):
            raise Invalid(f"the ad {ad.id!r} has an ends_at that is not after its starts_at")
        if ad.min_share:
            with_shares.append(ad)
    check_shares(with_shares, zone, mirror)
