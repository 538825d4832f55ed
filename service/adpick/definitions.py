"""What an operator sets: a placement's settings, and each ad with its terms."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

Policy: TypeAlias = Literal["thompson", "adaptive"]
RewardModel: TypeAlias = Literal["bernoulli", "gaussian"]
Unanswered: TypeAlias = Literal["miss", "ignore"]
Status: TypeAlias = Literal["active", "paused"]
AdState: TypeAlias = Literal["serving", "paused", "scheduled", "ended", "capped"]


@dataclass(frozen=True)
class PlacementSettings:
    policy: Policy = "thompson"
    reward_model: RewardModel = "bernoulli"
    noise_sd: float | None = None
    unanswered: Unanswered = "miss"
    reward_window_seconds: int = 86_400
    default_bid: float | None = None
    # The names of the attributes that requests may describe their audience with.
    context: tuple[str, ...] = ()
    timezone: str = "UTC"
    holdout: float = 0.0
    report_days: int = 90


class Ad(Struct, frozen=True, gc=False):
    """The store keeps these in this order, so a new field goes last."""

    # Never reused, unlike the id and the row.
    number: int
    id: str
    status: Status = "active"
    bid: float | None = None
    prior_successes: float = 0.0
    prior_failures: float = 0.0
    # As given: RFC 3339 with an offset, or a date in the placement's time zone.
    starts_at: str | None = None
    ends_at: str | None = None
    min_share: float | None = None
    max_selections: int | None = None
    max_daily_selections: int | None = None


class Delivery(NamedTuple):
    """The selections that count against an ad's caps. A reset does not clear them."""

    total: int = 0
    # The latest day with any, in days since 1970 in the placement's time zone, and their number.
    day: int = 0
    on_that_day: int = 0
