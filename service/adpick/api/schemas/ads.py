"""An ad as an operator sends it, and as the service describes it."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator
from typing_extensions import TypedDict

from adpick import limits
from adpick.api.schemas.fields import AdId, Update, optional, reply_of, strict, update_of
from adpick.clock import day_number, steady_ms
from adpick.definitions import Ad, AdState, Cap, Delivery
from adpick.times import day_of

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


class AdUpdate(update_of(Ad)):  # type: ignore[misc]
    """What is left out keeps its value, and null removes a bid or a term."""

    model_config = strict({"status": "active", "bid": 0.4})

    prior: Prior = optional("Replaces the ad's prior.")
    used: Used = optional("Raises what counts against the caps to at least this.")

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


class AdReply(reply_of(Ad)):  # type: ignore[misc]
    """`delivered` and `delivered_today` count against the caps, and are null without them."""

    id: str
    state: AdState
    prior: PriorReply
    delivered: int | None
    delivered_today: int | None
