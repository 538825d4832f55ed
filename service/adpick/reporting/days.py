"""The days that reports cover. A day counts from 1970."""

from datetime import date

from adpick.clock import day_number
from adpick.times import day_of


def between(start: date | None, end: date | None) -> range:
    """Both ends are included. None is no bound."""
    return range(day_number(start or date.min), day_number(end or date.max) + 1)


def latest(count: int, now_ms: int, zone: str) -> range:
    """Today and the days before it, `count` in all.

    Later days are included, since a change of time zone can leave selections in tomorrow.
    """
    end = between(None, None).stop
    return range(day_of(now_ms, zone) - count + 1 if count else end, end)
