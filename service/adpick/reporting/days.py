"""The days that reports cover, and how their figures are written. A day counts from 1970."""

from datetime import date

from adpick.choice.terms import day_of
from adpick.clock import day_number
from adpick.store.reports import Sums


def between(start: date | None, end: date | None) -> range:
    """Both ends are included. None is no bound."""
    return range(day_number(start or date.min), day_number(end or date.max) + 1)


def latest(count: int, now_ms: int, zone: str) -> range:
    """Today and the days before it, `count` in all.

    Later days are included, since a change of time zone can leave selections in tomorrow.
    """
    end = between(None, None).stop
    return range(day_of(now_ms, zone) - count + 1 if count else end, end)


def earnings(sums: Sums) -> tuple[float, float]:
    """The reward and the revenue, without the last digit's noise: 3 × 0.1 is written 0.3."""
    return _tidy(sums.reward), _tidy(sums.revenue)


def _tidy(amount: float) -> float:
    tidy = float(f"{amount:.15g}")
    return int(tidy) if tidy.is_integer() and abs(tidy) < 2**53 else tidy
