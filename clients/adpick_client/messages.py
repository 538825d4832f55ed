"""The shapes of what the service is sent and what it answers.

The service's OpenAPI document takes many of the replies from here, with their docstrings.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal, NotRequired

# Pydantic does not read the standard one before Python 3.12.
from typing_extensions import TypedDict

Policy = Literal["thompson", "adaptive"]
AdStatus = Literal["active", "paused"]
AdState = Literal["serving", "paused", "scheduled", "ended", "capped"]
RewardStatus = Literal["recorded", "duplicate"]
BatchStatus = Literal["recorded", "duplicate", "expired", "invalid", "unavailable"]
Context = Mapping[str, str | int | bool | None]
# By label key, some of its values.
LabelValues = Mapping[str, Iterable[str | int | bool]]
Reason = Literal["draw", "holdout", "min_share"]
Split = Literal["date", "ad", "zone", "campaign"]


class SelectOptions(TypedDict, total=False):
    ads: Iterable[str] | None
    exclude: Iterable[str] | None
    bids: Mapping[str, float] | None
    context: Context | None
    count: int | None
    explain: bool
    zone: str | None
    only: LabelValues | None
    without: LabelValues | None


class SelectRequest(SelectOptions, total=False):
    """The arguments of `select`, as one item of a batch."""

    placement: str


class LeaderReply(TypedDict):
    """`score` is given where it is not `draw` × `bid`. `pacing` is what pacing has added to it."""

    ad: str
    draw: float
    bid: float
    score: NotRequired[float]
    pacing: NotRequired[float]


class ExplanationReply(TypedDict):
    """`probability` is that of this ad in this slot for this request. `rough` marks a tiny one.

    It is no propensity for evaluating other policies: use the holdout's requests for that.
    """

    reason: Reason
    probability: float
    rough: bool
    leaders: list[LeaderReply]


@dataclass(frozen=True, slots=True)
class Slot:
    """The ad for one place on the page."""

    ad: str
    decision_id: str | None
    explain: ExplanationReply | None = None


@dataclass(frozen=True, slots=True)
class Selection:
    """The ad for the first slot, and in `slots` the ads for all of them."""

    ad: str
    # None for a fallback ad: the service did not choose it, so there is nothing to reward.
    decision_id: str | None
    # The choice was made without current counts.
    degraded: bool
    # The request was served by even rotation.
    holdout: bool = False
    explain: ExplanationReply | None = None
    later_slots: tuple[Slot, ...] = ()

    @property
    def slots(self) -> tuple[Slot, ...]:
        """Every slot, in the page's order."""
        return (Slot(self.ad, self.decision_id, self.explain), *self.later_slots)


class DecisionReward(TypedDict):
    decision_id: str
    reward: float


class AdReward(TypedDict):
    placement: NotRequired[str]
    ad: str
    reward: float


class Withdrawal(TypedDict):
    decision_id: str
    shown: Literal[False]


class Void(TypedDict):
    decision_id: str
    void: Literal[True]


class Conversion(TypedDict):
    decision_id: str
    conversion: str
    value: NotRequired[float]


Reward = DecisionReward | AdReward | Withdrawal | Void | Conversion


class Prior(TypedDict):
    successes: float
    failures: float


class ClickPrior(TypedDict):
    impressions: float
    clicks: float


class Used(TypedDict):
    """Selections that an ad has had elsewhere: in all, and on one date."""

    total: int
    date: str
    on_date: int


class AdChanges(TypedDict, total=False):
    """What is left out keeps its value. None removes a bid or a term."""

    status: AdStatus
    bid: float | None
    prior: Prior | ClickPrior
    starts_at: str | date | None
    ends_at: str | date | None
    max_selections: int | None
    max_daily_selections: int | None
    used: Used
    min_share: float | None
    labels: Context | None
    campaign: str | None


class Ad(AdChanges):
    id: str


class Spent(Used, total=False):
    spend: float
    spend_on_date: float


class CampaignChanges(TypedDict, total=False):
    """What is left out keeps its value. None removes a term."""

    status: AdStatus
    starts_at: str | date | None
    ends_at: str | date | None
    cpc: float | None
    cpm: float | None
    goal: int | None
    daily_budget: float | None
    budget: float | None
    used: Spent


class Campaign(CampaignChanges):
    id: str


class CampaignStatistics(TypedDict):
    id: str
    status: AdStatus
    state: AdState | Literal["behind"]
    starts_at: str | None
    ends_at: str | None
    cpc: float | None
    cpm: float | None
    goal: int | None
    daily_budget: float | None
    budget: float | None
    flight_start: str | None
    ads: int
    delivered: int
    delivered_today: int
    spend: float
    spend_today: float
    due: int | None
    projected: int | None


class PlacementSettings(TypedDict, total=False):
    policy: Policy
    reward_model: Literal["bernoulli", "gaussian"]
    noise_sd: float | None
    unanswered: Literal["miss", "ignore"]
    reward_window_seconds: int
    conversion_window_seconds: int
    objective: Literal["clicks", "conversions", "value"]
    context: list[str]
    default_bid: float | None
    holdout: float
    timezone: str
    report_days: int
    zones: list[str]
    separate_by: list[str]
    log_megabytes: int


class AdStatistics(TypedDict):
    id: str
    status: AdStatus
    state: AdState
    bid: float | None
    prior: Prior
    starts_at: str | None
    ends_at: str | None
    max_selections: int | None
    max_daily_selections: int | None
    min_share: float | None
    labels: dict[str, str]
    campaign: str | None
    delivered: int | None
    delivered_today: int | None
    selections: int
    successes: int
    failures: int
    unanswered: int
    reward: float
    conversions: int
    value: float
    mean: float | None
    interval: list[float] | None
    probability_best: float
    fill: bool


class TotalsReply(TypedDict):
    selections: int
    successes: int
    failures: int


class PlacementSummary(PlacementSettings):
    """`total` is the number of ads, and `totals` the sum of their counts."""

    name: str
    total: int
    total_campaigns: int
    totals: TotalsReply
    reward: float
    was_reset: bool


class Placement(PlacementSummary):
    ads: list[AdStatistics]
    started: int
    slot_factors: list[float]
    slot_factors_rough: list[bool]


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
