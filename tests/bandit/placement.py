"""A placement under the adaptive model, with its counts and journal kept the plain way."""

from dataclasses import replace

import numpy as np

from adpick.bandit.adaptive import Adaptive
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import EVENT, NO_SLOT, Journal
from adpick.bandit.model import Segment
from adpick.definitions import PlacementSettings

SELECTIONS, CLICKS = 0, 1


def count(evidence, rows, slots, what):
    """Adds one for each row and slot, by setting the ads' whole records as a mirror does."""
    changed, at = np.unique(rows, return_inverse=True)
    added = np.zeros((len(changed), max(evidence.slots, slots.max(initial=0) + 1), 3))
    np.add.at(added, (at, slots, what), 1)
    old = evidence.counts(changed)
    totals = np.column_stack((old.selections, old.successes, evidence.failures(changed)))
    totals += added.sum(axis=1)
    added[:, : evidence.slots] += evidence.by_slot(changed)
    rest = old.success_mean, old.success_scatter, evidence.successes_by_ad()[changed], 0 * changed
    records = np.column_stack((totals, *rest, *added.transpose(1, 0, 2)[1:]))
    for row, record in zip(changed.tolist(), records.tolist(), strict=True):
        evidence.set_counts(row, record)


class Placement:
    def __init__(self, ads, seed=1, memory=b"", **settings):
        self.rng = np.random.default_rng(seed)
        settings.setdefault("known_zones", settings.get("zones", ()))
        self.model = Adaptive(PlacementSettings("adaptive", **settings), memory)
        self.evidence = Evidence(self.model.settings.unanswered_are_misses)
        self.events, self.new_values, self.now_ms = [], [], 1_800_000_000_000
        for row in range(ads):
            self.evidence.set_ad(row, row + 1, 0, 0)

    @classmethod
    def with_counts(cls, successes, misses, **options):
        placement = cls(len(successes), **options)
        for row, (clicks, others) in enumerate(zip(successes, misses, strict=True)):
            placement.evidence.set_counts(row, (clicks + others, clicks, 0, 1, 0))
        return placement

    @property
    def rows(self):
        return np.arange(self.evidence.rows)

    def configure(self, **settings):
        self.model = Adaptive(replace(self.model.settings, **settings), self.model.memory())

    def review(self, has_more=False):
        events = np.concatenate([np.zeros(0, EVENT), *self.events], dtype=EVENT)
        journal = Journal(events, self.new_values, self.now_ms, has_more)
        memory = self.model.review(self.evidence.copy(), journal).memory()
        self.model = Adaptive(self.model.settings, memory)
        self.events, self.new_values = [], []
        return self

    def posterior(self, rows=None, context=None, bids=None, zone=0):
        codes = self.model.encode(context or {}).codes
        rows = self.rows if rows is None else rows
        return self.model.posterior(self.evidence, rows, [Segment(zone, codes, len(rows))], bids)

    def belief(self):
        return self.model.belief(self.evidence, self.rows)

    def choose(self, requests, rows=None, context=None, bids=None):
        rows = self.rows if rows is None else rows
        draws = self.posterior(rows, context, bids).draw(self.rng, requests)
        return rows[(draws if bids is None else draws * bids).argmax(axis=1)]

    def shares(self, context=None, bids=None):
        chosen = self.choose(4000, None, context, bids)
        return np.bincount(chosen, minlength=self.evidence.rows) / len(chosen)

    def show(self, rows, context=None, slot=0, zone=0):
        """Counts these selections, and returns their events."""
        audience = self.model.encode(context or {})
        self.new_values += audience.new_values * len(rows)
        events = np.zeros(len(rows), EVENT)
        events["number"] = self.evidence.counts(rows).number
        events["time_ms"] = self.now_ms + np.arange(len(rows))
        events["codes"][:, : len(audience.codes)] = audience.codes
        events["slot"], events["zone"], events["selections"] = slot, zone, 1
        self.now_ms += len(rows)
        count(self.evidence, rows, np.full(len(rows), slot), SELECTIONS)
        self.events.append(events)
        return events

    def click(self, selections, rows, by_ad=False):
        events = selections.copy()
        events["selections"], events["successes"] = 0, 1
        count(self.evidence, rows, events["slot"].astype(np.intp), CLICKS)
        if by_ad:
            events["slot"], events["time_ms"] = NO_SLOT, self.now_ms
            events["codes"], events["zone"] = 0, 0
            self._count_by_ad(rows)
        self.events.append(events)

    def convert(self, selections, values=0.0):
        """A negative value is a refund."""
        events = selections.copy()
        events["selections"], events["value"] = 0, values
        events["conversions"] = events["value"] >= 0
        numbers = self.evidence.all_counts().number.tolist()
        for number, *added in events[["number", "conversions", "value"]].tolist():
            row = numbers.index(number)
            self.evidence.set_converted(row, *(self.evidence.converted(row) + added))
        self.events.append(events)

    def _count_by_ad(self, rows):
        counts = self.evidence.all_counts()
        by_ad = self.evidence.successes_by_ad() + np.bincount(rows, minlength=len(self.rows))
        for row in set(rows.tolist()):
            record = (counts.selections[row], counts.successes[row], 0, 1, 0, by_ad[row], 0)
            self.evidence.set_counts(row, record)

    def serve(self, rates, rounds, rows=None, context=None, bids=None, batch=200, by_ad=False):
        """Returns each ad's share of the selections."""
        total = np.zeros(self.evidence.rows)
        for _ in range(rounds // batch):
            if self.model.review_due(self.evidence):
                self.review()
            chosen = self.choose(batch, rows, context, bids)
            clicked = self.rng.random(batch) < rates[chosen]
            self.click(self.show(chosen, context)[clicked], chosen[clicked], by_ad)
            total += np.bincount(chosen, minlength=len(total))
        return total / rounds
