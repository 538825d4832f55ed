"""A clock that never steps, and the numbers by which days are stored."""

import time
from datetime import date, timedelta

_OFFSET = time.time() - time.monotonic()
_DAY_ZERO = date(1970, 1, 1)


def steady_ms() -> int:
    """The time of day when this process started, plus the time that has passed since.

    It is a second opinion before anything is dropped for its age.
    """
    return int((time.monotonic() + _OFFSET) * 1000)


def day_number(day: date) -> int:
    """Days since 1970."""
    return (day - _DAY_ZERO).days


def date_of(day: int) -> date:
    return _DAY_ZERO + timedelta(day)
