"""Times as operators write them, and a placement's days."""

import math
import re
from datetime import date, datetime, time
from functools import lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from adpick.clock import date_of, day_number

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d:\d\d(\.\d+)?"
_OFFSET = r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
# tzdata's list, since a machine's own has names such as `localtime` that differ between replicas.
# `Factory` is its placeholder for no zone. JavaScript's Intl refuses both.
_TIME_ZONES = frozenset(files("tzdata").joinpath("zones").read_text().split()) - {"Factory"}


def checked_time_zone(name: str) -> str:
    if name not in _TIME_ZONES:
        raise ValueError(f"{name!a:.60} is not an IANA time zone, such as Europe/Berlin or UTC")
    return name


def checked_time(text: str) -> str:
    start_ms(text, "UTC")
    return text


def start_ms(text: str, zone: str) -> int:
    """The first millisecond in which an ad may be shown. Raises ValueError for bad text."""
    return _instant_ms(text, zone, days_later=0)


def end_ms(text: str, zone: str) -> int:
    """The first millisecond in which it may no longer be shown. A date includes that day."""
    return _instant_ms(text, zone, days_later=1)


@lru_cache(maxsize=4_096)
def day_in(text: str) -> float:
    """A date's day number. It is NaN for a time, which is the same in every zone."""
    return day_number(date.fromisoformat(text)) if re.fullmatch(_DATE, text) else math.nan


def day_of(time_ms: int, zone: str) -> int:
    """Days since 1970 in that zone."""
    return day_number(datetime.fromtimestamp(time_ms // 1000, ZoneInfo(zone)).date())


@lru_cache(maxsize=256)
def day_start_ms(day: int, zone: str) -> int:
    """Where the clocks skip midnight, a day starts when they do."""
    start = date_of(min(day, day_number(date.max)))
    return round(datetime.combine(start, time(), ZoneInfo(zone)).timestamp() * 1000)


# The ads of a campaign share their dates.
@lru_cache(maxsize=4_096)
def _instant_ms(text: str, zone: str, days_later: int) -> int:
    upper = text.upper()
    try:
        if re.fullmatch(_DATE, upper):
            return day_start_ms(day_number(date.fromisoformat(upper)) + days_later, zone)
        if re.fullmatch(_DATE + _TIME + _OFFSET, upper):
            return round(datetime.fromisoformat(upper).timestamp() * 1000)
    except ValueError as error:
        raise ValueError(f"{text!r:.60} is not on the calendar or the clock: {error}") from None
    if re.fullmatch(_DATE + _TIME, upper):
        raise ValueError(f"{text!r:.60} has no offset; add one, such as Z or +01:00")
    raise ValueError(
        f"{text!r:.60} is neither a date, such as 2027-03-01, nor a time with an offset, "
        "such as 2027-03-01T09:00:00+01:00"
    )
