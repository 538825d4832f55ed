"""Takes the readings that a placement's history is made of."""

import time

import numpy as np

from adpick.bandit.adaptive.arrays import resized
from adpick.bandit.counts import Counts, Floats, Ints
from adpick.bandit.models import model_class
from adpick.engine.mirror import Mirror
from adpick.engine.placement import Placement
from adpick.store.readings import Reading, Tally
from adpick.store.records import Totals

# Half are the most selected of all time, and half the most selected of late.
ADS_PER_READING = 20
# Each reading multiplies an ad's count of recent selections by this.
_DECAY = 0.95


class Recorder:
    """Runs beside the requests, so that none waits for it."""

    def __init__(self, placement: Placement) -> None:
        self.looked_at = 0.0
        self._placement = placement
        self._recorded: tuple[str, Totals] | None = None
        self._selections = self._recent = np.zeros(0)

    @property
    def behind(self) -> bool:
        mirror = self._placement.mirror
        return mirror is not None and self._recorded != (mirror.head.epoch, mirror.totals)

    async def record(self) -> None:
        self.looked_at = time.monotonic()
        placement = self._placement
        mirror = await placement.refresh()
        state = mirror.head.epoch, mirror.totals
        # A history begins with the first selection, not with the placement or its reset.
        begun = mirror.totals.selections or (self._recorded and self._recorded[0] == state[0])
        if begun and state != self._recorded:
            reading = self._read(mirror)
            await placement.store.reports.save_reading(
                placement.keys, state[0], mirror.cursor, reading
            )
        self._recorded = state

    def _read(self, mirror: Mirror) -> Reading:
        counts = mirror.catalogue.evidence.all_counts()
        selections = counts.selections
        rows = len(selections)
        new = np.maximum(selections - resized(self._selections, rows), 0)
        faded = np.minimum(_DECAY * resized(self._recent, rows), selections)
        # What came before this worker's first reading is not recent.
        self._recent = faded + new if len(self._selections) else faded
        self._selections = selections

        rank = self._recent + selections / (1 + selections.sum())
        rank[_highest(selections, ADS_PER_READING // 2)] = np.inf
        takes_amounts = model_class(mirror.head.settings).takes_amounts
        return take_reading(counts, takes_amounts, _highest(rank, ADS_PER_READING))


def take_reading(counts: Counts, real_valued: bool, positions: Ints) -> Reading:
    """The totals, and the tallies of those ads at `positions` that have been selected."""
    counted = counts.successes + counts.misses
    rewards = counts.successes * counts.success_mean if real_valued else counts.successes
    table = np.stack([counted + counts.pending, counted, rewards, counts.successes])

    def tally(selections: float, counted: float, reward: float, successes: float) -> Tally:
        reward = reward if real_valued else int(reward)
        return Tally(int(selections), int(counted), reward, int(successes))

    ads = zip(counts.number[positions].tolist(), table[:, positions].T.tolist(), strict=True)
    return Reading(
        tally(*table.sum(axis=1).tolist()), {int(number): tally(*ad) for number, ad in ads if ad[0]}
    )


def _highest(values: Floats, most: int) -> Ints:
    if len(values) <= most:
        return np.arange(len(values))
    return np.argpartition(-values, most)[:most]
