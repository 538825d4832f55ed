"""The stored form of a placement's history: running totals, read now and then like a meter."""

from collections.abc import Iterable
from typing import NamedTuple

import orjson

# The lengths of a period in seconds, and how many periods of each are kept.
RESOLUTIONS = (5, 60, 900, 3_600, 86_400)
PERIODS = 120
# A period is the difference of two readings, so the oldest needs one before it.
RING_SIZE = PERIODS + 1


class Tally(NamedTuple):
    selections: int = 0
    # The selections that the policy learns from: all, unless unanswered ones are ignored.
    counted: int = 0
    reward: float = 0
    # Readings from before format 3 have none.
    successes: int = 0

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*tallies, strict=True)))

    def less(self, other: "Tally") -> "Tally":
        lacks_successes = other.reward and not other.successes
        return Tally(
            self.selections - other.selections,
            self.counted - other.counted,
            self.reward - other.reward,
            0 if lacks_successes else self.successes - other.successes,
        )


class Reading(NamedTuple):
    """Everything since the counts began: the placement's, and its leading ads' by number."""

    total: Tally
    ads: dict[int, Tally]

    def to_bytes(self) -> bytes:
        return orjson.dumps([[*self.total], *([number, *ad] for number, ad in self.ads.items())])

    @classmethod
    def parse(cls, stored: bytes) -> "Reading":
        total, *ads = orjson.loads(stored)
        return cls(Tally(*total), {number: Tally(*ad) for number, *ad in ads})


class Ring(NamedTuple):
    """The last reading of each period in which the counts changed, oldest first."""

    epoch: str
    # The placement's version at the newest reading.
    version: int
    seconds: int
    entries: list[bytes]

    def readings(self) -> dict[int, Reading]:
        """By period, counted from the Unix epoch."""
        parts = (entry.split(b" ", 1) for entry in self.entries)
        return {int(period): Reading.parse(reading) for period, reading in parts}
