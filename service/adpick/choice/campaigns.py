"""A placement's campaigns: their flights, what they have had, and how much more they may have."""

import math
from collections.abc import Collection
from copy import copy, deepcopy

from adpick import times
from adpick.choice.pacing.lines import Lines
from adpick.choice.pacing.pacer import Pacer
from adpick.definitions import AdState, Campaign, CampaignDelivery, PlacementSettings

_UNDELIVERED = CampaignDelivery()
# Of a price. A budget that lacks less than this still pays it, since sums of prices are rounded.
_ROUNDING = 1e-6


class Campaigns:
    def __init__(self) -> None:
        self.by_id: dict[str, Campaign] = {}
        self.by_number: dict[int, Campaign] = {}
        # By id: the first millisecond of its flight, and the first after it.
        self.flights: dict[str, tuple[float, float]] = {}
        self.pacer = Pacer()
        # Whether any is paced or has a `cpm`, so that a score may be more than a draw × bid.
        self.are_scored = False
        self._deliveries: dict[int, CampaignDelivery] = {}
        self._rows: dict[str, set[int]] = {}

    def copy(self) -> "Campaigns":
        """For another thread to read."""
        twin = copy(self)
        twin.pacer, twin._deliveries = deepcopy(self.pacer), self._deliveries.copy()
        twin._rows = {its_id: rows.copy() for its_id, rows in self._rows.items()}
        return twin

    def configure(self, settings: PlacementSettings) -> set[str]:
        """Returns the ids of those whose terms have changed."""
        before, flights, zone = self.by_id, self.flights, settings.timezone
        self.by_id = {each.id: each for each in settings.campaigns}
        self.by_number = {each.number: each for each in settings.campaigns}
        self.flights = {
            each.id: (
                times.start_ms(each.starts_at, zone) if each.starts_at else -math.inf,
                times.end_ms(each.ends_at, zone) if each.ends_at else math.inf,
            )
            for each in settings.campaigns
        }
        for number in self._deliveries.keys() - self.by_number.keys():
            del self._deliveries[number]
        self.are_scored = any(each.is_paced or each.cpm for each in settings.campaigns)
        if settings.campaigns or before:
            self.pacer.set_lines(Lines(settings.campaigns, self.flights, zone), self._deliveries)
        changed = (before.items() ^ self.by_id.items(), flights.items() ^ self.flights.items())
        return {its_id for pairs in changed for its_id, _ in pairs}

    def move(self, row: int, old: str | None, new: str | None) -> None:
        if old:
            self._rows[old].discard(row)
            if not self._rows[old]:
                del self._rows[old]
        if new:
            self._rows.setdefault(new, set()).add(row)

    def rows_of(self, its_id: str) -> Collection[int]:
        return self._rows.get(its_id, ())

    def set_delivery(self, number: int, delivery: CampaignDelivery) -> None:
        self.pacer.set_delivery(number, self.delivery(number), delivery)
        self._deliveries[number] = delivery

    def delivery(self, number: int) -> CampaignDelivery:
        return self._deliveries.get(number, _UNDELIVERED)

    def state(self, campaign: Campaign, now_ms: int, day: int) -> AdState:
        start, end = self.flights[campaign.id]
        if campaign.status == "paused":
            return "paused"
        if now_ms >= end:
            return "ended"
        if now_ms < start:
            return "scheduled"
        return "capped" if self.room(campaign, day) <= 0 else "serving"

    def room(self, campaign: Campaign, day: int) -> float:
        """How many more selections its goal and its budgets allow, for all that is known yet."""
        delivery = self.delivery(campaign.number)
        room = math.inf if campaign.goal is None else campaign.goal - delivery.selections
        spent = (campaign.budget, delivery.spend), (campaign.daily_budget, delivery.on(day)[1])
        for budget, spend in spent:
            if budget is not None and campaign.cpm:
                room = min(room, ((budget - spend) * 1000 / campaign.cpm + _ROUNDING) // 1)
            elif budget is not None and budget - spend <= _ROUNDING * (campaign.cpc or 0):
                room = 0
        return room
