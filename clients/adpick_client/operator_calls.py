"""The calls about placements, their ads and their results. Each is sent once."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from datetime import date
from typing import Any, Unpack, cast

from adpick_client.encoding import ad_list, id_text, placement_path, splits, with_query
from adpick_client.messages import (
    Ad,
    AdChanges,
    Campaign,
    CampaignChanges,
    CampaignStatistics,
    Placement,
    PlacementSettings,
    PlacementSummary,
    Split,
)
from adpick_client.report_replies import ContextReply, Lift, LogPage, ReportReply
from adpick_client.transport import Caller


class OperatorCalls(Caller):
    async def put_placement(
        self,
        placement: str,
        *,
        ads: Iterable[str | Ad] | None = None,
        campaigns: Iterable[Campaign] | None = None,
        pause_others: bool = False,
        expect: Mapping[str, object] | None = None,
        timeout: float | None = None,
        **settings: Unpack[PlacementSettings],
    ) -> None:
        """Creates or updates a placement. Counts, and settings left out, are kept.

        With `expect`, which has the form of a PUT's body, nothing changes unless the fields that it
        names have those values.
        """
        body: dict[str, object] = dict(settings)
        if ads is not None:
            body["ads"] = ad_list(ads)
        if campaigns is not None:
            body["campaigns"] = list(campaigns)
        if pause_others:
            body["pause_others"] = True
        if expect is not None:
            body["expect"] = dict(expect)
        await self._change("PUT", placement_path(placement), body, timeout)

    async def reset_placement(self, placement: str, *, timeout: float | None = None) -> None:
        """Zeroes the counts and keeps the ads."""
        await self._change("POST", placement_path(placement, "/reset"), None, timeout)

    async def delete_placement(self, placement: str, *, timeout: float | None = None) -> None:
        """Removes a placement with its ads and counts."""
        await self._change("DELETE", placement_path(placement), None, timeout)

    async def put_ad(
        self,
        ad: str,
        *,
        placement: str = "default",
        timeout: float | None = None,
        **changes: Unpack[AdChanges],
    ) -> None:
        """Adds an ad, or changes its status, bid, prior, labels or terms."""
        # The id goes in the body, since a proxy may rewrite a path.
        path = placement_path(placement, "", {"create": "ads"})
        await self._change("PUT", path, {"ads": [{**changes, "id": ad}]}, timeout)

    async def delete_ad(
        self, ad: str, *, placement: str = "default", timeout: float | None = None
    ) -> None:
        """Removes an ad and its counts."""
        path = placement_path(placement, "/ads", {"id": id_text(ad)})
        await self._change("DELETE", path, None, timeout)

    async def put_campaign(
        self,
        campaign: str,
        *,
        placement: str = "default",
        timeout: float | None = None,
        **changes: Unpack[CampaignChanges],
    ) -> None:
        """Adds a campaign, or changes its terms."""
        path = placement_path(placement, "", {"create": "ads"})
        await self._change("PUT", path, {"campaigns": [{**changes, "id": campaign}]}, timeout)

    async def delete_campaign(
        self, campaign: str, *, placement: str = "default", timeout: float | None = None
    ) -> None:
        """Removes a campaign that has no ads."""
        path = placement_path(placement, "/campaigns", {"id": campaign})
        await self._change("DELETE", path, None, timeout)

    async def list_campaigns(
        self, placement: str = "default", *, timeout: float | None = None
    ) -> list[CampaignStatistics]:
        """Each campaign with its delivery and its spend."""
        answer = await self._get(placement_path(placement, "/campaigns"), "campaigns", timeout)
        return cast(list[CampaignStatistics], answer["campaigns"])

    async def list_placements(
        self, *, offset: int | None = None, limit: int | None = None, timeout: float | None = None
    ) -> list[PlacementSummary]:
        """The settings and totals of every placement, or of one page of them."""
        path = with_query("/placements", {"offset": offset, "limit": limit})
        answer = await self._get(path, "placements", timeout)
        return cast(list[PlacementSummary], answer["placements"])

    async def get_placement(
        self,
        placement: str = "default",
        *,
        offset: int = 0,
        limit: int = 1000,
        zone: str | None = None,
        timeout: float | None = None,
    ) -> Placement:
        """The settings, and the statistics of one page of ads. `slot_factors` are the zone's."""
        path = placement_path(placement, "", {"offset": offset, "limit": limit, "zone": zone})
        return cast(Placement, await self._get(path, "ads", timeout))

    async def get_context(
        self, placement: str = "default", *, timeout: float | None = None
    ) -> ContextReply:
        """How much each attribute matters, and the leading ads for its commonest values."""
        path = placement_path(placement, "/context")
        return cast(ContextReply, await self._get(path, "attributes", timeout))

    async def get_lift(
        self,
        placement: str = "default",
        *,
        start: date | str | None = None,
        end: date | str | None = None,
        timeout: float | None = None,
    ) -> Lift:
        """The policy's gain over the holdout, from the day `start` through the day `end`."""
        path = placement_path(placement, "/lift", {"from": start, "to": end})
        return cast(Lift, await self._get(path, "lift", timeout))

    async def get_report(
        self,
        placement: str = "default",
        *,
        start: date | str | None = None,
        end: date | str | None = None,
        by: Iterable[Split] | None = None,
        offset: int = 0,
        limit: int = 1000,
        timeout: float | None = None,
    ) -> ReportReply:
        """One page of rows, by date and ad unless `by` names other splits."""
        query = {"from": start, "to": end, "by": splits(by), "offset": offset, "limit": limit}
        path = placement_path(placement, "/report", query)
        return cast(ReportReply, await self._get(path, "rows", timeout))

    async def get_report_csv(
        self,
        placement: str = "default",
        *,
        start: date | str | None = None,
        end: date | str | None = None,
        by: Iterable[Split] | None = None,
        timeout: float | None = None,
    ) -> bytes:
        """All the rows, as the contents of a CSV file for a spreadsheet."""
        query = {"from": start, "to": end, "by": splits(by), "format": "csv"}
        path = placement_path(placement, "/report", query)
        return await self._call(timeout).csv(path)

    async def get_log(
        self,
        placement: str = "default",
        *,
        after: str | None = None,
        limit: int = 1000,
        timeout: float | None = None,
    ) -> LogPage:
        """The decision log's events after the cursor `after`, or from the oldest."""
        path = placement_path(placement, "/log", {"after": after, "limit": limit})
        return cast(LogPage, await self._get(path, "events", timeout))

    async def iter_log(
        self,
        placement: str = "default",
        *,
        after: str | None = None,
        limit: int = 10_000,
        timeout: float | None = None,
    ) -> AsyncGenerator[LogPage, None]:
        """One page or more, through all that the log holds now. `timeout` is for each."""
        page = await self.get_log(placement, after=after, limit=limit, timeout=timeout)
        wanted = page["remaining"]
        yield page
        while wanted > 0 and page["remaining"]:
            page = await self.get_log(placement, after=page["next"], limit=limit, timeout=timeout)
            wanted -= len(page["events"]) + page["missed"]
            yield page

    async def _get(self, path: str, expect: str, timeout: float | None) -> Any:
        return await self._call(timeout).json("GET", path, expect=expect)

    async def _change(self, method: str, path: str, body: object, timeout: float | None) -> None:
        await self._call(timeout).json(method, path, body, expect="name")
