"""Pacing's clock. It counts days, and within a day runs as fast as requests usually come."""

from collections.abc import Mapping

import numpy as np

from adpick import times
from adpick.bandit.counts import Floats

HOURS = 24
DAYS_KEPT = 14
# By age in days, the oldest first. The same day of the week says most about today.
_WEIGHTS = np.where(np.arange(DAYS_KEPT, 0, -1) % 7, 1.0, 10.0)
# This share of a day passes evenly, so that the clock never stands still.
_EVEN = 0.05
# What an hour has beyond this share of its day is a burst, such as a mailing. It may come at any
# minute, so it passes as the hour begins.
_BURST = 0.1
# The start of each hour and a moment later, and then midnight.
_EDGES = np.append(np.add.outer(np.arange(HOURS), (0, 1e-6)), HOURS) / HOURS
# The share of a day that is taken to come in one hour, until a day has been seen.
_FIRST_PEAK = 0.25


def calendar_time(time_ms: int, zone: str) -> float:
    """Days since 1970 in that zone, and the part of the day that has passed, however long it is."""
    day = times.day_of(time_ms, zone)
    start, end = times.day_start_ms(day, zone), times.day_start_ms(day + 1, zone)
    return day + (time_ms - start) / max(end - start, 1)


class Curve:
    """The course of one day's traffic, as the days before it suggest. With none, it is even."""

    def __init__(self, requests: Mapping[int, int], today: int) -> None:
        """`requests` are by the hour: `HOURS` × the calendar time, rounded down."""
        hours = np.arange((today - DAYS_KEPT) * HOURS, today * HOURS).reshape(-1, HOURS)
        counts = np.array([[requests.get(hour, 0) for hour in day] for day in hours.tolist()])
        # The hours before the first request were not watched, which is not to say they were quiet.
        watched = (hours >= min(requests, default=0)) & counts.any(axis=1, keepdims=True)
        # Each day is measured against its own mean, so that one flood cannot outweigh the rest.
        shapes = counts * watched.sum(axis=1, keepdims=True) / counts.sum(axis=1)[:, None].clip(1)
        weights = _WEIGHTS @ watched
        usual = np.divide(_WEIGHTS @ shapes, weights, out=np.ones(HOURS), where=weights > 0)
        shares = (1 - _EVEN) * usual / usual.sum() + _EVEN / HOURS
        bursts = (shares - _BURST).clip(0)
        self._passed = np.append(0, np.column_stack((bursts, shares - bursts)).cumsum())
        # The share of a day's requests that its busiest hour usually has, whenever that is.
        peaks = shapes.max(axis=1)[watched.any(axis=1)] / HOURS
        self.peak = float(np.median(peaks)) if len(peaks) else _FIRST_PEAK

    def clock(self, moments: Floats | float) -> Floats:
        """Pacing's clock at these calendar times."""
        parts, days = np.modf(moments)
        return np.asarray(days + np.interp(parts, _EDGES, self._passed))
