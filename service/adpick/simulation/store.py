"""What Redis does for the service, in memory: counts, deliveries, the journal and the clock."""

from collections import Counter
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.evidence import RECORD_LENGTH, Evidence
from adpick.bandit.journal import EVENT, Journal
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import EMPTY
from adpick.definitions import Ad, Delivery, PlacementSettings
from adpick.limits import ADS_PER_PLACEMENT
from adpick.simulation.world import World

_DAY_MS = 86_400_000
# Runs start at midnight, on Monday 4 January 2027.
_START_MS = 20_822 * _DAY_MS
# The calendar ends with the year 9999, so the clock stops a little before.
_LAST_MS = 2_900_000 * _DAY_MS
_NEVER = np.iinfo(np.intp).max
# A kind of event is what it adds to these. The first three begin the record that
# `Evidence.set_counts` takes, and follow again for each later slot.
_ADDED = ("selections", "successes", "failures", "conversions")
_Event: TypeAlias = tuple[int, int, int, int]
_SELECTION, _CLICK, _VOID, _CONVERSION = (1, 0, 0, 0), (0, 1, 0, 0), (0, -1, 1, 0), (0, 0, 0, 1)


class Impressions(Struct, gc=False):
    rows: Ints
    # Round × the slots of a page + slot.
    places: Ints
    # By selection: the zone's number, and then the attributes' codes. None where the model reads
    # neither.
    codes: Ints | None
    # Only conversions have these.
    values: Floats | None = None

    def take(self, which: Ints | Bools) -> "Impressions":
        codes = None if self.codes is None else self.codes[which]
        values = None if self.values is None else self.values[which]
        return Impressions(self.rows[which], self.places[which], codes, values)


def _joined(parts: list[Impressions]) -> Impressions:
    codes = [part.codes for part in parts if part.codes is not None]
    values = [part.values for part in parts if part.values is not None]
    return Impressions(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.places for part in parts]),
        np.concatenate(codes) if codes else None,
        np.concatenate(values) if values else None,
    )


class _Late:
    """Events of one kind that are on their way, and the batch at whose end each arrives."""

    def __init__(self) -> None:
        self._waiting: Impressions | None = None
        self._arrivals: Ints = np.zeros(0, np.intp)
        self._next_arrival = _NEVER

    def add(self, events: Impressions, arrivals: Ints) -> None:
        self._waiting = _joined([self._waiting, events]) if self._waiting else events
        self._arrivals = np.append(self._arrivals, arrivals)
        self._next_arrival = self._arrivals.min(initial=_NEVER)

    def arrived(self, batch: int) -> Impressions | None:
        return self._remove(self._arrivals <= batch) if self._next_arrival <= batch else None

    def drop(self, row: int) -> None:
        if self._waiting:
            self._remove(self._waiting.rows == row)

    def _remove(self, which: Bools) -> Impressions:
        assert self._waiting
        removed, self._waiting = self._waiting.take(which), self._waiting.take(~which)
        self._arrivals = self._arrivals[~which]
        self._next_arrival = self._arrivals.min(initial=_NEVER)
        return removed


