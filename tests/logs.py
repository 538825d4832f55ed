"""Reads a placement's decision log over HTTP, and holds it against the report."""

from harness.logged import SPLITS, added_up
from tests.caller import accepted


def log_page(home, **params):
    return accepted(home.http.get(f"{home.path}/log", params=params))


def read_log(home, after=None, limit=10_000):
    """The events to the end, how many were missed, and the cursor."""
    events, missed = [], 0
    while True:
        page = log_page(home, limit=limit, **{"after": after} if after else {})
        assert len(page["events"]) <= limit
        events, missed, after = events + page["events"], missed + page["missed"], page["next"]
        if not page["remaining"]:
            return events, missed, after


def events_as_reported(home):
    """The whole log, which must add up to the report."""
    events, missed, _ = read_log(home)
    assert missed == 0
    assert added_up(events) == added_up(home.report(by=",".join(SPLITS)))
    return events


def kinds(events):
    """Each event's type, and the selections that it added."""
    return [(event["type"], event["selections"]) for event in events]
