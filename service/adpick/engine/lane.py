"""All that a worker keeps for one placement."""

import asyncio

import numpy as np

from adpick.choice.chooser import Chooser
from adpick.engine.backlog import Backlog
from adpick.engine.cohort import Cohort
from adpick.engine.held import HeldSelections
from adpick.engine.held_counts import HeldCounts
from adpick.engine.placement import Placement
from adpick.engine.reviewer import Reviewer
from adpick.engine.reviews import Reviews
from adpick.engine.rewarder import Rewarder
from adpick.engine.selector import Selector
from adpick.tasks import Tasks


class Lane:
    def __init__(
        self,
        placement: Placement,
        rng: np.random.Generator,
        backlog: Backlog,
        cohort: Cohort,
        reviews: Reviews,
        tasks: Tasks,
        patience: float,
    ) -> None:
        held_counts = HeldCounts()
        self.placement = placement
        self.reviewer = Reviewer(placement, reviews, tasks, patience)
        self.held = HeldSelections(placement, held_counts, backlog)
        self.selector = Selector(
            placement, Chooser(rng), self.reviewer, self.held, held_counts, cohort, tasks
        )
        self.rewarder = Rewarder(placement, self.held, held_counts, backlog, tasks)
        # Edits take turns, since each is checked against the one before.
        self.editing = asyncio.Lock()
        self.used_at = 0.0

    @property
    def holds_any(self) -> bool:
        return any((*self.held.held, *self.rewarder.held))

    @property
    def busy(self) -> bool:
        """Whether it is at work, or holds something that is not yet stored."""
        return (
            self.selector.busy
            or self.rewarder.busy
            or self.placement.busy
            or self.editing.locked()
            or self.holds_any
        )
