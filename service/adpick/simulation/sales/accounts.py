"""What scripts/_campaigns.lua, _delivery.lua and _traffic.lua keep for campaigns, in memory."""

from collections import Counter

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.catalogue import Catalogue
from adpick.choice.pacing.late_clicks import CLICKS_BY_CHANCE, DAY_MS, Recent
from adpick.choice.pacing.lines import ACCOUNT_DAYS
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
        self._recent = Recent(*np.zeros((len(Recent._fields), len(catalogue.ads))))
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
        for sums in (recent.selections, recent.awaited, recent.unconfirmed):
            sums[:] += counts
        progress = self._catalogue.progress(now_ms)
        self._publish(now_ms, counts, progress.lines if progress else None)

    def add_clicks(self, now_ms: int, rows: Ints, selected_ms: Ints, prices: Floats) -> None:
        places, counts = (selected_ms // DAY_MS - FIRST_DAY, rows), self._by_row(rows)
        np.add.at(self.clicks, places, 1)
        np.add.at(self.spend, places, prices[rows])
        recent = self._recent = self._recent.aged(now_ms)
        longest = 2 * CLICKS_BY_CHANCE * recent.selections / (recent.clicks + 1)
        ends_gap = (counts > 0) & (recent.unconfirmed > np.maximum(longest, recent.gap))
        recent.gap[ends_gap], recent.gap_end_ms[ends_gap] = recent.unconfirmed[ends_gap], now_ms
        recent.unconfirmed[ends_gap] = 0
        recent.clicks[:] += counts
        from_gap = self._by_row(rows[selected_ms <= recent.gap_end_ms[rows]])
        recent.gap[:] = (recent.gap - recent.selections * from_gap / recent.clicks.clip(1)).clip(0)
        recent.unconfirmed[:] = (recent.unconfirmed - longest * counts).clip(0)
        recent.spend[:] += counts * prices
        np.add.at(recent.delays_ms, rows, now_ms - selected_ms)
        self._publish(now_ms, counts, None)

    def _by_row(self, rows: Ints) -> Ints:
        return np.bincount(rows, minlength=self.spend.shape[1])

    def _publish(self, now_ms: int, changed: Ints, lines: Floats | None) -> None:
        latest_days = range(now_ms // DAY_MS - FIRST_DAY + 1)[-ACCOUNT_DAYS:]
        for row in np.flatnonzero(changed[: self._count]).tolist():
            selections, spend = self.selections[:, row], self.spend[:, row]
            before = self._catalogue.campaigns.delivery(row + 1)
            delivery = CampaignDelivery(
                int(selections.sum()),
                spend.sum(),
                {FIRST_DAY + day: (int(selections[day]), spend[day]) for day in latest_days},
                tuple(sums[row] for sums in self._recent),
                before.lines if lines is None else tuple(lines[..., row + 1].ravel()),
            )
            self._catalogue.set_campaign_delivery(row + 1, delivery)
