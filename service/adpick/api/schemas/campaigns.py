"""A campaign as an operator sends it, and as the service describes it."""

from datetime import date
from typing import Any

from typing_extensions import TypedDict

from adpick.api.schemas.ads import Used
from adpick.api.schemas.fields import optional, reply_of, strict, update_of
from adpick.clock import day_number
from adpick.definitions import Campaign, CampaignDelivery, CampaignState, Money, Name


class Spent(Used):
    """What a campaign has had elsewhere, as `adpick export --with-counts` gives it."""

    model_config = strict({"total": 300, "date": "2026-03-01", "on_date": 40, "spend": 1.2})

    spend: Money = 0.0
    spend_on_date: Money = 0.0


class CampaignUpdate(update_of(Campaign)):  # type: ignore[misc]
    """What is left out keeps its value, and null removes a term."""

    model_config = strict({"id": "acme", "cpc": 0.4, "daily_budget": 20})

    id: Name
    used: Spent = optional("Raises its deliveries and its spend to at least this.")

    def changes(self) -> dict[str, Any]:
        changes = {name: getattr(self, name) for name in self.model_fields_set - {"id"}}
        if used := self.used:
            days = {day_number(date.fromisoformat(used.date)): (used.on_date, used.spend_on_date)}
            changes["used"] = CampaignDelivery(used.total, used.spend, days)
        return changes


class CampaignReply(reply_of(Campaign)):  # type: ignore[misc]
    """`flight_start` is `starts_at`, or else when its goal or budget was first set.

    `due` is what an even delivery would have given it by now, and `projected` the delivery
    expected at the end. Both are null without a goal.
    """

    id: str
    flight_start: str | None
    ads: int
    delivered: int
    delivered_today: int
    spend: float
    spend_today: float
    due: int | None
    projected: int | None
    state: CampaignState


class CampaignList(TypedDict):
    campaigns: list[CampaignReply]
