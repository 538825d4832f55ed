"""What Redis does for the service, in memory: counts, deliveries, the journal and the clock."""

from collections import Counter

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from adpick.bandit.counts import Bools, Ints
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
# Columns of the record that `Evidence.set_counts` takes. Each later slot adds three more.
_SELECTIONS, _SUCCESSES = 0, 1


class Impressions(Struct, gc=False):
    rows: Ints
    # Round × the slots of a page + slot.
    places: Ints
    # By selection: the zone's number, and then the attributes' codes. None where the model reads
    # neither.
    codes: Ints | None

    def take(self, which: Ints | Bools) -> "Impressions":
        codes = None if self.codes is None else self.codes[which]
        return Impressions(self.rows[which], self.places[which], codes)


def _joined(parts: list[Impressions]) -> Impressions:
    codes = [part.codes for part in parts if part.codes is not None]
    return Impressions(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.places for part in parts]),
        np.concatenate(codes) if codes else None,
    )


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
        # Clicks on their way, and the batch at whose end each arrives.
        self._late: Impressions | None = None
        self._arrivals: Ints = np.zeros(0, np.intp)
        self._next_arrival = np.inf
        self._batches = 0
        # What was counted since the last review, each with its column, and the same as events.
        self._counted: list[tuple[Impressions, int]] | None = [] if keeps_journal else None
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
        shown = Impressions(pages.ravel(), np.arange(first, first + pages.size), codes)
        clicks = shown.take(at) if len(at := clicked.ravel().nonzero()[0]) else None
        if shown.rows[shown.rows.argmin()] == EMPTY:
            shown = shown.take(shown.rows != EMPTY)
        self._held.append((shown, clicks))
        if self.catalogue.capped:
            self._deliver(Counter(shown.rows.tolist()), self.clock_ms(now))

    def end_batch(self, rng: np.random.Generator) -> None:
        for shown, clicks in self._held:
            self._count(shown, _SELECTIONS)
            if clicks and (self._scenario.click_delay or self._scenario.clicks_every):
                self._delay(rng, clicks)
            elif clicks:
                self._count(clicks, _SUCCESSES)
        self._held.clear()
        if self._late and self._next_arrival <= self._batches:
            arrived = self._arrivals <= self._batches
            self._count(self._late.take(arrived), _SUCCESSES)
            self._keep_late(self._late.take(~arrived), self._arrivals[~arrived])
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
        if self._late:
            kept = self._late.rows != row
            self._keep_late(self._late.take(kept), self._arrivals[kept])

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

    def _count(self, counted: Impressions, column: int) -> None:
        records, rows = self._records, counted.rows.tolist()
        for row in rows:
            records[row][column] += 1
        self._changed.update(rows)
        if self._slots > 1:
            slots = counted.places % self._slots
            later = slots.nonzero()
            ends = RECORD_LENGTH + 3 * slots[later]
            for row, end in zip(counted.rows[later].tolist(), ends.tolist(), strict=True):
                if len(record := records[row]) < end:
                    record += [0] * (end - len(record))
                record[end - 3 + column] += 1
        if self._counted is not None:
            self._counted.append((counted, column))

    def _delay(self, rng: np.random.Generator, clicks: Impressions) -> None:
        batch, arrivals = self._scenario.batch, np.full(len(clicks.rows), self._batches)
        if delay := self._scenario.click_delay:
            # Exponential delays have no memory, so each batch has the same chance to bring a click.
            arrivals += rng.geometric(-np.expm1(-batch / delay), len(arrivals)) - 1
        if every := self._scenario.clicks_every:
            lumps = ((arrivals + 1) * batch - 1) // every + 1
            arrivals = (lumps * every - 1) // batch
        late = _joined([self._late, clicks]) if self._late else clicks
        self._keep_late(late, np.append(self._arrivals, arrivals))

    def _keep_late(self, clicks: Impressions, arrivals: Ints) -> None:
        self._late, self._arrivals = clicks, arrivals
        self._next_arrival = arrivals.min() if len(arrivals) else np.inf

    def _write_events(self) -> None:
        """Must run before a row changes hands, since an event names its ad by number."""
        if not self._counted:
            return
        parts, columns = zip(*self._counted, strict=True)
        counted = _joined(list(parts))
        events = np.zeros(len(counted.rows), EVENT)
        rounds, events["slot"] = np.divmod(counted.places, self._slots)
        events["number"] = self._numbers[counted.rows]
        events["time_ms"] = _START_MS + rounds * _DAY_MS // self._scenario.rounds_per_day
        column = np.repeat(columns, [len(part.rows) for part in parts])
        events["selections"], events["successes"] = column == _SELECTIONS, column == _SUCCESSES
        if counted.codes is not None:
            events["zone"], codes = counted.codes[:, 0], counted.codes[:, 1:]
            events["codes"][:, : codes.shape[1]] = codes
        self._events.append(events)
        self._counted.clear()
