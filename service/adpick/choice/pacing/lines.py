"""How far each campaign is ahead of its lines.

A goal or a budget has a straight line, on pacing's clock, that reaches it as its time ends. The
campaign runs ahead of the line, within a band. If it falls far behind, the line is drawn anew from
where it stands, which spreads what is left over the time that is left. So a line is just its slope.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.choice.pacing.late_clicks import DAY_MS, Forecast, Recent, Vouching
from adpick.choice.pacing.traffic import Curve, calendar_time
from adpick.definitions import Campaign, CampaignDelivery

# Tables have a line for each of these, and a column for each campaign after one for none.
GOAL, BUDGET, DAILY_BUDGET = range(3)
# The band is this share of a day's amount, and grows with the root of the days, up to a share of
# the whole. Two selections or clicks are added, so that the smallest amounts have room too.
_BAND, _WIDEST_BAND, _BAND_UNITS = 0.08, 0.1, 2
# Requests come in lumps, so a campaign catches up on as much as this many of the busiest hours.
_HOURS_OWED = 2
# Leads are worked out again once a campaign has moved by this share of its band, or after this
# share of the shortest flight, and at least every second.
_STEP, _STEP_OF_FLIGHT = 0.05, 0.001
# The years 1971 to 9998, whose days every time zone can tell.
_CALENDAR_MS = 365 * DAY_MS, 2_932_500 * DAY_MS
# The lines of the table of accounts: selections, spend, the latest days with their selections and
# spend, `Recent`, and the amounts, ends and slopes of the lines that were stored.
_DELIVERED, _SPEND, ACCOUNT_DAYS = 0, 1, 3
_DAYS, _SELECTIONS_ON_DAYS, _SPEND_ON_DAYS = slice(2, 5), slice(5, 8), slice(8, 11)
_RECENT, _LINES = slice(11, 20), slice(20, 29)


@dataclass(eq=False)
class Progress:
    """Where the campaigns stand at one time. Goals are in selections, and budgets in money."""

    # The amounts, calendar ends and slopes, to be stored with a campaign's next selection.
    lines: Floats
    # The clock at the flight's start, and the time that is left on it.
    starts: Floats
    left: Floats
    # Clicks that are probably still to come are counted as spent.
    remaining: Floats
    # What a selection uses up.
    costs: Floats
    bands: Floats
    # How far it is ahead of the line, or behind it.
    surplus: Floats
    # By campaign: the share of its goal by which it is behind an even delivery since its start.
    shortfalls: Floats
    # By campaign: whether it has not ended, is not paused, and has goal and budget left.
    goes_on: Bools
    # Whether any such campaign has started and is paced.
    paces_revenue: bool

    @cached_property
    def leads(self) -> Floats:
        """By campaign, the largest of its leads: 0 on the line, and 1 or more beyond the band."""
        return np.asarray(np.where(self.remaining > 0, self.surplus / self.bands, 1).max(axis=0))

    @cached_property
    def steps(self) -> Floats:
        """By campaign, how many selections make its lead out of date."""
        steps = np.minimum(_STEP * self.bands, self.remaining) / self.costs
        return np.asarray(np.where(self.lines[0] > 0, steps, np.inf).min(axis=0))

    def after(self, selections: Floats) -> "Progress":
        used = selections * self.costs
        return replace(
            self,
            remaining=self.remaining - used,
            surplus=self.surplus + used * (self.left > 0),
            shortfalls=self.shortfalls - selections / self.lines[0, GOAL].clip(1),
        )


class Lines:
    """The campaigns' terms and accounts as arrays."""

    def __init__(
        self, campaigns: Iterable[Campaign], flights: Mapping[str, tuple[float, float]], zone: str
    ) -> None:
        @cache
        def on_calendar(time_ms: float) -> float:
            within = min(max(time_ms, _CALENDAR_MS[0]), _CALENDAR_MS[1])
            return calendar_time(int(within), zone) if time_ms < np.inf else 0.0

        self.zone, campaigns = zone, sorted(campaigns, key=lambda each: each.number)
        self.numbers: Ints = np.array([0, *(each.number for each in campaigns)])
        self.column_of = {number: at for at, number in enumerate(self.numbers.tolist())}
        terms: list[tuple[float, ...]] = [(0.0,) * 9]
        for each in campaigns:
            start, end = flights[each.id]
            booked = each.booked_ms or 0
            flight = map(on_calendar, (booked, start if each.starts_at else booked, end))
            given = each.goal, each.budget, each.daily_budget, each.cpc, each.cpm
            terms.append((*(term or 0.0 for term in given), *flight, each.status == "active"))
        table = np.array(terms).T
        # An amount that is not set is 0, and so is the end of a flight that has none.
        self.amounts = table[:3]
        self.cpc, self.cpm, self._booked, self._starts, self._ends, self._is_active = table[3:]
        self.is_paced: Bools = self.amounts.sum(axis=0) > 0
        spans = (self._ends - self._starts)[self.is_paced & (self._ends > self._starts)]
        self.steady_ms = min(_STEP_OF_FLIGHT * DAY_MS * spans.min(initial=1), 1000)
        self._accounts = np.zeros((_LINES.stop, len(terms)))
        self._vouching = Vouching(len(terms))

    @property
    def delivered(self) -> Floats:
        return self._accounts[_DELIVERED, :]

    def selections_since(self, day: Floats | float) -> Floats:
        is_since = self._accounts[_DAYS] >= day
        return np.asarray((self._accounts[_SELECTIONS_ON_DAYS] * is_since).sum(axis=0))

    def set_delivery(self, number: int, delivery: CampaignDelivery) -> None:
        days = [*delivery.days, *[0] * (ACCOUNT_DAYS - len(delivery.days))]
        selections, spend = zip(*map(delivery.on, days), strict=True)
        figures = delivery.selections, delivery.spend, *days, *selections, *spend
        self._accounts[:, self.column_of[number]] = *figures, *delivery.recent, *delivery.lines

    def _forecast(self, now_ms: int, now: float, evidence: Evidence) -> Forecast:
        accounts = self._accounts
        # `budget` gives up on a click once its day is no longer kept.
        first_days = now // 1 - np.array(([ACCOUNT_DAYS - 1], [0]))
        chargeable = np.array([*map(self.selections_since, first_days)])
        since_ms = now_ms - (now - first_days) * DAY_MS
        in_doubt = self._vouching.in_doubt(now_ms, evidence.successes, self.delivered)
        # One day's clicks confirm nothing of a later day.
        last_paid = (accounts[_DAYS] * (accounts[_SPEND_ON_DAYS] > 0)).max(axis=0)
        recent = Recent(*accounts[_RECENT]).aged(now_ms)
        recent = recent.doubting(self.selections_since(last_paid + 1))
        return recent.forecast(self.cpc, chargeable, since_ms, in_doubt, evidence)

    def progress(self, now_ms: int, curve: Curve, evidence: Evidence) -> Progress:
        now, accounts, amounts = calendar_time(now_ms, self.zone), self._accounts, self.amounts
        today, flight_ends = now // 1, np.where(self._ends > 0, self._ends, np.inf)
        ends = np.array((self._ends, self._ends, np.minimum(flight_ends, today + 1)))
        starts = curve.clock(np.array((self._starts, self._starts, self._starts.clip(today))))
        finishes = curve.clock(ends)
        spans = np.maximum(finishes - starts, 1e-12)
        # It is 0 for a plain limit, which so has no lead.
        left = (finishes - np.maximum(curve.clock(now), starts)).clip(0) * (amounts > 0)

        click_costs, trial_left, to_come = self._forecast(now_ms, now, evidence)
        spend_today = (accounts[_SPEND_ON_DAYS] * (accounts[_DAYS] == today)).sum(axis=0)
        remaining = amounts - (accounts[_DELIVERED], accounts[_SPEND], spend_today)
        goes_on = ((remaining > 0) | (amounts == 0))[:DAILY_BUDGET].all(axis=0)
        goes_on &= (self._is_active > 0) & (now < flight_ends)
        is_untouched = remaining == amounts
        remaining[BUDGET:] -= to_come

        # A line that was stored for another amount or end is void, and a pause leaves negative
        # ones. The first runs from its start, or from the booking if that came later.
        stored = accounts[_LINES].reshape(3, 3, -1)
        holds = (stored[0] == amounts) & (stored[1] == ends)
        since_booking = (finishes - curve.clock(self._booked)).clip(1e-12, spans)
        is_first = is_untouched & (stored[0] >= 0)
        slopes = np.where(holds, stored[2], amounts / since_booking * is_first)
        is_lost = remaining > slopes * (left + _HOURS_OWED * curve.peak * spans.clip(None, 1))
        np.divide(remaining, left, out=slopes, where=is_lost & (left > 0))
        costs, units = np.ones((2, *amounts.shape))
        costs[BUDGET:] = np.maximum(click_costs + self.cpm / 1000, 1e-300)
        units[BUDGET:] = np.maximum(self.cpc + self.cpm / 1000, 1e-300)
        surplus = slopes * left - remaining
        # A trial is not spread out: the sooner it finds a click, the more of the day is left.
        if (on_trial := trial_left * click_costs > 0).any():
            surplus[DAILY_BUDGET] -= to_come[-1] * on_trial
            daily = remaining[DAILY_BUDGET]
            np.minimum(daily, trial_left * click_costs, out=daily, where=on_trial)
        # A goal that is booked on its first date is not behind for the hours before that.
        span = np.where(self._booked // 1 == self._starts, since_booking[GOAL], spans[GOAL])
        return Progress(
            np.array((amounts, ends, slopes)),
            finishes[GOAL] - span,
            left,
            np.where(amounts > 0, remaining, np.inf),
            costs,
            _BAND_UNITS * units + amounts * np.minimum(_BAND / np.sqrt(spans), _WIDEST_BAND),
            surplus * (left > 0),
            remaining[GOAL] / amounts[GOAL].clip(1) - left[GOAL] / span,
            goes_on,
            bool((goes_on & self.is_paced & (self._starts <= now)).any()),
        )
