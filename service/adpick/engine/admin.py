"""Changes to placements, campaigns and ads.

Each ends by refreshing this worker's mirror, so that an outage right after does not undo it here.
"""

import asyncio
import dataclasses
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from adpick.bandit.models import model_class
from adpick.clock import steady_ms
from adpick.definitions import CAMPAIGN, Ad, CampaignDelivery, Delivery, PlacementSettings
from adpick.engine.booking import book, check_campaigns
from adpick.engine.engine import Engine
from adpick.engine.expectations import Values, check_expected
from adpick.engine.lane import Lane
from adpick.engine.mirror import Mirror
from adpick.engine.placement import DEFAULT, Placement
from adpick.engine.rules import check_ads, settle_settings
from adpick.errors import Conflict, NotFound, Unavailable, UnknownPlacement
from adpick.store.calls import Outdated
from adpick.store.keys import PlacementKeys
from adpick.store.records import Summary
from adpick.store.store import Edit
from adpick.times import day_of

T = TypeVar("T")

_MOST_ATTEMPTS = 30
# Requests get their turn between these.
_SUMMARIES_AT_ONCE = 100
# Changing one of these settings can put any ad at odds with it.
_FAR_REACHING = {"reward_model", "timezone", "campaigns"}


class Amendment(NamedTuple):
    settings: Mapping[str, Any] = {}
    # The fields to change, by id.
    ads: Mapping[str, Mapping[str, Any]] = {}
    campaigns: Mapping[str, Mapping[str, Any]] = {}
    pause_others: bool = False
    # Whether what is not there is made, or is an error.
    creates_placement: bool = True
    creates_ads: bool = True
    deleted_campaigns: Collection[str] = ()
    expected: Values | None = None


async def edit(lane: Lane, change: Amendment) -> Mirror:
    """Checks the change against the placement, and starts again if another edit comes first."""
    placement = lane.placement
    async with lane.editing:
        for attempt in range(_MOST_ATTEMPTS):
            mirror = None
            try:
                mirror = await placement.refresh()
            except UnknownPlacement:
                if not change.creates_placement:
                    raise
            # On a thread, since it may look at every ad. The edition is read first, so the
            # store refuses the edit if the mirror has moved meanwhile.
            edition = mirror.edition if mirror else None
            checked = await asyncio.to_thread(_checked, mirror, edition, change)
            spared = await placement.check_room(change.ads)
            # UnknownPlacement: a delete came in between, and this edit is taken to follow it.
            with suppress(Outdated, UnknownPlacement):
                await placement.store.edit(placement.keys, checked._replace(spared=spared))
                return await placement.refresh()
            await asyncio.sleep(random.uniform(0, 0.002 * attempt))
    raise Unavailable("other changes to the placement keep coming first")


async def delete_ad(placement: Placement, ad: str) -> None:
    await ensure_default(placement)
    await placement.store.delete_ad(placement.keys, ad)
    await _catch_up(placement)


async def reset(placement: Placement) -> Mirror:
    await ensure_default(placement)
    await placement.store.reset(placement.keys)
    return await placement.refresh()


async def delete(placement: Placement) -> None:
    await ensure_default(placement)
    await placement.store.delete(placement.keys)
    await _catch_up(placement)


async def summaries(
    engine: Engine, offset: int, limit: int | None, describe: Callable[[Summary], T]
) -> tuple[list[T], int]:
    """A page of the placements by name, and how many there are."""
    store = engine.store

    async def summarise(name: str) -> T | None:
        with suppress(UnknownPlacement):
            return describe(await store.summarise(PlacementKeys(name)))
        return None

    await ensure_default(engine.lane(DEFAULT).placement)
    names = await store.directory.names()
    wanted, found = names[offset:][:limit], []
    for first in range(0, len(wanted), _SUMMARIES_AT_ONCE):
        found += await asyncio.gather(*map(summarise, wanted[first : first + _SUMMARIES_AT_ONCE]))
    return [summary for summary in found if summary], len(names) - found.count(None)


