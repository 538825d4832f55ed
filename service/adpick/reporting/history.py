"""Turns a ring of running totals into what happened in each period."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from adpick.reporting.late_rewards import pooled_rates
from adpick.reporting.recorder import ADS_PER_READING, take_reading
from adpick.reporting.snapshot import Snapshot
from adpick.store.readings import PERIODS, RING_SIZE, Reading, Ring, Tally

_NOTHING = Tally()


class Period(NamedTuple):
    start: int
    total: Tally
    # By ad number. An ad that is absent was not followed then, unless these add up to `total`.
    ads: dict[int, Tally]


class History:
    def __init__(self, ring: Ring, snapshot: Snapshot) -> None:
        was_reset = ring.epoch != snapshot.head.epoch
        self._ring = ring._replace(version=0, entries=[]) if was_reset else ring
        self._snapshot = snapshot
        self._takes_amounts = snapshot.model.takes_amounts
        self._has_news = snapshot.version > self._ring.version
        self._now = snapshot.now_ms // 1000
        self._started = snapshot.head.started_ms // 1000

    def describe(self, numbers: Sequence[int] | None = None) -> dict[str, Any]:
        """Follows the ads with these numbers, or else those with the largest shares."""
        ids = {ad.number: ad.id for ad in self._snapshot.ads}
        found = self._periods(ids)
        if numbers is None:
            numbers = _largest_shares(found, ids)
        return {
            "resolution": self._ring.seconds,
            "started": self._started,
            "now": self._now,
            "ads": [ids[number] for number in numbers],
            "periods": self._describe(found, numbers),
        }

    def _readings(self) -> dict[int, Reading]:
        readings = self._ring.readings()
        if len(readings) < RING_SIZE:
            readings = {0: Reading(_NOTHING, {})} | readings
        if self._has_news:
            counts = self._snapshot.counts
            open_period = max(self._now // self._ring.seconds, *readings)
            followed = np.isin(counts.number, [n for r in readings.values() for n in r.ads])
            followed[np.argsort(-counts.selections)[:ADS_PER_READING]] = True
            positions = np.flatnonzero(followed)
            readings[open_period] = take_reading(counts, self._takes_amounts, positions)
        return readings

    def _periods(self, living: Collection[int]) -> list[Period]:
        """The periods in which something happened, among the PERIODS that end with the latest."""
        found, seconds = [], self._ring.seconds
        for (_, before), (period, after) in pairwise(self._readings().items()):
            whole = _lists_every_ad(before)
            followed = [number for number in after.ads if whole or number in before.ads]
            changes = {n: after.ads[n].less(before.ads.get(n, _NOTHING)) for n in followed}
            rest = after.total.less(before.total).less(Tally.total(changes.values()))
            if rest.selections < 0:
                # A deleted ad takes all its counts out of the total.
                deleted = before.ads.keys() - after.ads.keys()
                rest = Tally.total([rest, *(before.ads[n] for n in deleted if n not in living)])
            if rest.selections < 0 or (whole and _lists_every_ad(after)):
                rest = _NOTHING
            ads = {number: self._bound(change) for number, change in changes.items()}
            total = Tally.total([self._bound(rest), *ads.values()])
            # Two sums of the same real-valued rewards can differ in their last digits.
            rounding = 1e-13 * abs(after.total.reward)
            if total.selections or total.counted or abs(total.reward) > rounding:
                found.append(Period(period * seconds, total, ads))
        return [period for period in found if period.start > found[-1].start - PERIODS * seconds]

    def _bound(self, tally: Tally) -> Tally:
        """Withdrawals and deletions can take more from a period than it had."""
        reward = tally.reward if self._takes_amounts else max(tally.reward, 0)
        return Tally(max(tally.selections, 0), max(tally.counted, 0), reward, tally.successes)

    def _figures(self, tallies: Sequence[Tally | None]) -> list[dict[str, Any] | None]:
        return [
            tally and {"selections": tally.selections, "reward": tally.reward, "rate": rate}
            for tally, rate in zip(tallies, pooled_rates(tallies, self._takes_amounts), strict=True)
        ]

    def _describe(self, found: Sequence[Period], numbers: Sequence[int]) -> list[dict[str, Any]]:
        absent = [_NOTHING if _lists_every_ad(period) else None for period in found]
        totals = self._figures([period.total for period in found])
        by_ad = [
            self._figures([it.ads.get(number, gap) for it, gap in zip(found, absent, strict=True)])
            for number in numbers
        ]
        described = []
        for period, total, *ads in zip(found, totals, *by_ad, strict=True):
            selections = max(period.total.selections, 1)
            ads = [ad and ad | {"share": ad["selections"] / selections} for ad in ads]
            described.append({"start": period.start, **total, "ads": ads})
        return described


def _largest_shares(found: Iterable[Period], living: Collection[int]) -> list[int]:
    shares: defaultdict[int, float] = defaultdict(float)
    for period in found:
        for number, ad in period.ads.items():
            if number in living:
                shares[number] += ad.selections / max(period.total.selections, 1)
    return sorted(shares, key=lambda number: -shares[number])[:ADS_PER_READING]


def _lists_every_ad(reading: Reading | Period) -> bool:
    return sum(ad.selections for ad in reading.ads.values()) == reading.total.selections
