"""The ad servers' own log by day and ad, to hold the service's report against."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from benchmarks.faults.traffic import ADS, Reward, Visitors, call

PRICES = {ad: Decimal(101 + number) / 1_000 for number, ad in enumerate(ADS)}
_WITHDRAWN_SHARE, _LATE_SHARE = 0.05, 0.02
# A worker's reading of Redis's clock is behind by the time that the last reply took.
_CLOCK_DOUBT_SECONDS = 1.5


class Line(NamedTuple):
    placement: str
    date: str
    ad: str


class Figures(NamedTuple):
    selections: int = 0
    successes: int = 0
    reward: int = 0
    revenue: Decimal = Decimal(0)


class Comparison(NamedTuple):
    rows: int
    # Selections that the report has and the log has not.
    unlogged: int
    # Each wrong row, as logged and as reported.
    wrong: dict[Line, tuple[Figures, Figures]]


class Diary(Visitors):
    """Every decision gets a click, a 0 or a withdrawal. A few are kept back in `late`."""

    def __init__(self, zones: Mapping[str, str], ahead: Callable[[], float], seed: int) -> None:
        """`ahead` gives the seconds by which Redis's clock is ahead of this machine's."""
        super().__init__(seed=seed)
        self.late: list[Reward] = []
        self.keeps_some_back = True
        self.withdrawn = 0
        self._zones, self._ahead = zones, ahead
        self._shown, self._clicked = Counter[Line](), Counter[Line]()
        self._open: dict[str, Line] = {}
        # Requests whose connection broke, by placement and each date that they may fall on.
        self._cut_off = Counter[tuple[str, str]]()

    def react(self, placement: str, ad: str, decision_id: str, waited: float) -> Reward | None:
        reward = super().react(placement, ad, decision_id, waited)
        assert reward is not None
        dates = self._dates(placement, waited)
        # A request that spans a midnight may count on either day. Withdrawn, it is on neither.
        if len(dates) > 1 or self._random.random() < _WITHDRAWN_SHARE:
            self.withdrawn += 1
            return reward._replace(withdrawn=True)
        line = self._open[decision_id] = Line(placement, dates.pop(), ad)
        self._shown[line] += 1
        if self.keeps_some_back and self._random.random() < _LATE_SHARE:
            self.late.append(reward)
            return None
        return reward

    def note_answer(self, reward: Reward, status: str) -> None:
        line = self._open.pop(reward.decision_id, None)
        if line and status != "expired":
            self._clicked[line] += reward.outcome.reward

    def note_cut_off(self, placement: str, waited: float) -> None:
        self._cut_off.update((placement, date) for date in self._dates(placement, waited))

    def compare(self, url: str) -> Comparison:
        """Every figure must be equal, with one exception.

        A worker that is killed may have stored selections that it never answered. So a day may
        have more selections than the log, by at most its requests whose connection broke.
        """
        reported = self._reported(url)
        room, wrong, unlogged = self._cut_off.copy(), {}, 0
        for line in self._shown.keys() | reported.keys():
            clicks, found = self._clicked[line], reported.get(line, Figures())
            logged = Figures(self._shown[line], clicks, clicks, clicks * PRICES[line.ad])
            extra = found.selections - logged.selections
            unlogged += extra
            room[line[:2]] -= max(extra, 0)
            if found[1:] != logged[1:] or extra < 0 or (extra and room[line[:2]] < 0):
                wrong[line] = logged, found
        return Comparison(len(reported), unlogged, wrong)

    def dates(self, placement: str) -> list[str]:
        return sorted({line.date for line in self._shown if line.placement == placement})

    def _reported(self, url: str) -> dict[Line, Figures]:
        return {
            Line(name, row["date"], row["ad"]): Figures(
                row["selections"], row["successes"], row["reward"], Decimal(str(row["revenue"]))
            )
            for name in self._zones
            for row in call(url, "GET", f"/placements/{name}/report")["rows"]
        }

    def _dates(self, placement: str, waited: float) -> set[str]:
        now, zone = time.time() + self._ahead(), ZoneInfo(self._zones[placement])
        moments = (now - waited - _CLOCK_DOUBT_SECONDS, now)
        return {datetime.fromtimestamp(moment, zone).date().isoformat() for moment in moments}
