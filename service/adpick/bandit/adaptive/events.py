"""A journal's events as columns, with each ad as its row."""

from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import NO_SLOT, Journal


class Events(NamedTuple):
    rows: Ints
    times: Floats
    slots: Ints
    codes: Ints
    # What each event added to these counts. A trial is a click or a miss.
    selections: Floats
    clicks: Floats
    trials: Floats

    @property
    def placed(self) -> Floats:
        """1 where the slot and the context are known, and 0 for a reward by ad."""
        return np.where(self.slots == NO_SLOT, 0.0, 1.0)

    def totals(self, rows: int) -> Floats:
        """Clicks and trials by row."""
        return np.array([np.bincount(self.rows, each, rows) for each in (self.clicks, self.trials)])


def traced_shares(events: Events, evidence: Evidence) -> Floats:
    """By row, the share of its clicks that come by decision id, and so with slot and context.

    The effects may expect only that share of a selection's clicks. They would otherwise blame
    the values seen of late for all the clicks that came by ad.
    """
    if not evidence.unanswered_are_misses:
        # A trial then comes with its reward, so both are traced or neither is.
        return np.ones(evidence.rows)
    successes = evidence.all_counts().successes
    traced = successes - evidence.successes_by_ad()
    traced_now = np.bincount(events.rows, events.clicks * events.placed, evidence.rows)
    clicks_now = events.totals(evidence.rows)[0]
    # Few ads have clicks in one review. So each starts from its share so far, moved as the whole
    # placement's has moved of late.
    so_far = (traced.sum() + 1e-9) / (successes.sum() + 1e-9)
    of_late = (traced_now.sum() + so_far) / (clicks_now.sum() + 1.0)
    usual = np.minimum((traced + so_far) / (successes + 1.0) * of_late / so_far, 1.0)
    shares: Floats = (traced_now + usual) / (clicks_now + 1.0)
    return shares


def read_events(journal: Journal, evidence: Evidence) -> Events:
    """The events of the ads that are still there, of which there must be one."""
    numbers = evidence.all_counts().number
    events, order = journal.events, numbers.argsort()
    wanted = events["number"].astype(float)
    rows = order.take(numbers.searchsorted(wanted, sorter=order), mode="clip")
    if not (present := numbers[rows] == wanted).all():
        events, rows = events[present], rows[present]
    selections, clicks = events["selections"].astype(float), events["successes"].astype(float)
    codes = events["codes"].astype(np.uint16)
    return Events(
        rows,
        events["time_ms"].astype(float),
        events["slot"].astype(np.intp),
        codes[:, codes.any(axis=0)].astype(np.intp),
        selections,
        clicks,
        selections if evidence.unanswered_are_misses else clicks + events["failures"],
    )
