"""What the service answers about results: context, lift, reports and the log."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from adpick_client.messages import Reason


class ValueLeader(TypedDict):
    ad: str
    rate: float


class ValueReply(TypedDict):
    """`value` is null for all the rare values together. `share` is of those that named one."""

    value: str | None
    share: float
    selections: float
    leaders: list[ValueLeader]


class AttributeReply(TypedDict):
    """`importance` is the learnt standard deviation of an ad's log odds between the values.

    While `rough`, it and the leaders rest on too few clicks to go by. `sent` is the share of the
    recent selections that named it, and `distinct` the number of values that they told apart.
    """

    name: str
    importance: float
    rough: bool
    sent: float
    distinct: int
    values: list[ValueReply]


class ContextReply(TypedDict):
    attributes: list[AttributeReply]


class GroupTotals(TypedDict):
    selections: int
    reward: float
    revenue: float
    conversions: int
    value: float


class Lift(TypedDict):
    """A figure is None until it can be told, and `reason` then says why."""

    policy: GroupTotals
    holdout: GroupTotals
    lift: float | None
    interval: list[float] | None
    revenue_lift: float | None
    revenue_interval: list[float] | None
    conversion_lift: float | None
    conversion_interval: list[float] | None
    value_lift: float | None
    value_interval: list[float] | None
    reason: str | None
    reasons: dict[str, str]
    first_day: str | None
    last_day: str | None
    last_day_by_ad: str | None


class ReportRow(TypedDict):
    """It has the names that `by` lists. `date` is in the placement's time zone.

    `revenue` sums reward × the price at selection, and `cpm` ÷ 1,000 for each selection.
    `value` is that of the conversions, less refunds.
    """

    date: NotRequired[str]
    ad: NotRequired[str]
    zone: NotRequired[str | None]
    campaign: NotRequired[str | None]
    selections: int
    successes: int
    reward: float
    revenue: float
    conversions: int
    value: float


class LogEvent(TypedDict):
    """A selection has the fields from `slot` to `candidates`.

    `selections`, `successes`, `reward`, `revenue`, `conversions` and `value` are what the event
    added to the report's row for its `date`, `ad`, `zone` and `campaign`.
    """

    type: Literal["selection", "reward", "withdrawal", "void", "conversion"]
    time: str
    decision_id: str | None
    ad: str
    date: str | None
    zone: str | None
    campaign: str | None
    selections: int
    revenue: float
    # Of a selection.
    slot: NotRequired[int]
    context: NotRequired[dict[str, str]]
    price: NotRequired[float | None]
    cpm: NotRequired[float | None]
    reason: NotRequired[Reason]
    degraded: NotRequired[bool]
    probability: NotRequired[float | None]
    candidates: NotRequired[list[str] | None]
    # Of a reward or a void.
    successes: NotRequired[int]
    reward: NotRequired[float]
    # Of a conversion.
    conversion: NotRequired[str]
    conversions: NotRequired[int]
    value: NotRequired[float]


class LogPage(TypedDict):
    """`missed` events were dropped unread between `after` and `next`, and `remaining` follow it."""

    events: list[LogEvent]
    next: str
    missed: int
    remaining: int
    enabled: bool


class ReportReply(TypedDict):
    """`matching` counts the rows of all the pages."""

    matching: int
    rows: list[ReportRow]
