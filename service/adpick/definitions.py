"""What an operator sets: a placement's settings, and each ad with its terms.

Each is declared here alone. The API's schemas, the stored records and exports follow from these
fields. Operators set and see those that have a description; the service keeps the others.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_type_hints

from msgspec import Struct
from pydantic import AfterValidator, Field, ValidateAs

from adpick import limits
from adpick.times import checked_time, checked_time_zone

Policy: TypeAlias = Literal["thompson", "adaptive"]
RewardModel: TypeAlias = Literal["bernoulli", "gaussian"]
Unanswered: TypeAlias = Literal["miss", "ignore"]
Status: TypeAlias = Literal["active", "paused"]
AdState: TypeAlias = Literal["serving", "paused", "scheduled", "ended", "capped"]

Bid = Annotated[float, Field(gt=0)]
Cap = Annotated[int, Field(ge=0, le=10**15)]
Time = Annotated[str, Field(max_length=64, examples=["2027-03-01"]), AfterValidator(checked_time)]
TimeZone = Annotated[str, Field(examples=["Europe/Berlin"]), AfterValidator(checked_time_zone)]


def _about(description: str, **bounds: Any) -> Any:
    return Field(description=description, **bounds)


def _distinct_names(pattern: str, most: int) -> ValidateAs:
    name = Annotated[str, Field(pattern=pattern)]
    listed: Any = Annotated[list[name], Field(max_length=most, fail_fast=True)]
    return ValidateAs(listed, lambda names: tuple(dict.fromkeys(names)))


@dataclass(frozen=True)
class PlacementSettings:
    policy: Annotated[Policy, _about("At first `thompson`.")] = "thompson"
    reward_model: Annotated[RewardModel, _about("At first `bernoulli`.")] = "bernoulli"
    noise_sd: Annotated[
        Annotated[float, Field(ge=1e-100, le=limits.REWARD_MAGNITUDE)] | None,
        _about("For `gaussian`: the rewards' standard deviation, or null to learn it."),
    ] = None
    unanswered: Annotated[
        Unanswered, _about("At first `miss`, or `ignore` where `noise_sd` is set.")
    ] = "miss"
    reward_window_seconds: Annotated[
        int, _about("At first 86400.", ge=1, le=limits.REWARD_WINDOW_SECONDS)
    ] = 86_400
    default_bid: Annotated[
        Bid | None,
        _about("What an ad with no bid bids. At first null: it fills only what priced ads leave."),
    ] = None
    context: Annotated[
        tuple[str, ...],
        _distinct_names(limits.ATTRIBUTE_NAME, limits.ATTRIBUTES),
        _about("The attributes that requests may give. Naming any switches to `adaptive`."),
    ] = ()
    timezone: Annotated[TimeZone, _about("An IANA name, for dates and days. At first `UTC`.")] = (
        "UTC"
    )
    holdout: Annotated[
        float, _about("The share of requests served by even rotation.", ge=0, le=0.5)
    ] = 0.0
    report_days: Annotated[
        int, _about("How many days of reports to keep. At first 90.", ge=0, le=limits.REPORT_DAYS)
    ] = 90
    # Those that `context` names, and those that it named before.
    known_attributes: tuple[str, ...] = ()


class Ad(Struct, frozen=True, gc=False):
    """The store keeps these in this order, so a new field goes last."""

    # Never reused, unlike the id and the row.
    number: int
    id: str
    status: Annotated[
        Status, _about("A paused ad is never chosen, but its rewards still count.")
    ] = "active"
    bid: Annotated[Bid | None, _about("The ad's own bid.")] = None
    prior_successes: float = 0.0
    prior_failures: float = 0.0
    starts_at: Annotated[
        Time | None, _about("RFC 3339 with an offset, or a date in `timezone`.")
    ] = None
    ends_at: Annotated[Time | None, _about("Like `starts_at`. A date includes that day.")] = None
    min_share: Annotated[
        Annotated[float, Field(ge=0, le=1)] | None,
        _about(
            "The least share that it gets of the requests for which it is eligible. "
            "The shares of ads that could serve at the same moment add up to at most 1."
        ),
    ] = None
    max_selections: Annotated[Cap | None, _about("The most selections, counting those so far.")] = (
        None
    )
    max_daily_selections: Annotated[
        Cap | None, _about("The most selections a day, in `timezone`.")
    ] = None


class Delivery(NamedTuple):
    """The selections that count against an ad's caps. A reset does not clear them."""

    total: int = 0
    # The latest day with any, in days since 1970 in the placement's time zone, and their number.
    day: int = 0
    on_that_day: int = 0


@cache
def public_fields(definition: type) -> dict[str, Any]:
    """The fields that operators set, each with its annotated type."""
    return {
        name: hint
        for name, hint in get_type_hints(definition, include_extras=True).items()
        if any(getattr(note, "description", None) for note in get_args(hint)[1:])
    }


def public_values(defined: object) -> dict[str, Any]:
    definition: type = type(defined)
    return {name: getattr(defined, name) for name in public_fields(definition)}
