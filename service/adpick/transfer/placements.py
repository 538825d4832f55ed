"""Reads a whole placement, and brings one to a wanted state in calls of a safe size."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

from tqdm import tqdm

from adpick import limits
from adpick.errors import Invalid
from adpick.transfer import TransferError
from adpick_client import AdpickError, Client, Refused, Unavailable
from adpick_client.messages import Ad, Placement, PlacementSettings

# Few enough that storing them does not hold up the service's other callers.
_ADS_PER_PUT = 1_000
_RETRY_PAUSES_SECONDS = (0.1, 1, 2, 4)
# The rest of a body is room for the settings.
_ADS_BYTES = limits.BODY_BYTES // 2
_SHARE_TERMS = ("min_share", "status", "starts_at", "ends_at")


@dataclass(frozen=True)
class Wanted:
    """What a file asks of one placement. What it leaves out keeps its value."""

    name: str
    settings: PlacementSettings
    ads: list[Ad]
    # The placements whose counts the file has added to its priors, and when those counts began.
    counts_of: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    wanted: Wanted
    # None if it does not exist yet.
    present: Placement | None
    new_ads: int
    to_pause: list[str]


def read_whole(client: Client, name: str) -> Placement:
    """In one page, since ads may come and go between pages."""
    return client.get_placement(name, limit=limits.ADS_PER_PLACEMENT)


def plan_for(client: Client, wanted: Wanted, pause_others: bool) -> Plan:
    """Changes nothing, and refuses what the service would refuse halfway."""
    try:
        present = read_whole(client, wanted.name)
    except Refused as error:
        if error.status != 404:
            raise
        present = None
    known = {ad["id"]: ad for ad in present["ads"]} if present else {}
    named = {ad["id"] for ad in wanted.ads}
    if (total := len(named | known.keys())) > limits.ADS_PER_PLACEMENT:
        raise TransferError(
            f"{wanted.name} would have {total:,} ads; the limit is {limits.ADS_PER_PLACEMENT:,}"
        )
    model = wanted.settings.get("reward_model", present and present["reward_model"])
    if model == "gaussian" and any(any(ad.get("prior", {}).values()) for ad in wanted.ads):
        raise TransferError(f"{wanted.name} is a gaussian placement, which takes no priors")
    if present and _would_count_twice(wanted, present):
        raise TransferError(
            f"the file was exported from {wanted.name} with --with-counts, and {wanted.name} still "
            "has those counts, so they would count twice. Import an export made without "
            "--with-counts, or name another placement with --placement"
        )
    if any(ad.get("min_share") for ad in wanted.ads):
        _check_shares(wanted, present)
    others = (ad for ad in known.values() if ad["id"] not in named) if pause_others else ()
    to_pause = [ad["id"] for ad in others if ad["status"] == "active"]
    return Plan(wanted, present, len(named - known.keys()), to_pause)


def _check_shares(wanted: Wanted, present: Placement | None) -> None:
    """An ad that has used up its cap, here or where the file was made, holds no share."""
    # Slow to load, and reports do not need them.
    from adpick import definitions
    from adpick.engine.shares import check_shares

    delivered = {ad["id"]: ad["delivered"] or 0 for ad in present["ads"]} if present else {}
    holders = []
    for ad in cast(list[dict[str, Any]], wanted.ads):
        used = max(delivered.get(ad["id"], 0), ad.get("used", {}).get("total", 0))
        if ad.get("max_selections") is None or used < ad["max_selections"]:
            terms = {name: ad[name] for name in _SHARE_TERMS if name in ad}
            holders.append(definitions.Ad(0, ad["id"], **terms))
    zone = wanted.settings.get("timezone", present["timezone"] if present else "UTC")
    try:
        check_shares(holders, definitions.PlacementSettings(timezone=zone), None)
    except Invalid as error:
        raise TransferError(f"in {wanted.name}, {error}") from None


def _would_count_twice(wanted: Wanted, present: Placement) -> bool:
    """A reset, or another placement of the same name, has another `started`."""
    if wanted.counts_of.get(wanted.name) != present["started"]:
        return False
    priors = {ad["id"]: ad["prior"] for ad in wanted.ads if "prior" in ad}
    counted = (ad for ad in present["ads"] if ad["selections"] and ad["id"] in priors)
    return any(priors[ad["id"]] != ad["prior"] for ad in counted)


def carry_out(client: Client, plan: Plan) -> None:
    name = plan.wanted.name
    # Pauses go last, so that the placement is never without an ad.
    ads = [*plan.wanted.ads, *(Ad(id=ad, status="paused") for ad in plan.to_pause)]
    settings, done = plan.wanted.settings, 0
    # disable=None draws the bar only on a terminal.
    with tqdm(total=len(ads), desc=name, unit=" ads", disable=None, leave=False) as progress:
        try:
            for start in range(0, max(len(ads), 1), _ADS_PER_PUT):
                for part in _within_body_limit(ads[start : start + _ADS_PER_PUT]):
                    _put(client, Wanted(name, settings, part))
                    settings, done = {}, done + len(part)
                    progress.update(len(part))
        except AdpickError as error:
            if not done:
                raise
            raise TransferError(
                f"{name} took {done:,} of {len(ads):,} ads, and then {error}. "
                "It is safe to run the same import again"
            ) from None


def _put(client: Client, part: Wanted) -> None:
    """Sending a part twice does no harm, so a long import rides out a short outage."""
    for pause in _RETRY_PAUSES_SECONDS:
        try:
            return client.put_placement(part.name, ads=part.ads, **part.settings)
        except Unavailable:
            time.sleep(pause)
    return client.put_placement(part.name, ads=part.ads, **part.settings)


def _within_body_limit(ads: list[Ad]) -> Iterator[list[Ad]]:
    if len(ads) > 1 and len(json.dumps(ads)) > _ADS_BYTES:
        yield from _within_body_limit(ads[: len(ads) // 2])
        yield from _within_body_limit(ads[len(ads) // 2 :])
    else:
        yield ads
