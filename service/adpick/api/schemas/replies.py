"""What the service answers, as OpenAPI describes it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from adpick.api.schemas.ads import AdReply
from adpick.api.schemas.fields import reply_of
from adpick.definitions import PlacementSettings
from adpick_client.messages import BatchStatus, ExplanationReply, RewardStatus, TotalsReply
from adpick_client.report_replies import GroupTotals


class SlotReply(TypedDict):
    ad: str
    decision_id: str
    explain: NotRequired[ExplanationReply]


class SelectReply(SlotReply):
    """`degraded` marks a choice made without Redis, from the last counts seen.

    `slots` comes with `count`, and `holdout` from a placement that has one.
    """

    degraded: bool
    holdout: NotRequired[bool]
    slots: NotRequired[list[SlotReply]]


class SelectBatchResult(TypedDict):
    """`selected` comes with the fields of POST /select's answer."""

    status: Literal["selected", "none", "invalid", "unavailable"]
    detail: NotRequired[str]
    ad: NotRequired[str]
    decision_id: NotRequired[str]
    degraded: NotRequired[bool]
    holdout: NotRequired[bool]
    explain: NotRequired[ExplanationReply]
    slots: NotRequired[list[SlotReply]]


class SelectBatchReply(TypedDict):
    """A result for each selection, in the order sent."""

    results: list[SelectBatchResult]


class RewardReply(TypedDict):
    status: RewardStatus


class BatchResult(TypedDict):
    status: BatchStatus
    detail: NotRequired[str]


class BatchReply(TypedDict):
    """A result for each reward, in the order sent."""

    results: list[BatchResult]


class AdStatistics(AdReply):
    """`interval` is 95% credible. `probability_best` ranks serving ads by mean × bid, or `cpm`.

    It is 0 for an ad that has no price while a serving ad has one. With no goal, that ad is `fill`.

    Under the objectives `conversions` and `value`, `mean` is that for each selection, and bids play
    no part. It and `interval` are null until the placement has had such a conversion.
    """

    selections: int
    successes: int
    failures: int
    unanswered: int
    reward: float
    conversions: int
    value: float
    mean: float | None
    interval: tuple[float, float] | None
    probability_best: float
    fill: bool


class PlacementReply(reply_of(PlacementSettings)):  # type: ignore[misc]
    """`total` is the number of ads, `totals` the sum of their counts, and `reward` of rewards."""

    name: str
    total: int
    total_campaigns: int
    totals: TotalsReply
    reward: float
    was_reset: bool


class PlacementStatistics(PlacementReply):
    """`ads` is one page of the `matching` ads that the search finds.

    `started` is when the counts began, in Unix seconds. `slot_factors_rough` is true for each
    slot whose factor rests on too few clicks to go by.
    """

    started: int
    slot_factors: list[float]
    slot_factors_rough: list[bool]
    matching: int
    ads: list[AdStatistics]


class PlacementList(TypedDict):
    """One page of the `total` placements, by name."""

    total: int
    placements: list[PlacementReply]


class LiftReply(TypedDict):
    """A lift of 0.2 is 20% more a selection. Where a figure is null, `reason` says why.

    It says nothing of conversions, or of value, where neither group has any. `reasons` has the same
    by the figure's name. The days are the first and the last of those asked for that had a holdout,
    and the last of them that had a reward by ad.
    """

    policy: GroupTotals
    holdout: GroupTotals
    lift: float | None
    interval: tuple[float, float] | None
    revenue_lift: float | None
    revenue_interval: tuple[float, float] | None
    conversion_lift: float | None
    conversion_interval: tuple[float, float] | None
    value_lift: float | None
    value_interval: tuple[float, float] | None
    reason: str | None
    reasons: dict[str, str]
    first_day: str | None
    last_day: str | None
    last_day_by_ad: str | None


class Health(TypedDict):
    status: Literal["ok"]


class FieldError(TypedDict):
    type: str
    loc: list[str | int]
    msg: str


class Problem(TypedDict):
    detail: str | list[FieldError]


_MEANINGS = {
    401: "The key is missing or wrong.",
    403: "The key's role is too small, or the Host or Origin is foreign.",
    404: "No such placement or ad.",
    409: "At odds with what is stored.",
    410: "The reward or conversion window has passed, or the ad or placement was reset or deleted.",
    413: "The body is over 1 MiB.",
    422: "The request is not valid.",
    503: "Redis is away or the worker is overloaded; see Retry-After.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for `statuses` and for those that any guarded route can give."""
    return {
        status: {"model": Problem, "description": _MEANINGS[status]}
        for status in sorted({*statuses, 401, 403, 413, 422, 503})
    }
