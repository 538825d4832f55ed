"""An ad as an operator sends it, and as the service describes it."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator
from typing_extensions import TypedDict

from adpick import limits
from adpick.api.schemas.fields import AdId, Bid, Update, optional, strict
from adpick.choice.terms import day_of, start_ms
from adpick.clock import day_number, steady_ms
from adpick.definitions import AdState, Delivery, Status


def _is_a_time(text: str) -> str:
    start_ms(text, "UTC")
    return text


Time = Annotated[str, Field(max_length=64, examples=["2027-03-01"]), AfterValidator(_is_a_time)]
Cap = Annotated[int, Field(ge=0, le=10**15)]
PriorCount = Annotated[float, Field(ge=0, le=limits.PRIOR_COUNT)]


class Prior(Update):
    """History to start from: `successes` and `failures`, or `impressions` and `clicks`."""

    model_config = strict({"successes": 12, "failures": 988}, {"impressions": 1000, "clicks": 12})

    successes: PriorCount = 0.0
    failures: PriorCount = 0.0
    impressions: PriorCount = 0.0
    clicks: PriorCount = 0.0

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = self.model_fields_set
        if given & {"impressions", "clicks"}:
            if given != {"impressions", "clicks"}:
                raise ValueError("give impressions and clicks together, and nothing else")
            if self.clicks > self.impressions:
                raise ValueError("clicks cannot be more than impressions")
            self.successes, self.failures = self.clicks, self.impressions - self.clicks
        elif self.successes and "failures" not in given:
            raise ValueError("successes needs failures too, or the ad would seem never to fail")
        return self


def _has_begun(text: str) -> str:
    if day_number(date.fromisoformat(text)) > day_of(steady_ms(), "Etc/GMT-14"):
        raise ValueError(f"{text} has not begun in any time zone")
    return text


class Used(Update):
    """Selections that an ad has had elsewhere, as `adpick export --with-counts` gives them."""

    model_config = strict({"total": 300, "date": "2026-03-01", "on_date": 40})

    total: Cap
    date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$"), AfterValidator(_has_begun)]
    on_date: Cap


class AdUpdate(Update):
    """What is left out keeps its value, and null removes a bid or a term."""

    model_config = strict({"status": "active", "bid": 0.4})

    status: Status = optional("A paused ad is never chosen, but its rewards still count.")
    bid: Bid | None = optional("The ad's own bid.")
    prior: Prior = optional("Replaces the ad's prior.")
    starts_at: Time | None = optional("RFC 3339 with an offset, or a date in `timezone`.")
    ends_at: Time | None = optional("Like `starts_at`. A date includes that day.")
    max_selections: Cap | None = optional("The most selections, counting those so far.")
    max_daily_selections: Cap | None = optional("The most selections a day, in `timezone`.")
    used: Used = optional("Raises what counts against the caps to at least this.")
    min_share: Annotated[float, Field(ge=0, le=1)] | None = optional(
        "The least share that it gets of the requests for which it is eligible. "
        "The shares of ads that could serve at the same moment add up to at most 1."
    )

    def changes(self) -> dict[str, Any]:
        """By the names of `definitions.Ad`, but for `used`."""
        changes = {name: getattr(self, name) for name in self.model_fields_set - {"id", "prior"}}
        if prior := self.prior:
            changes |= {"prior_successes": prior.successes, "prior_failures": prior.failures}
        if used := self.used:
            day = day_number(date.fromisoformat(used.date))
            changes["used"] = Delivery(used.total, day, used.on_date)
        return changes


class NamedAdUpdate(AdUpdate):
    model_config = strict({"id": "a", "bid": 0.4})

    id: AdId


AdEntry = Annotated[
    Annotated[AdId, Tag("id")] | Annotated[NamedAdUpdate, Tag("object")],
    Discriminator(lambda entry: "object" if isinstance(entry, dict) else "id"),
]


class PriorReply(TypedDict):
    successes: float
    failures: float


class AdReply(TypedDict):
    """`delivered` and `delivered_today` count against the caps, and are null without them."""

    id: str
    status: Status
    state: AdState
    bid: float | None
    prior: PriorReply
    starts_at: str | None
    ends_at: str | None
    min_share: float | None
    max_selections: int | None
    max_daily_selections: int | None
    delivered: int | None
    delivered_today: int | None
