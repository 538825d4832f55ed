"""What the history, overview and context routes answer, as OpenAPI describes it."""

from typing_extensions import TypedDict

from adpick.api.schemas.replies import AdStatistics, PlacementStatistics


class Figures(TypedDict):
    """`reward` is the clicks, or the sum of a gaussian placement's rewards."""

    selections: int
    reward: float
    rate: float | None


class AdFigures(Figures):
    share: float


class PeriodReply(Figures):
    """`ads` follows the history's `ads`, with null where that ad was not followed."""

    start: int
    ads: list[AdFigures | None]


class HistoryReply(TypedDict):
    """Times are Unix seconds. Periods in which nothing happened are left out."""

    resolution: int
    started: int
    now: int
    ads: list[str]
    periods: list[PeriodReply]


class Curve(TypedDict):
    values: list[float]
    densities: list[float]


class Leader(AdStatistics):
    curve: Curve | None


class Favourite(TypedDict):
    """The likeliest to be best, but for `untried` ads that have had too few clicks to judge."""

    id: str
    chance: float
    untried: int


class Overview(PlacementStatistics):
    """`numbers` has the number of each of `ads`, which no other ad ever gets.

    `kept` has the ads that `keep` asked for, with null for a deleted one. `requests` counts the
    selections for the first slot. `ranks_by_bid` says whether the serving ads' own bids differ,
    and `converts` whether there are conversions. `axis` suits the leaders' curves. With
    `axis_in_money` these are of rate × bid, and an ad with no price for a click has none.
    """

    numbers: list[int]
    kept: list[AdStatistics | None]
    requests: int
    ranks_by_bid: bool
    rate: float | None
    converts: bool
    favourite: Favourite | None
    leaders: list[Leader]
    axis: tuple[float, float] | None
    axis_in_money: bool
    history: HistoryReply
