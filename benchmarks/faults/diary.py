"""The ad servers' own log, to hold the service's reports and accounts against."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from benchmarks.faults.ledger import FINEST, TALLIED, Figures, Ledger, Line, Tally, reported
from benchmarks.faults.terms import CAMPAIGNS, FIRST_TERMS, ZONES, selection_price
from benchmarks.faults.traffic import Request, Reward, Visitors

KINDS = ("rewards", "voids", "conversions", "refunds")
_WITHDRAWN_SHARE, _LATE_SHARE = 0.05, 0.02
# Some decisions are voided, and some convert. Some of those convert again, or get a refund.
_VOIDED_SHARE, _CONVERTED_SHARE, _AGAIN_SHARE = 0.1, 0.1, 0.3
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
    """Every decision gets a click, a 0 or a withdrawal, and some get a void or conversions too.

    A few events are kept back in `late`. Each is sent by `react`, and logged by `note_answer`.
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
        self.tallies = Counter[Tally]()
        # Acknowledged events, by kind.
        self.events = Counter[str]()
        self._time_zones, self._ahead = time_zones, ahead
        # By decision id. Those that are withdrawn never enter.
        self._sales: dict[str, Sale] = {}
        # By decision id: 1 for a click that stands, and 0 for a miss.
        self._outcomes: dict[str, int] = {}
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
        rewards += [rewards[0]._replace(says=says) for says in self._sequels()]
        self._random.shuffle(rewards)
        if self.keeps_some_back and self._random.random() < _LATE_SHARE:
            self.late.append(rewards.pop())
        return rewards

    def note_answer(self, reward: Reward, status: str) -> None:
        sale, says = self._sales.get(reward.decision_id), reward.says
        if status == "expired" or not sale:
            return
        if "conversion" in says:
            value = Decimal(str(says["value"]))
            kind, failures = "refunds" if value < 0 else "conversions", 0
            figures = Figures(conversions=int(value >= 0), value=value)
        else:
            # A void wins, whether it is answered before the click or after.
            before = self._outcomes.get(reward.decision_id)
            after = self._outcomes[reward.decision_id] = says.get("reward", 0) * (before != 0)
            clicks, failures = after - (before == 1), (after == 0) - (before == 0)
            kind = "voids" if "void" in says else "rewards"
            figures = Figures(successes=clicks, reward=clicks, revenue=clicks * sale.click_price)
        self.events[kind] += 1
        self.ledger.add(sale.line, figures)
        added = figures._asdict() | {"failures": failures}
        self.tallies.update({Tally(reward.placement, reward.ad, it): added[it] for it in TALLIED})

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

    def _sequels(self) -> list[dict[str, Any]]:
        """What else is sent about a decision, besides its reward."""
        chance = self._random.random
        sequels: list[dict[str, Any]] = [{"void": True}] if chance() < _VOIDED_SHARE else []
        share, cents = _CONVERTED_SHARE, range(20_000)
        while chance() < share:
            its_id, value = f"{self._random.getrandbits(64):x}", self._random.choice(cents) / 100
            sequels.append({"conversion": its_id, "value": value})
            share, cents = _AGAIN_SHARE, range(-10_000, 10_000)
        return sequels

    def _dates(self, placement: str, waited: float) -> set[str]:
        now, zone = time.time() + self._ahead(), ZoneInfo(self._time_zones[placement])
        moments = (now - waited - _CLOCK_DOUBT_SECONDS, now)
        return {datetime.fromtimestamp(moment, zone).date().isoformat() for moment in moments}


def _selections(line: Line, count: int) -> Figures:
    return Figures(selections=count, revenue=count * selection_price(line.campaign))
