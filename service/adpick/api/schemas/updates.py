"""What an operator may send to change a placement."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from adpick import limits
from adpick.api.schemas.ads import AdEntry
from adpick.api.schemas.fields import ATTRIBUTE_NAME, Bid, TimeZone, Update, optional, strict
from adpick.definitions import Policy, RewardModel, Unanswered

Attribute = Annotated[str, Field(pattern=ATTRIBUTE_NAME)]


class PlacementUpdate(Update):
    """What is left out keeps its value."""

    model_config = strict({"ads": ["a", "b", {"id": "c", "bid": 0.4}]})

    ads: list[AdEntry] = optional("Ads to add, or to change.", fail_fast=True)
    pause_others: bool = Field(False, description="Pauses the ads that `ads` does not name.")
    policy: Policy = optional("At first `thompson`.")
    reward_model: RewardModel = optional("At first `bernoulli`.")
    noise_sd: Annotated[float, Field(ge=1e-100, le=limits.REWARD_MAGNITUDE)] | None = optional(
        "For `gaussian`: the rewards' standard deviation, or null to learn it."
    )
    unanswered: Unanswered = optional("At first `miss`, or `ignore` where `noise_sd` is set.")
    reward_window_seconds: int = optional("At first 86400.", ge=1, le=limits.REWARD_WINDOW_SECONDS)
    default_bid: Bid | None = optional(
        "What an ad with no bid bids. At first null: it fills only what priced ads leave."
    )
    context: list[Attribute] = optional(
        "The attributes that requests may give. Naming any switches to `adaptive`.",
        max_length=limits.ATTRIBUTES,
        fail_fast=True,
    )
    timezone: TimeZone = optional(
        "An IANA name, for dates and days. At first `UTC`.", examples=["Europe/Berlin"]
    )
    holdout: float = optional("The share of requests served by even rotation.", ge=0, le=0.5)
    report_days: int = optional(
        "How many days of reports to keep. At first 90.", ge=0, le=limits.REPORT_DAYS
    )

    @model_validator(mode="after")
    def _names_the_ads_to_keep(self) -> Self:
        if self.pause_others and self.ads is None:
            raise ValueError("pause_others needs ads, the list of those not to pause")
        return self

    def settings(self) -> dict[str, Any]:
        given = self.model_dump(include=self.model_fields_set - {"ads", "pause_others"})
        if "context" in given:
            given["context"] = tuple(dict.fromkeys(self.context))
        return given

    def ad_changes(self) -> dict[str, dict[str, Any]]:
        """An ad that is named twice gets both entries' changes, in their order."""
        changes: dict[str, dict[str, Any]] = {}
        for entry in self.ads or ():
            if isinstance(entry, str):
                changes.setdefault(entry, {})
            else:
                changes.setdefault(entry.id, {}).update(entry.changes())
        return changes