class SimulatedStore:
    """A selection enters the counts when its batch ends, and is a miss until its click arrives."""

    def __init__(
        self,
        world: World,
        settings: PlacementSettings,
        keeps_journal: bool,
        sends_labels: bool = True,
    ) -> None:
        self.catalogue = Catalogue(settings)
        self.new_values: list[tuple[str, str]] = []
        self._world, self._scenario = world, world.scenario
        self._slots = len(world.scenario.slots)
        self._labels = world.labels if sends_labels else {}
        self._ads_so_far = 0
        self._numbers = np.zeros(world.scenario.all_ads, np.int64)
        # By row, and the rows whose records the catalogue's evidence does not have yet.
        self._records: dict[int, list[int]] = {}
        self._changed: set[int] = set()
        # The selections and the clicks of this batch.
        self._held: list[tuple[Impressions, Impressions | None]] = []
        # Every slot of the latest pages.
        self._latest: Impressions
        self._late = {kind: _Late() for kind in (_CLICK, _VOID, _CONVERSION)}
        self._batches = 0
        # What was counted since the last review, each with its kind, and the same as events.
        self._counted: list[tuple[Impressions, _Event]] | None = [] if keeps_journal else None
        self._events: list[NDArray[np.void]] = []
        for row in range(world.scenario.all_ads):
            self._add_ad(row)

    @property
    def evidence(self) -> Evidence:
        """The catalogue's, brought up to date with the records that changed, as a mirror's is."""
        self._sync()
        return self.catalogue.evidence

    def clock_ms(self, now: int) -> int:
        """The time of that round."""
        return min(_START_MS + now * _DAY_MS // self._scenario.rounds_per_day, _LAST_MS)

    def hold(self, now: int, pages: Ints, clicked: Bools, codes: Ints | None) -> None:
        """Takes rows and clicks by request and slot, and codes by request.

        The selections count against caps at once, on the day of the round `now`.
        """
        first = now * self._slots
        if codes is not None:
            codes = codes.repeat(self._slots, axis=0)
        self._latest = shown = Impressions(
            pages.ravel(), np.arange(first, first + pages.size), codes
        )
        clicks = shown.take(at) if len(at := clicked.ravel().nonzero()[0]) else None
        if shown.rows[shown.rows.argmin()] == EMPTY:
            shown = shown.take(shown.rows != EMPTY)
        self._held.append((shown, clicks))
        if self.catalogue.capped:
            self._deliver(Counter(shown.rows.tolist()), self.clock_ms(now))

    def void(self, places: Ints) -> None:
        """Takes the places of the robot's clicks in the latest pages, flattened."""
        if robot := self._scenario.robot:
            arrival = self._batches + robot.void_after // self._scenario.batch
            self._late[_VOID].add(self._latest.take(places), np.full(len(places), arrival))

    def convert(self, places: Ints, values: Floats, delays: Floats) -> None:
        """Takes places as `void` does, and delays in rounds."""
        if len(places):
            conversions = self._latest.take(places)
            conversions.values = values
            arrivals = self._batches + (delays // self._scenario.batch).astype(np.intp)
            self._late[_CONVERSION].add(conversions, arrivals)

    def end_batch(self, rng: np.random.Generator) -> None:
        for shown, clicks in self._held:
            self._count(shown, _SELECTION)
            if clicks and (self._scenario.click_delay or self._scenario.clicks_every):
                self._delay(rng, clicks)
            elif clicks:
                self._count(clicks, _CLICK)
        self._held.clear()
        for kind, late in self._late.items():
            if arrived := late.arrived(self._batches):
                self._count(arrived, kind)
        self._batches += 1

    def replace(self, row: int) -> None:
        """Puts the world's new ad in the row. The old one's uncounted events are dropped."""
        self._sync()
        self._write_events()
        self._add_ad(row)
        self._held = [
            (shown.take(shown.rows != row), clicks and clicks.take(clicks.rows != row))
            for shown, clicks in self._held
        ]
        for late in self._late.values():
            late.drop(row)

    def take_journal(self, now: int) -> Journal:
        self._write_events()
        events = np.concatenate(self._events, dtype=EVENT) if self._events else np.zeros(0, EVENT)
        journal = Journal(events, self.new_values, self.clock_ms(now))
        self._events, self.new_values = [], []
        return journal

    def _add_ad(self, row: int) -> None:
        # As in the store, an ad's number ends in its row.
        self._ads_so_far += 1
        self._numbers[row] = number = self._ads_so_far * ADS_PER_PLACEMENT + row
        self._records[row] = [0] * RECORD_LENGTH
        clicks, impressions = self._world.priors[row]
        has_bids = self._scenario.bids or self._scenario.bid_spread
        bid = self._world.bids[row] if has_bids else None
        labels = {key: str(values[row]) for key, values in self._labels.items()}
        ad = Ad(number, str(number), "active", bid, clicks, impressions - clicks, labels=labels)
        self.catalogue.put(row, ad)

    def _sync(self) -> None:
        set_counts, records = self.catalogue.evidence.set_counts, self._records
        for row in self._changed:
            set_counts(row, records[row])
        self._changed.clear()

    def _deliver(self, selections: Counter[int], now_ms: int) -> None:
        catalogue = self.catalogue
        for row in catalogue.capped.intersection(selections):
            total = catalogue.delivery(row).total + selections[row]
            today = catalogue.delivered_today(row, now_ms) + selections[row]
            catalogue.set_delivery(row, Delivery(total, catalogue.day(now_ms), today))

    def _count(self, counted: Impressions, kind: _Event) -> None:
        for column in range(3):
            if kind[column]:
                self._add_to_records(counted, column, kind[column])
        if counted.values is not None:
            evidence = self.catalogue.evidence
            for row, value in zip(counted.rows, counted.values, strict=True):
                evidence.set_converted(row, *(evidence.converted(row) + np.array((1, value))))
        if self._counted is not None:
            self._counted.append((counted, kind))

    def _add_to_records(self, counted: Impressions, column: int, added: int) -> None:
        records, rows = self._records, counted.rows.tolist()
        for row in rows:
            records[row][column] += added
        self._changed.update(rows)
        if self._slots > 1:
            slots = counted.places % self._slots
            later = slots.nonzero()
            ends = RECORD_LENGTH + 3 * slots[later]
            for row, end in zip(counted.rows[later].tolist(), ends.tolist(), strict=True):
                if len(record := records[row]) < end:
                    record += [0] * (end - len(record))
                record[end - 3 + column] += added

    def _delay(self, rng: np.random.Generator, clicks: Impressions) -> None:
        batch, arrivals = self._scenario.batch, np.full(len(clicks.rows), self._batches)
        if delay := self._scenario.click_delay:
            # Exponential delays have no memory, so each batch has the same chance to bring a click.
            arrivals += rng.geometric(-np.expm1(-batch / delay), len(arrivals)) - 1
        if every := self._scenario.clicks_every:
            lumps = ((arrivals + 1) * batch - 1) // every + 1
            arrivals = (lumps * every - 1) // batch
        self._late[_CLICK].add(clicks, arrivals)

    def _write_events(self) -> None:
        """Must run before a row changes hands, since an event names its ad by number."""
        if not self._counted:
            return
        parts, kinds = zip(*self._counted, strict=True)
        counted = _joined(list(parts))
        events = np.zeros(len(counted.rows), EVENT)
        rounds, events["slot"] = np.divmod(counted.places, self._slots)
        events["number"] = self._numbers[counted.rows]
        events["time_ms"] = _START_MS + rounds * _DAY_MS // self._scenario.rounds_per_day
        added = np.array(kinds, np.int8).repeat([len(part.rows) for part in parts], axis=0)
        for name, column in zip(_ADDED, added.T, strict=True):
            events[name] = column
        if counted.values is not None:
            events["value"][events["conversions"] > 0] = counted.values
        if counted.codes is not None:
            events["zone"], codes = counted.codes[:, 0], counted.codes[:, 1:]
            events["codes"][:, : codes.shape[1]] = codes
        self._events.append(events)
        self._counted.clear()
