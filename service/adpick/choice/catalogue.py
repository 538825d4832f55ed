"""A placement's ads by row: their terms, their bids and their evidence."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from adpick import times
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.choice.campaigns import Campaigns
from adpick.choice.labels import Labels
from adpick.choice.pacing.lines import Progress
from adpick.choice.scores import Scoring
from adpick.definitions import (
    CAMPAIGN,
    Ad,
    AdState,
    Campaign,
    CampaignDelivery,
    Delivery,
    PlacementSettings,
)

# The table has a line for each of these, and a column for each of the catalogue's rows. The days
# are NaN unless a start or an end was given as a date.
_SERVING, _CAMPAIGN, _BID, _FIRST_DAY, _DAY_AFTER, _STARTS, _ENDS = range(7)
_NO_AD = np.array([0.0, 0.0, np.nan, np.nan, np.nan, -np.inf, np.inf])
_UNDELIVERED = Delivery()
_NO_CAMPAIGN = Campaign(0, "")
# Where an ad and its campaign are in different states, the earlier of these holds.
_PRECEDENCE = ("paused", "ended", "scheduled", "capped", "serving")
# Relative to the highest, so that no score underflows to 0 and ties with others.
_LOWEST_BID = 1e-100


class Candidates(Struct):
    rows: Ints
    # None where all bids are equal. The highest is 1, so that no product overflows.
    bids: Floats | None
    # Where only some have a price: those, and then the fill. Each tier has bids of its own.
    tiers: tuple["Candidates", ...] = ()
    # The price that a bid of 1 stands for.
    highest: float = 0.0
    # Where pacing or a `cpm` makes a score more than the draw × bid.
    scoring: Scoring | None = None

    def prices(self) -> Floats:
        """Of one tier. They are 0 for ads that have none."""
        return np.zeros(len(self.rows)) if self.bids is None else self.bids * self.highest


class Catalogue:
    """Keeps track of which ads are serving, so that a request need not look at any terms."""

    def __init__(self, settings: PlacementSettings) -> None:
        self.settings = settings
        self.evidence = Evidence(settings.unanswered_are_misses)
        self.ads: list[Ad | None] = []
        self.row_of: dict[str, int] = {}
        # The part of `row_of` whose state was `serving` at the last `advance`.
        self.serving: dict[str, int] = {}
        self.labels, self.campaigns = Labels(), Campaigns()
        self.campaigns.configure(settings)
        # The rows of the ads that have a cap, or whose campaign has a goal or a budget.
        self.capped: set[int] = set()
        # Those of the serving ads, by row.
        self.min_shares: dict[int, float] = {}
        self._table = np.zeros((len(_NO_AD), 0))
        self._deliveries: dict[int, Delivery] = {}
        self._ads_with_bids = 0
        # By id, as of the last `advance`.
        self._campaign_states: dict[str, AdState] = {}
        self._everyone: Candidates | None = None
        self._today, self._day_span = 0, range(0)
        # The time of the last `advance`, and the span around it in which no state changes.
        self._now_ms = 0
        self._steady_from, self._steady_until = math.inf, -math.inf

    def configure(self, settings: PlacementSettings) -> None:
        calendar = self._calendar() if settings.timezone != self.settings.timezone else None
        has_new_campaigns = settings.campaigns != self.settings.campaigns
        self.settings = settings
        self._everyone = None
        self.evidence.unanswered_are_misses = settings.unanswered_are_misses
        if calendar:
            self._day_span, days = range(0), self._table[_FIRST_DAY:_STARTS]
            distinct, which = np.unique(days[dated := ~np.isnan(days)], return_inverse=True)
            starts = [times.day_start_ms(int(day), settings.timezone) for day in distinct]
            self._table[_STARTS:][dated] = np.take(starts, which)
        if calendar or has_new_campaigns:
            self._configure_campaigns()
        if calendar:
            self._refresh_since(*calendar)

    def put(self, row: int, ad: Ad) -> None:
        """An earlier ad in the row is removed, with its evidence."""
        self._reach(row)
        if (before := self.ads[row]) and before.number != ad.number:
            self.remove(row)
        self._forget_definition(row, ad)
        namesake = self.row_of.get(ad.id)
        self.ads[row], self.row_of[ad.id] = ad, row
        if namesake is not None:
            self.serving.pop(ad.id, None)
            self.min_shares.pop(namesake, None)
            self._table[_SERVING, namesake] = 0
        self.evidence.set_ad(row, ad.number, ad.prior_successes, ad.prior_failures, ad.all_labels)

        column = self._table[:, row]
        if ad.starts_at:
            column[_FIRST_DAY] = times.day_in(ad.starts_at)
            column[_STARTS] = times.start_ms(ad.starts_at, self.settings.timezone)
        if ad.ends_at:
            column[_DAY_AFTER] = times.day_in(ad.ends_at) + 1
            column[_ENDS] = times.end_ms(ad.ends_at, self.settings.timezone)
        if ad.starts_at or ad.ends_at:
            self._steady_until = -math.inf
        self._note_terms(row)
        self._refresh(row)

    def remove(self, row: int) -> None:
        self._reach(row)
        self._forget_definition(row, None)
        self._deliveries.pop(row, None)
        self.evidence.clear(row)

    def set_delivery(self, row: int, delivery: Delivery) -> None:
        self._deliveries[row] = delivery
        if row in self.capped:
            self._refresh(row)

    def set_campaign_delivery(self, number: int, delivery: CampaignDelivery) -> None:
        if campaign := self.campaigns.by_number.get(number):
            self.campaigns.set_delivery(number, delivery)
            self._refresh_campaign(campaign)

    def campaign_of(self, ad: Ad) -> Campaign:
        """One with the number 0 and no terms, if it has none."""
        return self.campaigns.by_id.get(ad.campaign or "", _NO_CAMPAIGN)

    def delivery(self, row: int) -> Delivery:
        return self._deliveries.get(row, _UNDELIVERED)

    def day(self, now_ms: int) -> int:
        """Days since 1970 in the placement's time zone."""
        if not self._day_span.start <= now_ms < self._day_span.stop:
            zone = self.settings.timezone
            self._today = day = times.day_of(now_ms, zone)
            self._day_span = range(times.day_start_ms(day, zone), times.day_start_ms(day + 1, zone))
        return self._today

    def state(self, row: int, now_ms: int) -> AdState:
        own, campaign = self._own_state(row, now_ms), self.campaign_of(self.ad(row))
        if not campaign.number:
            return own
        return min(own, self.campaign_state(campaign, now_ms), key=_PRECEDENCE.index)

    def campaign_state(self, campaign: Campaign, now_ms: int) -> AdState:
        return self.campaigns.state(campaign, now_ms, self.day(now_ms))

    def progress(self, now_ms: int) -> Progress | None:
        """None where no campaign bears on the scores."""
        if not self.campaigns.are_scored:
            return None
        return self.campaigns.pacer.progress(now_ms, self.day(now_ms), self.evidence)

    def _own_state(self, row: int, now_ms: int) -> AdState:
        if self.ad(row).status == "paused":
            return "paused"
        if now_ms >= self._table[_ENDS, row]:
            return "ended"
        if now_ms < self._table[_STARTS, row]:
            return "scheduled"
        return "capped" if row in self.capped and self.room(row, now_ms) <= 0 else "serving"

    def room(self, row: int, now_ms: int) -> float:
        """How many more selections the ad's own caps allow."""
        ad, delivery = self.ad(row), self.delivery(row)
        room = math.inf if ad.max_selections is None else ad.max_selections - delivery.total
        if ad.max_daily_selections is None:
            return room
        return min(room, ad.max_daily_selections - self.delivered_today(row, now_ms))

    def delivered_today(self, row: int, now_ms: int) -> int:
        delivery = self.delivery(row)
        # A change of time zone can put the latest day with selections in the future.
        return delivery.on_that_day if delivery.day >= self.day(now_ms) else 0

    def ad(self, row: int) -> Ad:
        ad = self.ads[row]
        assert ad is not None
        return ad

    def advance(self, now_ms: int) -> None:
        """Brings `serving` and `everyone` to this time, which may also be an earlier one."""
        if not self._steady_from <= now_ms < self._steady_until:
            calendar, self._now_ms = self._calendar(), now_ms
            self._refresh_since(*calendar)

    @property
    def everyone(self) -> Candidates:
        """Every serving ad at its own bid, in the order of the rows."""
        if self._everyone is None:
            self._everyone = self.at_own_bids(np.flatnonzero(self._table[_SERVING]))
        return self._everyone

    def is_everyone(self, candidates: Candidates) -> bool:
        return candidates is self._everyone

    def at_own_bids(self, rows: Ints) -> Candidates:
        if not ((self._ads_with_bids or self.campaigns.are_scored) and self.settings.prices_rank):
            return Candidates(rows, None)
        return in_tiers(rows, self.own_bids(rows))

    def serving_among(self, rows: Ints) -> Ints:
        return rows[self._table[_SERVING, :][rows] > 0]

    def own_bids(self, rows: Ints) -> Floats:
        """What these ads bid in a request that has no bids, or 0 for an ad with no price."""
        bids = self.stated_bids(rows)
        bids[np.isnan(bids)] = self.settings.default_bid or 0.0
        return bids

    def stated_bids(self, rows: Ints) -> Floats:
        """NaN for an ad with no bid of its own and no `cpc`."""
        return self._table[_BID, :][rows]

    def campaign_numbers(self, rows: Ints) -> Floats:
        return self._table[_CAMPAIGN, :][rows]

    def _calendar(self) -> tuple[NDArray[np.bool], int]:
        """Which starts and ends had passed at the last `advance`, and its day."""
        return self._table[_STARTS:] <= self._now_ms, self.day(self._now_ms)

    def _refresh_since(self, had_passed: NDArray[np.bool], earlier_day: int) -> None:
        (passed, day), edges = self._calendar(), self._table[_STARTS:]
        changed = set(np.flatnonzero((passed != had_passed).any(axis=0)).tolist())
        if day != earlier_day:
            changed.update(self.capped.intersection(self._deliveries))
        for row in changed:
            self._refresh(row)
        for campaign in self.settings.campaigns:
            self._refresh_campaign(campaign)
        edges = np.append(edges, list(self.campaigns.flights.values()))
        passed = edges <= self._now_ms
        self._steady_from = float(edges[passed].max(initial=self._day_span.start))
        self._steady_until = float(edges[~passed].min(initial=self._day_span.stop))

    def _configure_campaigns(self) -> None:
        for its_id in self.campaigns.configure(self.settings):
            self._steady_until = -math.inf
            for row in self.campaigns.rows_of(its_id):
                self._note_terms(row)
                self._refresh(row)
            # Noting its state spares those rows a second refresh.
            if campaign := self.campaigns.by_id.get(its_id):
                self._campaign_states[its_id] = self.campaign_state(campaign, self._now_ms)
            else:
                self._campaign_states.pop(its_id, None)

    def _refresh_campaign(self, campaign: Campaign) -> None:
        state = self.campaign_state(campaign, self._now_ms)
        if state != self._campaign_states.get(campaign.id):
            self._campaign_states[campaign.id] = state
            for row in self.campaigns.rows_of(campaign.id):
                self._refresh(row)

    def _note_terms(self, row: int) -> None:
        """Those that follow from the ad and its campaign together."""
        ad, campaign = self.ad(row), self.campaign_of(self.ad(row))
        self._set_bid(row, None if campaign.cpm else ad.bid or campaign.cpc)
        self._table[_CAMPAIGN, row] = campaign.number
        self.capped.discard(row)
        if campaign.is_paced or (ad.max_selections, ad.max_daily_selections) != (None, None):
            self.capped.add(row)

    def _set_bid(self, row: int, bid: float | None) -> None:
        self._ads_with_bids += (bid is not None) - (not math.isnan(self._table[_BID, row]))
        self._table[_BID, row] = bid or math.nan

    def _refresh(self, row: int) -> None:
        ad = self.ad(row)
        serving = self.row_of.get(ad.id) == row and self.state(row, self._now_ms) == "serving"
        if serving == bool(self._table[_SERVING, row]):
            return
        self._table[_SERVING, row], self._everyone = serving, None
        if serving:
            self.serving[ad.id] = row
            if ad.min_share:
                self.min_shares[row] = ad.min_share
        else:
            del self.serving[ad.id]
            self.min_shares.pop(row, None)

    def _forget_definition(self, row: int, successor: Ad | None) -> None:
        ad, self.ads[row], self._everyone = self.ads[row], None, None
        old, new = (each.all_labels if each else {} for each in (ad, successor))
        if old != new:
            self.labels.change(row, old, new)
            self.campaigns.move(row, old.get(CAMPAIGN), new.get(CAMPAIGN))
        if ad is None:
            return
        # The id may already belong to a new ad in another row.
        if self.row_of.get(ad.id) == row:
            del self.row_of[ad.id]
            self.serving.pop(ad.id, None)
        self._set_bid(row, None)
        self.capped.discard(row)
        self.min_shares.pop(row, None)
        self._table[:, row] = _NO_AD

    def _reach(self, row: int) -> None:
        self.ads += [None] * (row + 1 - len(self.ads))
        if row >= (size := self._table.shape[1]):
            spare = np.tile(_NO_AD[:, None], row + row // 16 + 8 - size)
            self._table = np.hstack((self._table, spare))


def in_tiers(rows: Ints, bids: Floats) -> Candidates:
    """An ad whose bid is 0 has no price."""
    if np.count_nonzero(bids) in (0, len(rows)):
        return priced(rows, bids)
    paid = bids > 0
    tiers = priced(rows[paid], bids[paid]), Candidates(rows[~paid], None)
    return Candidates(rows, None, tiers)


def priced(rows: Ints, bids: Floats) -> Candidates:
    highest = bids[bids.argmax()] if len(bids) else 0
    relative = np.maximum(bids / highest, _LOWEST_BID) if highest else None
    return Candidates(rows, relative, (), highest)
