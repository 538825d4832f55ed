"""Keeps a placement's progress up to date, and no more often than it matters."""

from collections.abc import Mapping

from adpick.bandit.evidence import Evidence
from adpick.choice.pacing.lines import Lines, Progress
from adpick.choice.pacing.traffic import Curve
from adpick.definitions import CampaignDelivery


class Pacer:
    def __init__(self) -> None:
        self.lines = Lines([], {}, "UTC")
        self.curve = Curve({}, 0)
        # The day that the curve is for.
        self.curve_day: int | None = None
        self._progress: Progress | None = None
        # When that was worked out, and by column the deliveries at which it is out of date.
        self._as_of_ms = self._day = 0
        self._outdated_at = self.lines.delivered

    def set_lines(self, lines: Lines, deliveries: Mapping[int, CampaignDelivery]) -> None:
        self.lines, self._progress = lines, None
        for number, delivery in deliveries.items():
            lines.set_delivery(number, delivery)

    def set_traffic(self, requests: Mapping[int, int], today: int) -> None:
        self.curve, self.curve_day, self._progress = Curve(requests, today), today, None

    def set_delivery(self, number: int, delivery: CampaignDelivery) -> None:
        column = self.lines.column_of[number]
        is_click = delivery.selections <= self.lines.delivered[column]
        if self._progress and (is_click or delivery.selections >= self._outdated_at[column]):
            self._progress = None
        self.lines.set_delivery(number, delivery)

    def progress(self, now_ms: int, today: int, evidence: Evidence) -> Progress:
        is_recent = today == self._day and 0 <= now_ms - self._as_of_ms <= self.lines.steady_ms
        if not (self._progress and is_recent):
            self._progress = self.lines.progress(now_ms, self.curve, evidence)
            self._as_of_ms, self._day = now_ms, today
            self._outdated_at = self.lines.delivered + self._progress.steps
        return self._progress
