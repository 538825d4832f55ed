"""What Redis does for the service, in memory: counts, deliveries, the journal and the clock."""

from collections import Counter, defaultdict
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.evidence import RECORD_LENGTH, Evidence
from adpick.bandit.journal import EVENT, Journal
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import EMPTY
from adpick.choice.pacing.late_clicks import DAY_MS
from adpick.definitions import Ad, Delivery, PlacementSettings
from adpick.limits import ADS_PER_PLACEMENT
from adpick.simulation.world import World

# Runs start at midnight, on Monday 4 January 2027.
FIRST_DAY = 20_822
START_MS = FIRST_DAY * DAY_MS
# The calendar ends with the year 9999, so the clock stops a little before.
_LAST_MS = 2_900_000 * DAY_MS
# These begin the record that `Evidence.set_counts` takes, and follow again for each later slot.
_COLUMNS = {"selections": 0, "successes": 1, "failures": 2}

# In the journal's format.
Events: TypeAlias = NDArray[np.void]


class Late:
    """Events that are on their way, packed, by the batch at whose end they arrive."""

    def __init__(self) -> None:
        self.waiting = defaultdict[int, bytearray](bytearray)

    def add(self, events: Events, arrivals: Ints) -> None:
        for event, batch in zip(events, arrivals.tolist(), strict=True):
            self.waiting[batch] += event.tobytes()

    def take(self, batch: int) -> Events:
        return np.frombuffer(self.waiting.pop(batch, bytearray()), EVENT)


