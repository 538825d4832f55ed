"""Reads a whole placement, and brings one to a wanted state in calls of a safe size."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from click import ClickException
from tqdm import tqdm

from adpick import limits
from adpick.errors import Invalid
from adpick_client import AdpickError, Client, Refused, Unavailable
from adpick_client.messages import (
    Ad,
    AdStatistics,
    Campaign,
    CampaignStatistics,
    Placement,
    PlacementSettings,
)

# Few enough that storing them does not hold up the service's other callers.
_ADS_PER_PUT = 1_000
_RETRY_PAUSES_SECONDS = (0.1, 1, 2, 4)


@dataclass(frozen=True)
class Wanted:
    """What a file asks of one placement. What it leaves out keeps its value."""

    name: str
    settings: PlacementSettings
    ads: list[Ad]
    campaigns: list[Campaign] = field(default_factory=list)
    # The placements whose counts the file has added to its priors, and when those counts began.
    counts_of: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    wanted: Wanted
    # None if it does not exist yet.
    present: Placement | None
    # The ads and the campaigns that it has, by id.
    known: dict[str, AdStatistics]
    booked: dict[str, CampaignStatistics]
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
        raise ClickException(
            f"{wanted.name} would have {total:,} ads; the limit is {limits.ADS_PER_PLACEMENT:,}"
        )
    model = wanted.settings.get("reward_model", present and present["reward_model"])
    if model == "gaussian" and any(any(ad.get("prior", {}).values()) for ad in wanted.ads):
        raise ClickException(f"{wanted.name} is a gaussian placement, which takes no priors")
    if present and _would_count_twice(wanted, present):
        raise ClickException(
            f"the file was exported from {wanted.name} with --with-counts, and {wanted.name} still "
            "has those counts, so they would count twice. Import an export made without "
            "--with-counts, or name another placement with --placement"
        )
    booked = {each["id"]: each for each in client.list_campaigns(wanted.name)} if present else {}
    others = (ad for ad in known.values() if ad["id"] not in named) if pause_others else ()
    to_pause = [ad["id"] for ad in others if ad["status"] == "active"]
    plan = Plan(wanted, present, known, booked, len(named - known.keys()), to_pause)
    if wanted.campaigns or any(ad.get("min_share") or ad.get("campaign") for ad in wanted.ads):
        # Slow to load, and reports do not need it.
        from adpick.transfer.terms import check_terms

        try:
            check_terms(plan)
        except Invalid as error:
            raise ClickException(f"in {wanted.name}, {error}") from None
    return plan


def keep_other_labels(plan: Plan) -> None:
    """A report gives only some of an ad's labels, and the service replaces them all."""
    for ad in plan.wanted.ads:
        if given := ad.get("labels"):
            known = plan.known.get(ad["id"])
            ad["labels"] = labels = {**(known["labels"] if known else {}), **given}
            if len(labels) > limits.LABELS:
                raise ClickException(
                    f"{ad['id']!r} would have {len(labels)} labels; the limit is {limits.LABELS}"
                )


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
    done = 0
    # disable=None draws the bar only on a terminal.
    with tqdm(total=len(ads), desc=name, unit=" ads", disable=None, leave=False) as progress:
        try:
            for part in in_parts(replace(plan.wanted, ads=ads)):
                _put(client, part)
                done += len(part.ads)
                progress.update(len(part.ads))
        except AdpickError as error:
            if not done:
                raise
            raise ClickException(
                f"{name} took {done:,} of {len(ads):,} ads, and then {error}. "
                "It is safe to run the same import again"
            ) from None


def _put(client: Client, part: Wanted) -> None:
    """Sending a part twice does no harm, so a long import rides out a short outage."""
    campaigns = part.campaigns or None
    put = partial(client.put_placement, ads=part.ads, campaigns=campaigns, **part.settings)
    for pause in _RETRY_PAUSES_SECONDS:
        try:
            return put(part.name)
        except Unavailable:
            time.sleep(pause)
    return put(part.name)


def in_parts(whole: Wanted) -> Iterator[Wanted]:
    """The settings and the campaigns go with the first ads."""
    too_many = len(whole.ads) > _ADS_PER_PUT
    cut = _ADS_PER_PUT if too_many else len(whole.ads) // 2
    if too_many or (cut and len(json.dumps(vars(whole))) > limits.BODY_BYTES):
        yield from in_parts(replace(whole, ads=whole.ads[:cut]))
        yield from in_parts(Wanted(whole.name, {}, whole.ads[cut:]))
    else:
        yield whole
