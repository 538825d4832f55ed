"""A copy of one placement that another thread can read."""

from copy import copy
from functools import cached_property

import numpy as np

from adpick.bandit.counts import Counts, Ints
from adpick.bandit.model import Model
from adpick.definitions import Ad
from adpick.engine.mirror import Mirror


class Snapshot:
    """`rows`, `ads` and `counts` list the ads that exist, in one order."""

    def __init__(self, mirror: Mirror, model: Model) -> None:
        self.model = model
        self.head = mirror.head
        self.summary = mirror.summary()
        self.version = mirror.cursor
        self.now_ms = mirror.now_ms()
        mirror.catalogue.advance(self.now_ms)
        # Copies the catalogue and each of its containers. The items in those never change.
        self.catalogue = copy(mirror.catalogue)
        for name, value in vars(mirror.catalogue).items():
            if hasattr(value, "copy"):
                setattr(self.catalogue, name, value.copy())

    @cached_property
    def rows(self) -> Ints:
        return np.sort(np.fromiter(self.catalogue.row_of.values(), np.intp))

    @cached_property
    def ads(self) -> list[Ad]:
        return list(map(self.catalogue.ad, self.rows.tolist()))

    @cached_property
    def counts(self) -> Counts:
        return self.catalogue.evidence.counts(self.rows)
