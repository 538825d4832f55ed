"""The ad servers' own log, to hold the service's reports and accounts against."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from benchmarks.faults.ledger import FINEST, Figures, Ledger, Line, reported
from benchmarks.faults.terms import CAMPAIGNS, FIRST_TERMS, ZONES, selection_price
from benchmarks.faults.traffic import Request, Reward, Visitors

_WITHDRAWN_SHARE, _LATE_SHARE = 0.05, 0.02
# The share of requests that ask for one campaign, so that each is served whatever it earns.
_NARROWED_SHARE = 0.3
# A worker's reading of Redis's clock is behind by the time that the last reply took.
_CLOCK_DOUBT_SECONDS = 1.5


class Comparison(NamedTuple):
    rows: int
    # Selections that the report has and the log has not.
    unlogged: int
    # Each wrong row or account, as logged and as reported.
    wrong: dict[str, tuple[object, object]]


class Sale(NamedTuple):
    """A selection's terms at the time."""

    line: Line
    click_price: Decimal


class Diary(Visitors):
    """Every decision gets a click, a 0 or a withdrawal. A few are kept back in `late`.

    A kind of event is sent by `react`, and enters the log by `_effect`.
    """

    def __init__(
        self, time_zones: Mapping[str, str], ahead: Callable[[], float], seed: int
    ) -> None:
        """`ahead` gives the seconds by which Redis's clock is ahead of this machine's."""
        super().__init__(seed=seed)
        self.terms = FIRST_TERMS
        self.late: list[Reward] = []
        self.keeps_some_back = False
        self.withdrawn = 0
        self.ledger = Ledger(Figures)
        self._time_zones, self._ahead = time_zones, ahead
        # By decision id. Those that are withdrawn never enter.
        self._sales: dict[str, Sale] = {}
        # Requests whose connection broke, by placement, zone and each date that they may fall on.
        self._cut_off = Counter[tuple[str, str | None, str]]()

    def request(self, placement: str) -> Request:
        request = super().request(placement) | {"zone": self._random.choice([*ZONES, None])}
        if self._random.random() < _NARROWED_SHARE:
            request["only"] = {"campaign": [self._random.choice(CAMPAIGNS)]}
        return request

    def react(self, request: Request, reply: Any, waited: float) -> list[Reward]:
        rewards = super().react(request, reply, waited)
        placement, ad = request["placement"], reply["ad"]
        dates = self._dates(placement, waited)
        # A request that spans a midnight may count on either day. Withdrawn, it is on neither.
        if len(dates) > 1 or self._random.random() < _WITHDRAWN_SHARE:
            self.withdrawn += 1
            return [Reward(placement, ad, reply["decision_id"], {"shown": False})]
        line = Line(placement, dates.pop(), ad, request["zone"], self.terms.campaign_of.get(ad))
        self._sales[reply["decision_id"]] = Sale(line, self.terms.click_price(ad))
        self.ledger.add(line, _selections(line, 1))
        if self.keeps_some_back and self._random.random() < _LATE_SHARE:
            self.late += rewards
            return []
        return rewards

    def note_answer(self, reward: Reward, status: str) -> None:
        if status != "expired" and (sale := self._sales.get(reward.decision_id)):
            self.ledger.add(sale.line, _effect(reward, sale))

    def note_cut_off(self, request: Request, waited: float) -> None:
        where = request["placement"], request["zone"]
        self._cut_off.update((*where, date) for date in self._dates(where[0], waited))

    def compare(self, url: str) -> Comparison:
        """Every figure of every split, and every account, must be equal, with one exception.

        A worker that is killed may have stored selections that it never answered. So a zone's day
        may have more selections than the log, by at most its requests whose connection broke.
        The finest split shows where they fell, and all else must agree with that.
        """
        placements, room = [*self._time_zones], self._cut_off.copy()
        expected, rows = Ledger(Figures, self.ledger), reported(url, placements, FINEST)
        for names, found in rows.items():
            line = Line._make(names)
            place = line.placement, line.zone, line.date
            unanswered = min(max(found.selections - expected[line].selections, 0), room[place])
            room[place] -= unanswered
            expected.add(line, _selections(line, unanswered))
        unlogged = self._cut_off.total() - room.total()
        return Comparison(len(rows), unlogged, dict(expected.differences(url, placements)))

    def dates(self, placement: str) -> list[str]:
        return sorted({line.date for line in self.ledger if line.placement == placement})

    def _dates(self, placement: str, waited: float) -> set[str]:
        now, zone = time.time() + self._ahead(), ZoneInfo(self._time_zones[placement])
        moments = (now - waited - _CLOCK_DOUBT_SECONDS, now)
        return {datetime.fromtimestamp(moment, zone).date().isoformat() for moment in moments}


def _selections(line: Line, count: int) -> Figures:
    return Figures(selections=count, revenue=count * selection_price(line.campaign))


def _effect(reward: Reward, sale: Sale) -> Figures:
    """What an acknowledged event adds to its selection's line."""
    clicks = reward.says["reward"]
    return Figures(successes=clicks, reward=clicks, revenue=clicks * sale.click_price)
