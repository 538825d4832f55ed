"""What the adaptive model keeps between reviews. `layout.py` stores its parts field by field."""

from dataclasses import dataclass, field

import numpy as np

from adpick.bandit.adaptive.cells import Cells
from adpick.bandit.adaptive.conversions import ConversionFit, Conversions
from adpick.bandit.adaptive.estimates import Estimates
from adpick.bandit.adaptive.labels import Labels
from adpick.bandit.adaptive.periods import Periods
from adpick.bandit.adaptive.terms import Term
from adpick.bandit.adaptive.vocabulary import Vocabulary


@dataclass
class Memory:
    # The evidence.
    periods: Periods = field(default_factory=Periods)
    cells: Cells = field(default_factory=Cells)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    labels: Labels = field(default_factory=Labels)
    # The conclusions. The next review starts from these weights, but does not depend on them.
    terms: list[Term] = field(default_factory=list)
    # What a slot adds in one zone, beside what it adds in all. A key joins the zone's code and the
    # slot. The first line, which stays 0, is for the first slot and for no zone.
    zone_slots: Term = field(default_factory=lambda: Term.new((), 0))
    estimates: Estimates = field(default_factory=Estimates)
    # How many reviews there have been, the placement's selections and successes at the last, and
    # how many more selections make the next one due.
    reviews: int = 0
    reviewed: tuple[int, int] = (0, 0)
    interval: float = 0.0
    # What the trials were counted by. None where that is unknown.
    unanswered_are_misses: bool | None = None
    # None until there is a conversion or an objective that needs them, and the fit while there is
    # no such objective.
    conversions: Conversions | None = None
    conversion_fit: ConversionFit | None = None

    @property
    def all_cells(self) -> list[Cells]:
        return [self.cells, self.conversions.cells] if self.conversions else [self.cells]

    @classmethod
    def knowing_only(cls, vocabulary: Vocabulary) -> "Memory":
        """With no evidence, but with the codes that open decisions carry."""
        features = np.zeros((1 + len(vocabulary.names), 0), np.uint16)
        return cls(cells=Cells(features=features), vocabulary=vocabulary)
