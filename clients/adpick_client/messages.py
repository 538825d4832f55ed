"""The shapes of selections, rewards, placements, ads and campaigns.

The service's OpenAPI document takes some of these and of `report_replies.py`, docstrings included.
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
