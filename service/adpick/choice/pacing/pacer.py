"""Keeps a placement's progress up to date, and no more often than it matters."""

from collections.abc import Mapping

from adpick.bandit.evidence import Evidence
from adpick.choice.pacing.lines import BUDGET, Lines, Progress
from adpick.choice.pacing.traffic import Curve
from adpick.definitions import CampaignDelivery


class Pacer:
    def __init__(self) -> None:
        self.lines = Lines([], {}, "UTC")
        self.curve = Curve({}, 0)
        # The day that the curve is for.
        self.curve_day: int | None = None
        self._progress: Progress | None = None
        # When that was worked out, and by column how many selections' worth it is out by.
        self._as_of_ms = self._day = 0
        self._moved: list[float] = []

    def set_lines(self, lines: Lines, deliveries: Mapping[int, CampaignDelivery]) -> None:
        self.lines, self._progress = lines, None
        for number, delivery in deliveries.items():
            lines.set_delivery(number, delivery)

    def set_traffic(self, requests: Mapping[int, int], today: int) -> None:
        self.curve, self.curve_day, self._progress = Curve(requests, today), today, None

    def set_delivery(self, number: int, old: CampaignDelivery, new: CampaignDelivery) -> None:
        self.lines.set_delivery(number, new)
        if progress := self._progress:
            column = self.lines.column_of[number]
            paid_for = abs(new.spend - old.spend) / progress.costs.item(BUDGET, column)
            self._moved[column] += max(abs(new.selections - old.selections), paid_for)
            if self._moved[column] >= progress.steps.item(column):
                self._progress = None

    def progress(self, now_ms: int, today: int, evidence: Evidence) -> Progress:
        is_recent = today == self._day and 0 <= now_ms - self._as_of_ms <= self.lines.steady_ms
        if not (self._progress and is_recent):
            self._progress = self.lines.progress(now_ms, self.curve, evidence)
            self._as_of_ms, self._day = now_ms, today
            self._moved = [0.0] * len(self.lines.numbers)
        return self._progress