class SimulatedStore:
    """A selection enters the counts when its batch ends, and is a miss until its click arrives."""

    def __init__(self, world: World, settings: PlacementSettings, keeps_journal: bool) -> None:
        self.catalogue = Catalogue(settings)
        self.new_values: list[tuple[str, str]] = []
        self._world, self._scenario = world, world.scenario
        self._slots = len(world.scenario.slots)
        self._numbers = np.zeros(world.scenario.all_ads, np.int64)
        # By number, and the ads whose records the catalogue's evidence does not have yet.
        self._records: dict[int, list[int]] = {}
        self._changed: set[int] = set()
        # The selections and the clicks of this batch.
        self._held: list[tuple[Events, Events]] = []
        # Every slot of the latest pages.
        self._latest: Events
        self._clicks, self._voids, self._conversions = Late(), Late(), Late()
        self._batches = 0
        self._ads_so_far = 0
        self._keeps_journal = keeps_journal
        self._journal = bytearray()
        for row in range(world.scenario.all_ads):
            self._add_ad(row)

    @property
    def evidence(self) -> Evidence:
        """The catalogue's, brought up to date with the records that changed, as a mirror's is."""
        evidence = self.catalogue.evidence
        for number in self._changed:
            evidence.set_counts(number % ADS_PER_PLACEMENT, self._records[number])
        self._changed.clear()
        return evidence

    def clock_ms(self, now: int) -> int:
        """The time of that round."""
        return min(START_MS + now * DAY_MS // self._scenario.rounds_per_day, _LAST_MS)

    def describe(self, pages: Ints, codes: Ints | None) -> Events:
        """An event for each slot, as yet with no time or kind. `codes` are by request."""
        events = np.zeros(pages.shape, EVENT)
        events["number"] = self._numbers.take(pages)
        if self._slots > 1:
            events["slot"] = range(self._slots)
        if codes is not None:
            events["zone"] = codes[:, :1]
            events["codes"][..., : codes.shape[1] - 1] = codes[:, None, 1:]
        return events.ravel()

    def hold(self, now: int, pages: Ints, clicked: Bools, codes: Ints | None) -> None:
        """Takes rows and clicks by request and slot, and codes by request.

        The selections count against caps at once, on the day of the round `now`.
        """
        self._latest = shown = self.describe(pages, codes)
        if self._keeps_journal:
            rounds = np.arange(now, now + len(pages)).repeat(self._slots)
            shown["time_ms"] = START_MS + rounds * DAY_MS // self._scenario.rounds_per_day
        clicks, rows = shown.compress(clicked.ravel()), pages.ravel().tolist()
        if EMPTY in rows:
            shown = shown.compress(pages.ravel() != EMPTY)
        self._held.append((shown, clicks))
        if self.catalogue.capped:
            self._deliver(Counter(rows), self.clock_ms(now))

    def void(self, places: Ints) -> None:
        """Takes the places of the robot's clicks in the latest pages, flattened."""
        if robot := self._scenario.robot:
            arrival = self._batches + robot.void_after // self._scenario.batch
            self._voids.add(self._latest.take(places), np.full(len(places), arrival))

    def convert(self, places: Ints, values: Floats, delays: Floats) -> None:
        """Takes places as `void` does, and delays in rounds."""
        conversions = self._latest.take(places)
        conversions["value"], conversions["conversions"] = values, 1
        arrivals = self._batches + (delays // self._scenario.batch).astype(np.intp)
        self._conversions.add(conversions, arrivals)

    def end_batch(self, rng: np.random.Generator) -> None:
        for shown, clicks in self._held:
            self.count(shown, selections=1)
            if len(clicks) and (self._scenario.click_delay or self._scenario.clicks_every):
                self._delay(rng, clicks)
            elif len(clicks):
                self.count(clicks, successes=1)
        self._held.clear()
        if self._batches in self._clicks.waiting:
            self.count(self._arrived(self._clicks), successes=1)
        if self._batches in self._voids.waiting:
            self.count(self._arrived(self._voids), successes=-1, failures=1)
        if self._batches in self._conversions.waiting:
            self._count_conversions(self._arrived(self._conversions))
        self._batches += 1

    def count(self, events: Events, **counts: int) -> None:
        """Each event adds these to its ad's counts."""
        numbers = events["number"].tolist()
        self._changed.update(numbers)
        for name, added in counts.items():
            column = _COLUMNS[name]
            for number in numbers:
                self._records[number][column] += added
            if self._slots > 1:
                self._count_later_slots(events, column, added)
        if self._keeps_journal:
            for name, added in counts.items():
                events[name] = added
            self._journal += events.tobytes()

    def replace(self, row: int) -> None:
        """Puts the world's new ad in the row. The old one's uncounted events are dropped."""
        self._changed.discard(number := self._numbers.item(row))
        del self._records[number]
        self._add_ad(row)
        self._held = [(self._live(shown), self._live(clicks)) for shown, clicks in self._held]

    def take_journal(self, now_ms: int) -> Journal:
        journal = Journal(np.frombuffer(self._journal, EVENT), self.new_values, now_ms)
        self._journal, self.new_values = bytearray(), []
        return journal

    def _add_ad(self, row: int) -> None:
        # As in the store, an ad's number ends in its row.
        self._ads_so_far += 1
        self._numbers[row] = number = self._ads_so_far * ADS_PER_PLACEMENT + row
        self._records[number] = [0] * RECORD_LENGTH
        clicks, impressions = self._world.priors[row]
        has_bids = self._scenario.bids or self._scenario.bid_spread
        bid = self._world.bids[row] if has_bids else None
        labels = {key: str(values[row]) for key, values in self._world.labels.items()}
        ad = Ad(number, str(number), "active", bid, clicks, impressions - clicks, labels=labels)
        self.catalogue.put(row, ad)

    def _deliver(self, selections: Counter[int], now_ms: int) -> None:
        catalogue = self.catalogue
        for row in catalogue.capped.intersection(selections):
            total = catalogue.delivery(row).total + selections[row]
            today = catalogue.delivered_today(row, now_ms) + selections[row]
            catalogue.set_delivery(row, Delivery(total, catalogue.day(now_ms), today))

    def _live(self, events: Events) -> Events:
        """Without those of ads that have been replaced."""
        numbers = events["number"]
        return events.compress(self._numbers[numbers % ADS_PER_PLACEMENT] == numbers)

    def _arrived(self, late: Late) -> Events:
        return self._live(late.take(self._batches))

    def _count_conversions(self, events: Events) -> None:
        evidence = self.catalogue.evidence
        for row, value in zip(events["number"] % ADS_PER_PLACEMENT, events["value"], strict=True):
            evidence.set_converted(row, *(evidence.converted(row) + np.array((1, value))))
        self.count(events)

    def _count_later_slots(self, events: Events, column: int, added: int) -> None:
        for number, slot in events[["number", "slot"]][events["slot"] > 0].tolist():
            record, end = self._records[number], RECORD_LENGTH + 3 * slot
            if len(record) < end:
                record += [0] * (end - len(record))
            record[end - 3 + column] += added

    def _delay(self, rng: np.random.Generator, clicks: Events) -> None:
        batch, arrivals = self._scenario.batch, np.full(len(clicks), self._batches)
        if delay := self._scenario.click_delay:
            # Exponential delays have no memory, so each batch has the same chance to bring a click.
            arrivals += rng.geometric(-np.expm1(-batch / delay), len(arrivals)) - 1
        if every := self._scenario.clicks_every:
            lumps = ((arrivals + 1) * batch - 1) // every + 1
            arrivals = (lumps * every - 1) // batch
        self._clicks.add(clicks, arrivals)