def _checked(mirror: Mirror | None, edition: int | None, change: Amendment) -> Edit:
    if change.expected:
        wanted_values = Values(change.settings, change.ads, change.campaigns)
        check_expected(mirror, change.expected, wanted_values)
    head, now_ms = (mirror.head, mirror.now_ms()) if mirror else (None, steady_ms())
    before, wanted = head.settings if head else PlacementSettings(), dict(change.settings)
    if change.campaigns or change.deleted_campaigns:
        wanted |= book(before, change.campaigns, change.deleted_campaigns, now_ms)
    settings, changes = settle_settings(head, wanted, _label_keys(change))
    check_campaigns(settings)
    edit = Edit(
        edition,
        changes,
        change.ads,
        today=day_of(now_ms, settings.timezone),
        campaigns=[each for each in settings.campaigns if each.id in change.campaigns],
        deleted_campaigns=[it for it in before.campaigns if it.id in change.deleted_campaigns],
        used={its_id: it["used"] for its_id, it in change.campaigns.items() if "used" in it},
    )
    as_booked = _with_goals_met(settings, edit.used)
    if mirror is None:
        check_ads(as_booked, as_changed(mirror, change.ads), priors_too=True)
        return edit

    _check_targets(mirror, change)
    new_kind_of_reward = settings.reward_model != before.reward_model
    ads = list(as_changed(mirror, change.ads))
    others = (ad for ad in mirror.catalogue.ads if ad and ad.id not in change.ads)
    paused = {ad.id for ad in others if ad.status == "active"} if change.pause_others else set()
    if _FAR_REACHING.intersection(changes) or any(ad.min_share for ad in ads):
        ads += (
            replace(ad, status="paused") if ad.id in paused else ad
            for ad in mirror.catalogue.ads
            if ad and not change.ads.get(ad.id)
        )
    # With counts too, it is the store's conflict that the caller should hear of.
    priors_too = not (new_kind_of_reward and any(mirror.totals))
    check_ads(as_booked, ads, priors_too=priors_too, mirror=mirror)
    return edit._replace(
        creates_ads=change.creates_ads,
        paused=sorted(paused),
        needs_no_counts=new_kind_of_reward,
        forgets=model_class(settings) is not model_class(before),
    )


def _check_targets(mirror: Mirror, change: Amendment) -> None:
    """What must be there is, and no campaign is deleted from under its ads."""
    catalogue = mirror.catalogue
    must_exist = {*change.deleted_campaigns, *(() if change.creates_ads else change.campaigns)}
    if missing := must_exist - {campaign.id for campaign in mirror.head.settings.campaigns}:
        raise NotFound(f"the placement has no campaign {min(missing)!r}")
    if not change.creates_ads and (missing := change.ads.keys() - catalogue.row_of.keys()):
        raise NotFound(f"the placement has no ad {min(missing)!r}")
    for ad in catalogue.ads if change.deleted_campaigns else ():
        if ad and ad.campaign in change.deleted_campaigns:
            raise Conflict(f"the campaign {ad.campaign!r} still has ads, such as {ad.id!r}")


def _with_goals_met(
    settings: PlacementSettings, used: Mapping[str, CampaignDelivery]
) -> PlacementSettings:
    """The ads of a campaign that arrives with its goal met hold no share."""
    campaigns = (
        replace(it, goal=0)
        if it.goal and it.id in used and used[it.id].selections >= it.goal
        else it
        for it in settings.campaigns
    )
    return dataclasses.replace(settings, campaigns=tuple(campaigns))


def _label_keys(change: Amendment) -> Iterator[str]:
    for fields in change.ads.values():
        yield from fields.get("labels", ())
        if fields.get("campaign"):
            yield CAMPAIGN


def as_changed(mirror: Mirror | None, changes: Mapping[str, Mapping[str, Any]]) -> Iterator[Ad]:
    for ad_id, fields in changes.items():
        if fields:
            known = mirror.ad(ad_id) if mirror else None
            terms = {name: value for name, value in fields.items() if name != "used"}
            ad = replace(known or Ad(0, ad_id), **terms)
            # An ad that arrives with its cap used up holds no share.
            is_used_up = (
                ad.max_selections and fields.get("used", Delivery()).total >= ad.max_selections
            )
            yield replace(ad, max_selections=0) if is_used_up else ad


async def ensure_default(placement: Placement) -> None:
    """Brings `default` back after a delete."""
    if placement.name == DEFAULT:
        await placement.refresh()


async def _catch_up(placement: Placement) -> None:
    if placement.mirror:
        with suppress(Unavailable, UnknownPlacement):
            await placement.refresh()
