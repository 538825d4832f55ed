"""What one request can be given: its tiers, in the order in which they take its places."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Ints
from adpick.choice.catalogue import Candidates
from adpick.errors import Invalid


class Step(Struct, gc=False):
    """One tier's part in a request."""

    ads: Candidates
    # It fills this many places of the ranking, from that one on. The last tiers may get none.
    places: int
    first: int
    # The indexes of the ads that the request cannot be given.
    left_out: list[int]

    def pool(self) -> Ints:
        return np.delete(self.ads.rows, self.left_out) if self.left_out else self.ads.rows


class Waterfall(Struct, gc=False):
    steps: list[Step] = []
    places: int = 0
    # Whether the tiers hold all the serving ads, and so change little from call to call.
    is_open: bool = False
    error: Invalid | None = None

    def admits(self, row: int) -> bool:
        return any(row in step.pool() for step in self.steps)


def lay_out(
    tiers: Iterable[Candidates], left_out: list[int], depth: int, is_open: bool
) -> Waterfall:
    """Each tier gets the places that those before it leave.

    If any rows are left out, each tier's must be sorted.
    """
    steps, first = [], 0
    for ads in tiers:
        absent = _indexes(ads.rows, left_out) if left_out else []
        if size := len(ads.rows) - len(absent):
            steps.append(Step(ads, places := min(depth - first, size), first, absent))
            first += places
    return Waterfall(steps, first, is_open)


def _indexes(rows: Ints, sought: list[int]) -> list[int]:
    found = zip(rows.searchsorted(sought).tolist(), sought, strict=True)
    return [at for at, row in found if at < len(rows) and rows.item(at) == row]
