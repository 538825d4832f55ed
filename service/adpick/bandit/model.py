"""What every model offers. A model knows rates, and nothing of Redis, HTTP or pages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal
from adpick.bandit.posteriors import Posterior
from adpick.definitions import PlacementSettings


class Audience(Struct, frozen=True):
    """A request's context as a model reads it."""

    # One 16-bit code for each of the placement's attributes, 0 where the value is unknown.
    codes: tuple[int, ...] = ()
    # The attributes and values that have no code of their own yet.
    new_values: tuple[tuple[str, str], ...] = ()


NOBODY = Audience()

Review = Callable[[Evidence, Journal], "Model"]


class Segment(Struct, gc=False):
    """Consecutive candidates that are all for one zone and context."""

    # A number from `PlacementSettings.zone_number`.
    zone: int
    codes: tuple[int, ...]
    size: int


class Model(ABC):
    """Made anew from its memory whenever that or the settings change.

    The methods that say so run on another thread, on a copy of the evidence, while the same
    object goes on serving. A review may run in another process, so a model must pickle.
    """

    # Whether a reward may be any number. Such a model takes no priors, and fills one slot.
    takes_amounts: ClassVar[bool] = False
    # Whether it learns from context and time, and so needs a journal for its reviews.
    reads_journal: ClassVar[bool] = False
    # How much of the objective a draw of 1 stands for.
    unit = 1.0
    # False while its belief says nothing: the objective needs conversions, and none has come.
    has_estimates = True

    def __init__(self, settings: PlacementSettings, memory: bytes = b"") -> None:
        self.settings = settings

    @abstractmethod
    def posterior(
        self, evidence: Evidence, rows: Ints, segments: Sequence[Segment], bids: Floats | None
    ) -> Posterior:
        """What to draw from for these candidates: their rates in the first slot.

        The caller multiplies the draws by `bids`, whose highest in each segment is 1. None means
        equal bids. The rows may be those of many requests, end to end.
        """

    def belief(self, evidence: Evidence, rows: Ints) -> Posterior:
        """The calibrated belief that statistics report. Runs on another thread."""
        return self.posterior(evidence, rows, (), None)

    def encode(self, context: Mapping[str, str]) -> Audience:
        """Attributes that the settings do not name are passed over."""
        return NOBODY

    def slot_factors(self, evidence: Evidence, zone: int = 0) -> Floats:
        """How much each slot seen so far is clicked, over the first. Called for every page."""
        return np.ones(1)

    def slot_clicks(self, zone: int) -> Floats | None:
        """By slot, the clicks behind the zone's own factors. None where it has the placement's."""
        return None

    def describe_context(self, evidence: Evidence, rows: Ints) -> list["AttributeSummary"]:
        """Leading ads come from `rows`. Runs on another thread."""
        return []

    def review_due(self, evidence: Evidence) -> bool:
        """Called before every group of requests."""
        return False

    def is_stale(self, evidence: Evidence) -> bool:
        """Whether its slot factors and context leave out many of the clicks."""
        return False

    def review(self, evidence: Evidence, journal: Journal) -> Self:
        """Returns the model that has learnt from `journal`, and leaves this one as it is."""
        return self

    def portable_review(self) -> Review:
        """`review`, with only what it needs. Call a pickled copy, since it may change that."""
        return self.review

    def memory(self) -> bytes:
        """What its reviews have concluded, for Redis to keep. Runs where the review did."""
        return b""


class ValueSummary(NamedTuple):
    # None stands for all the rare values together.
    value: str | None
    # Its share of the recent selections that named the attribute, and their number.
    share: float
    selections: float
    # Rows, the best first, each with its estimated rate for this value.
    leaders: list[tuple[int, float]]


class AttributeSummary(NamedTuple):
    name: str
    # The learnt standard deviation of an ad's log odds between the attribute's values.
    importance: float
    # The commonest first.
    values: list[ValueSummary]
    # The share of the recent selections that named it, and how many values they told apart.
    sent: float = 0.0
    distinct: int = 0
