"""What an operator may send to change a placement."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, model_validator

from adpick import limits
from adpick.api.schemas.ads import AdEntry
from adpick.api.schemas.campaigns import CampaignUpdate
from adpick.api.schemas.fields import optional, strict, update_of
from adpick.definitions import PlacementSettings, public_fields
from adpick.engine.expectations import Values


class PlacementValues(update_of(PlacementSettings)):  # type: ignore[misc]
    """Some of a placement's settings, and some fields of its ads and campaigns."""

    model_config = strict({"ads": [{"id": "c", "bid": 0.3}]})

    ads: list[AdEntry] = optional("Ads to add, or to change.", fail_fast=True)
    campaigns: list[CampaignUpdate] = optional(
        "Campaigns to add, or to change.", max_length=limits.CAMPAIGNS, fail_fast=True
    )

    def settings(self) -> dict[str, Any]:
        given = self.model_fields_set & public_fields(PlacementSettings).keys()
        return {name: getattr(self, name) for name in given}

    def ad_changes(self) -> dict[str, dict[str, Any]]:
        return _by_id(self.ads or ())

    def values(self) -> Values:
        return Values(self.settings(), self.ad_changes(), _by_id(self.campaigns or ()))


def _by_id(entries: Iterable[AdEntry | CampaignUpdate]) -> dict[str, dict[str, Any]]:
    """What is named twice gets both entries' changes, in their order."""
    changes: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if isinstance(entry, str):
            changes.setdefault(entry, {})
        else:
            changes.setdefault(entry.id, {}).update(entry.changes())
    return changes


class PlacementUpdate(PlacementValues):
    """What is left out keeps its value."""

    model_config = strict(
        {"ads": ["a", "b", {"id": "c", "bid": 0.4}], "campaigns": [{"id": "spring"}]}
    )

    expect: PlacementValues = optional("Unless these fields have these values, it is a 409.")
    pause_others: bool = Field(False, description="Pauses the ads that `ads` does not name.")

    @model_validator(mode="after")
    def _names_the_ads_to_keep(self) -> Self:
        if self.pause_others and self.ads is None:
            raise ValueError("pause_others needs ads, the list of those not to pause")
        return self
