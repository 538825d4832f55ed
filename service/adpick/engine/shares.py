"""Keeps the sum of `min_share` within 1 among the ads that could serve at the same moment."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from adpick.clock import steady_ms
from adpick.definitions import Ad, Campaign, PlacementSettings
from adpick.engine.mirror import Mirror, row_of
from adpick.errors import Invalid
from adpick.times import end_ms, start_ms

_ROUNDING = 1e-9
_MOST_NAMED = 10
_NO_CAMPAIGN = Campaign(0, "")


class _Claim(NamedTuple):
    """An ad's share, and the time that is left of its flight."""

    ad: str
    share: float
    start: float
    end: float


def check_shares(ads: Iterable[Ad], settings: PlacementSettings, mirror: Mirror | None) -> None:
    """Takes the ads as they would be. `mirror` has them as they are, if the placement exists.

    Withdrawals can leave the sum above 1. A change that does not raise it is then allowed.
    """
    now_ms = mirror.now_ms() if mirror else steady_ms()
    claims = list(_claims(ads, settings, mirror, now_ms))
    if sum(claim.share for claim in claims) <= 1 + _ROUNDING:
        return
    # The sweep: at each start and end, how the sum steps with the change and without it.
    versions = [claims]
    if mirror:
        standing = filter(None, mirror.catalogue.ads)
        versions.append(list(_claims(standing, mirror.head.settings, mirror, now_ms)))
    steps: defaultdict[float, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for version, its_claims in enumerate(versions):
        for claim in its_claims:
            steps[claim.start][version] += claim.share
            steps[claim.end][version] -= claim.share
    times = sorted(steps)
    after, before = np.cumsum([steps[time] for time in times], axis=0).T
    if len(excess := np.flatnonzero(after > np.maximum(before, 1) + _ROUNDING)):
        raise _too_much([it for it in claims if it.start <= times[excess[0]] < it.end])


def _claims(
    ads: Iterable[Ad], settings: PlacementSettings, mirror: Mirror | None, now_ms: int
) -> Iterator[_Claim]:
    zone, campaigns = settings.timezone, {each.id: each for each in settings.campaigns}
    for ad in ads:
        if not ad.min_share:
            continue
        campaign = campaigns.get(ad.campaign or "", _NO_CAMPAIGN)
        if "paused" in (ad.status, campaign.status) or _has_met_its_goal(mirror, campaign):
            continue
        if ad.max_selections is not None and _delivered(mirror, ad) >= ad.max_selections:
            continue
        starts = (start_ms(it.starts_at, zone) for it in (ad, campaign) if it.starts_at)
        ends = (end_ms(it.ends_at, zone) for it in (ad, campaign) if it.ends_at)
        start, end = max((now_ms, *starts)), min(ends, default=math.inf)
        if start < end:
            yield _Claim(ad.id, ad.min_share, start, end)


def _has_met_its_goal(mirror: Mirror | None, campaign: Campaign) -> bool:
    delivered = mirror.catalogue.campaigns.delivery(campaign.number).selections if mirror else 0
    return campaign.goal is not None and delivered >= campaign.goal


def _delivered(mirror: Mirror | None, ad: Ad) -> float:
    """What counts against the ad's `max_selections`, or will once that is stored."""
    if not (mirror and (known := mirror.ad(ad.id))):
        return 0
    catalogue, row = mirror.catalogue, row_of(known.number)
    if known.max_selections is not None:
        return catalogue.delivery(row).total
    selections = catalogue.evidence.counts(np.array([row])).selections.item()
    return max(catalogue.delivery(row).total, selections)


def _too_much(claims: list[_Claim]) -> Invalid:
    claims.sort(key=lambda claim: -claim.share)
    named = ", ".join(f"{claim.ad!r} ({claim.share:g})" for claim in claims[:_MOST_NAMED])
    if len(claims) > _MOST_NAMED:
        named += f" and {len(claims) - _MOST_NAMED:,} more"
    return Invalid(
        f"min_share would add up to {math.fsum(claim.share for claim in claims):.10g} among ads "
        f"that could serve at the same time, and at most 1 is possible: {named}"
    )
