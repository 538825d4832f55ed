"""What a request asks for, and what it gets."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from adpick.choice.rotation import Rotation
from adpick.definitions import PlacementSettings

Reason: TypeAlias = Literal["draw", "holdout", "min_share"]

# A holdout's share is a whole number of these parts, so that a decision id can carry it exactly.
HOLDOUT_PARTS = 100_000
# In a table of rows by request and slot, a slot that got no ad. Those come last on their page.
EMPTY = -1


def holdout_parts(settings: PlacementSettings) -> int:
    return round(settings.holdout * HOLDOUT_PARTS)


class Query(Struct, gc=False):
    """None stands for every active ad, and for the ads' own bids."""

    ads: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    bids: Mapping[str, float] | None = None
    # As text. An unknown value is empty.
    context: Mapping[str, str] | None = None
    slots: int = 1
    explain: bool = False
    # Whether a candidate that is not known stops the request, so that it can join first.
    waits_for_new_ads: bool = False
    zone: str | None = None
    # By label key, the values that an ad must have one of, and those that it must not have.
    only: Mapping[str, Sequence[str]] | None = None
    without: Mapping[str, Sequence[str]] | None = None


EVERYONE = Query()


class Decision(Struct, gc=False):
    """One ad in one slot. Its decision id carries all of this to its reward."""

    # The ad's number.
    number: int
    time_ms: int
    # In days since 1970, in the placement's time zone.
    day: int
    # From 0.
    slot: int
    # The context, from `Model.encode`.
    codes: tuple[int, ...]
    # Every slot of a page has the reason `holdout`, or none has.
    reason: Reason
    # The holdout's share in force, in HOLDOUT_PARTS. It is 0 where there is no holdout, and for
    # every slot of a request that a minimum share took: such a decision is in neither group.
    holdout: int
    # What a reward of 1 earns: the request's bid, the ad's own, `cpc` or `default_bid`, or else 0.
    price: float
    # Their numbers, or 0 for none.
    zone: int = 0
    campaign: int = 0
    # What 1,000 selections earn. Where it is not 0, `price` is.
    cpm: float = 0.0


class Leader(Struct, omit_defaults=True):
    ad: str
    draw: float
    bid: float
    # Where campaigns make it more than draw × bid: the score, and pacing's part in it.
    score: float | None = None
    pacing: float | None = None


class Explanation(Struct):
    reason: Reason
    probability: float
    # Whether the probability may be off by over a quarter of itself: it is tiny, or was sampled.
    rough: bool
    leaders: list[Leader]


class Page(Struct, gc=False):
    """A request's answer, in the order of its slots. It is empty if no ad is eligible."""

    ads: list[str]
    decisions: list[Decision]
    explanations: list[Explanation] | None = None
    # From `Model.encode`, for the journal.
    new_values: tuple[tuple[str, str], ...] = ()
    # What it was drawn from, if it is in the holdout.
    rotation: Rotation | None = None
    # Set only for the decision log: the request's context, and whether it went without Redis.
    context: Mapping[str, str] | None = None
    degraded: bool = False
