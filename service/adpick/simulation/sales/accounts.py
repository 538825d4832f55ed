"""What scripts/_campaigns.lua and _traffic.lua keep for campaigns, in memory."""

from collections import Counter

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.catalogue import Catalogue
from adpick.choice.pacing.late_clicks import DAY_MS, Recent
from adpick.choice.pacing.traffic import HOURS
from adpick.definitions import CampaignDelivery
from adpick.simulation.store import FIRST_DAY


class Accounts:
    """Row i holds the one ad of campaign i + 1."""

    def __init__(self, catalogue: Catalogue, days: int) -> None:
        self._catalogue = catalogue
        self._count = len(catalogue.settings.campaigns)
        # By the day of the selection, and row.
        self.selections, self.clicks, self.spend = np.zeros((3, days, len(catalogue.ads)))
        self._recent = Recent(*np.zeros((6, len(catalogue.ads))))
        self._traffic = Counter[int]()

    def add_requests(self, now_ms: int, requests: int) -> None:
        pacer, today = self._catalogue.campaigns.pacer, now_ms // DAY_MS
        if pacer.curve_day != today:
            pacer.set_traffic(self._traffic, today)
        if requests:
            self._traffic[now_ms * HOURS // DAY_MS] += requests

    def add_selections(self, now_ms: int, rows: Ints, prices: Floats) -> None:
        """`prices` are by row."""
        day, counts = now_ms // DAY_MS - FIRST_DAY, self._by_row(rows)
        self.selections[day] += counts
        self.spend[day] += counts * prices
        recent = self._recent = self._recent.aged(now_ms)
        recent.selections[:] += counts
        recent.awaited[:] += counts
        progress = self._catalogue.progress(now_ms)
        self._publish(now_ms, counts, progress.lines if progress else None)

    def add_clicks(self, now_ms: int, rows: Ints, selected_ms: Ints, prices: Floats) -> None:
        places, counts = (selected_ms // DAY_MS - FIRST_DAY, rows), self._by_row(rows)
        np.add.at(self.clicks, places, 1)
        np.add.at(self.spend, places, prices[rows])
        recent = self._recent = self._recent.aged(now_ms)
        recent.clicks[:] += counts
        recent.spend[:] += counts * prices
        np.add.at(recent.delays_ms, rows, now_ms - selected_ms)
        self._publish(now_ms, counts, None)

    def _by_row(self, rows: Ints) -> Ints:
        return np.bincount(rows, minlength=self.spend.shape[1])

    def _publish(self, now_ms: int, changed: Ints, lines: Floats | None) -> None:
        today, day = now_ms // DAY_MS, now_ms // DAY_MS - FIRST_DAY
        for row in np.flatnonzero(changed[: self._count]).tolist():
            selections, spend = self.selections[:, row], self.spend[:, row]
            before = self._catalogue.campaigns.delivery(row + 1)
            delivery = CampaignDelivery(
                int(selections.sum()),
                spend.sum(),
                {today: (int(selections[day]), spend[day])},
                tuple(sums[row] for sums in self._recent),
                before.lines if lines is None else tuple(lines[..., row + 1].ravel()),
            )
            self._catalogue.set_campaign_delivery(row + 1, delivery)
