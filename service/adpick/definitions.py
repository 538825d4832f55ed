"""What an operator sets: a placement's settings, its campaigns, and each ad with its terms.

Each is declared here alone. The API's schemas, the stored records and exports follow from these
fields. Operators set and see those that have a description; the service keeps the others.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_type_hints

from msgspec import Struct
from pydantic import AfterValidator, Field, ValidateAs

from adpick import limits
from adpick.errors import Invalid
from adpick.times import checked_time, checked_time_zone
from adpick.values import Value, values_as_text

Policy: TypeAlias = Literal["thompson", "adaptive"]
RewardModel: TypeAlias = Literal["bernoulli", "gaussian"]
Objective: TypeAlias = Literal["clicks", "conversions", "value"]
Unanswered: TypeAlias = Literal["miss", "ignore"]
Status: TypeAlias = Literal["active", "paused"]
AdState: TypeAlias = Literal["serving", "paused", "scheduled", "ended", "capped"]
CampaignState: TypeAlias = AdState | Literal["behind"]

# The label that an ad's campaign acts as.
CAMPAIGN = "campaign"

Name = Annotated[str, Field(pattern=limits.PLACEMENT_NAME)]
Price = Annotated[float, Field(gt=0, le=limits.REWARD_MAGNITUDE)]
Money = Annotated[float, Field(ge=0, le=limits.REWARD_MAGNITUDE)]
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


def _labels(given: dict[str, Any] | None) -> dict[str, str]:
    if given and CAMPAIGN in given:
        raise ValueError("campaign cannot be a label's key; set the ad's campaign instead")
    return {key: value for key, value in sorted(values_as_text(given or {}).items()) if value}


_GivenLabels: Any = Annotated[dict[Name, Value], Field(max_length=limits.LABELS)] | None


class Campaign(Struct, frozen=True, gc=False, omit_defaults=True):
    # From 1, and never reused.
    number: int
    id: str
    status: Annotated[Status, _about("Pausing it pauses all its ads.")] = "active"
    starts_at: Annotated[Time | None, _about("As an ad's. It binds all its ads.")] = None
    ends_at: Annotated[Time | None, _about("As an ad's. It binds all its ads.")] = None
    cpc: Annotated[Price | None, _about("The price of a click, unless the ad has a bid.")] = None
    cpm: Annotated[Price | None, _about("The price of 1,000 selections.")] = None
    goal: Annotated[Cap | None, _about("Selections to deliver by `ends_at`, and no more.")] = None
    daily_budget: Annotated[Money | None, _about("Money for a day. It needs a price.")] = None
    budget: Annotated[Money | None, _about("Money in all. It needs a price.")] = None
    # When a goal or a budget was first set. Without `starts_at`, the flight starts then.
    booked_ms: int | None = None

    @property
    def is_paced(self) -> bool:
        return (self.goal, self.daily_budget, self.budget) != (None, None, None)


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
    conversion_window_seconds: Annotated[
        int, _about("At first 30 days.", ge=1, le=limits.CONVERSION_WINDOW_SECONDS)
    ] = 30 * 86_400
    objective: Annotated[
        Objective,
        _about("What to maximise. At first `clicks`; the others switch to `adaptive`."),
    ] = "clicks"
    context: Annotated[
        tuple[str, ...],
        _distinct_names(limits.ATTRIBUTE_NAME, limits.ATTRIBUTES),
        _about("The attributes that requests may give. Naming any switches to `adaptive`."),
    ] = ()
    default_bid: Annotated[
        Bid | None,
        _about("What an ad with no bid bids. At first null: it fills only what priced ads leave."),
    ] = None
    holdout: Annotated[
        float, _about("The share of requests served by even rotation.", ge=0, le=0.5)
    ] = 0.0
    timezone: Annotated[TimeZone, _about("An IANA name, for dates and days. At first `UTC`.")] = (
        "UTC"
    )
    report_days: Annotated[
        int, _about("How many days of reports to keep. At first 90.", ge=0, le=limits.REPORT_DAYS)
    ] = 90
    zones: Annotated[
        tuple[str, ...],
        _distinct_names(limits.PLACEMENT_NAME, limits.ZONES),
        _about("The spots that requests may name. Naming any switches to `adaptive`."),
    ] = ()
    separate_by: Annotated[
        tuple[str, ...],
        _distinct_names(limits.PLACEMENT_NAME, limits.LABELS + 1),
        _about("Label keys. No page holds two ads with the same value of one."),
    ] = ()
    log_megabytes: Annotated[
        int,
        _about(
            "How much of Redis's memory the decision log may take. At first 0: no log.",
            ge=0,
            le=limits.LOG_MEGABYTES,
        ),
    ] = 0
    # Those that `context` names, and those that it named before.
    known_attributes: tuple[str, ...] = ()
    # Every zone that it has had. A zone's number is its place here, from 1.
    known_zones: tuple[str, ...] = ()
    # The keys of every label that its ads have had.
    known_labels: tuple[str, ...] = ()
    campaigns: tuple[Campaign, ...] = ()
    last_campaign_number: int = 0

    @property
    def prices_rank(self) -> bool:
        """Whether prices bear on the choice, and not only on revenue and spend."""
        return self.objective == "clicks"

    @property
    def unanswered_are_misses(self) -> bool:
        """A conversion needs no reward, so every selection is a trial for one."""
        return self.unanswered == "miss" or self.objective != "clicks"

    def zone_number(self, zone: str | None) -> int:
        """No zone, and one that was removed, is 0. Raises Invalid for one that it never had."""
        if (number := self._zone_numbers.get(zone)) is None:
            raise Invalid(f"the placement has no zone {zone!r}; name it in its zones")
        return number

    def zone_name(self, number: int) -> str | None:
        return self.known_zones[number - 1] if number else None

    @cached_property
    def _zone_numbers(self) -> dict[str | None, int]:
        named = set(self.zones)
        return {zone: at * (zone in named) for at, zone in enumerate((None, *self.known_zones))}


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
    labels: Annotated[
        Mapping[str, str],
        ValidateAs(_GivenLabels, _labels),
        _about("Such as its advertiser and size. Replaces its whole set, and null removes it."),
    ] = {}
    campaign: Annotated[Name | None, _about("One of the placement's campaigns.")] = None

    @property
    def all_labels(self) -> Mapping[str, str]:
        return {**self.labels, CAMPAIGN: self.campaign} if self.campaign else self.labels


class Delivery(NamedTuple):
    """The selections that count against an ad's caps. A reset does not clear them."""

    total: int = 0
    # The latest day with any, in days since 1970 in the placement's time zone, and their number.
    day: int = 0
    on_that_day: int = 0


class CampaignDelivery(Struct, frozen=True, gc=False):
    """What a campaign has had. A reset does not clear it."""

    selections: int = 0
    spend: float = 0.0
    # The selections and the spend of its latest few days, by the day of the selection.
    days: Mapping[int, tuple[int, float]] = {}
    # What pacing keeps: the fields of its `Recent`, and the amounts, ends and slopes of its lines.
    recent: tuple[float, ...] = (0.0,) * 9
    lines: tuple[float, ...] = (0.0,) * 9

    def on(self, day: int) -> tuple[int, float]:
        return self.days.get(day, (0, 0.0))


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
