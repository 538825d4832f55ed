"""The stored placements: their settings and ads here, and the rest in one part each."""

import secrets
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson
from msgspec import to_builtins

from adpick.definitions import Campaign, CampaignDelivery
from adpick.errors import Conflict
from adpick.store import keys, lua
from adpick.store.calls import PAGE, call
from adpick.store.counting import Counting
from adpick.store.directory import Directory
from adpick.store.keys import PlacementKeys
from adpick.store.log import Log
from adpick.store.memories import Memories
from adpick.store.records import EPOCH_BYTES, Head, Summary, Totals, as_text
from adpick.store.reports import Reports
from adpick.store.transport.link import Link


class Edit(NamedTuple):
    # The edition that it was checked against, or None if there was no such placement.
    edition: int | None
    settings: Mapping[str, object] = {}
    # The fields to change, by ad id.
    ads: Mapping[str, Mapping[str, object]] = {}
    # Whether those of `ads` that are not there are added, or passed over.
    creates_ads: bool = True
    # Ads to pause, if they are there.
    paused: Sequence[str] = ()
    # The numbers of idle ads that must not make way for new ones.
    spared: Sequence[int] = ()
    needs_no_counts: bool = False
    # Whether the model's memory and journal go.
    forgets: bool = False
    # The day in the placement's time zone, as the edit leaves that.
    today: int = 0
    # The campaigns whose accounts must follow `settings`, and what some have used elsewhere.
    campaigns: Sequence[Campaign] = ()
    deleted_campaigns: Sequence[Campaign] = ()
    used: Mapping[str, CampaignDelivery] = {}


class Store:
    def __init__(self, url: str | None, deadline: float) -> None:
        self._link = Link(url, deadline)
        self.directory = Directory(self._link)
        self.counting = Counting(self._link)
        self.log = Log(self._link)
        self.memories = Memories(self._link)
        self.reports = Reports(self._link)

    async def open(self) -> None:
        await self._link.open(keys.FORMAT)

    async def close(self) -> None:
        await self._link.close()

    async def edit(self, place: PlacementKeys, edit: Edit) -> None:
        """Raises Outdated, having changed nothing, if another edit came first."""
        if edit.edition is not None:
            await self._edit_in_pages(place, edit)
            if edit.settings.get("log_megabytes"):
                await self.log.trim(place)
            return None
        await self.directory.check_format()
        # The list of names lives on another shard. It may name too many, never too few, so it
        # is written on both sides: before in case of a crash, after in case of a racing delete.
        await self.directory.enlist(place.name)
        try:
            await self._edit_in_pages(place, edit)
        except Conflict:
            await self.directory.unlist_if_absent(place)
            raise
        return await self.directory.enlist(place.name)

    async def join(self, place: PlacementKeys, ids: Sequence[str], spared: Sequence[int]) -> None:
        """Adds those of the distinct `ids` that are new, replacing idle ads other than `spared`."""
        for first in range(0, len(ids), PAGE):
            page = ids[first : first + PAGE]
            request = orjson.dumps((page, list(map(str, spared))))
            await call(self._link, lua.JOIN, place, request, weight=2 * len(page))

    async def idle_ads(self, place: PlacementKeys, most: int) -> list[int]:
        """The numbers of the ads that new ones may replace, the longest unselected first."""
        return list(map(int, await call(self._link, lua.IDLE_ADS, place, most, weight=most // 20)))

    async def delete_ad(self, place: PlacementKeys, ad: str) -> None:
        await call(self._link, lua.DELETE_AD, place, ad)

    async def reset(self, place: PlacementKeys) -> None:
        await call(self._link, lua.RESET, place, *_new_epoch().values())

    async def delete(self, place: PlacementKeys) -> None:
        await self.directory.note_deletion(place.name)
        # Days never expire, so they go in the same step: a crash must not leave them behind.
        known = await self._link.command("ZRANGE", place.part(b"days"), 0, -1)
        blocks, days = await call(self._link, lua.DELETE_PLACEMENT, place, more_keys=known)
        left = [*{*days} - {*known}, *blocks]
        for first in range(0, len(left), PAGE):
            await self._link.command("UNLINK", *left[first : first + PAGE])
        await self.directory.unlist_if_absent(place)

    async def summarise(self, place: PlacementKeys) -> Summary:
        ads, total, head = await call(self._link, lua.SUMMARISE, place)
        _, *counts, amount, _ = orjson.loads(total)
        return Summary(place.name, Head.parse(head), ads, Totals(*counts), amount)

    async def _edit_in_pages(self, place: PlacementKeys, edit: Edit) -> None:
        """The settings and the conditions go with the first page. Pauses go last."""
        opening: dict[str, object] = {
            "edition": "" if edit.edition is None else str(edit.edition),
            "settings": as_text(edit.settings),
            "needs_no_counts": edit.needs_no_counts,
            "forgets": edit.forgets,
            "campaigns": [_with_used(each, edit.used.get(each.id)) for each in edit.campaigns],
            "deleted_campaigns": to_builtins(edit.deleted_campaigns),
            **_new_epoch(),
        }
        named = list(edit.ads.items())
        pauses: list[tuple[str, Mapping[str, object]]] = [
            (ad, {"status": "paused"}) for ad in edit.paused
        ]
        # At least one page, for the settings.
        pages = [
            (named[at : at + PAGE], edit.creates_ads) for at in range(0, len(named) or 1, PAGE)
        ]
        pages += [(pauses[at : at + PAGE], False) for at in range(0, len(pauses), PAGE)]
        # An ad's first cap takes what the ad has had today from the reports. A time zone that the
        # placement has just left can be up to two days ahead.
        reports = [place.day(edit.today + ahead) for ahead in range(3)]
        for page, creates_ads in pages:
            request = {
                "settings": {},
                "campaigns": (),
                "deleted_campaigns": (),
                "ids": [ad for ad, _ in page],
                "changes": [as_text(changes) for _, changes in page],
                "creates_ads": creates_ads,
                "today": edit.today,
                "spared": list(map(str, edit.spared)),
            }
            argument = orjson.dumps(request | opening)
            await call(
                self._link, lua.EDIT, place, argument, more_keys=reports, weight=3 * len(page)
            )
            opening = {}


def _with_used(campaign: Campaign, used: CampaignDelivery | None) -> dict[str, object]:
    fields: dict[str, object] = to_builtins(campaign)
    if used:
        day = max(used.days)
        fields["used"] = day, (used.selections, used.spend), used.on(day)
    return fields


def _new_epoch() -> dict[str, str]:
    return {"epoch": secrets.token_hex(EPOCH_BYTES), "secret": secrets.token_hex(32)}
