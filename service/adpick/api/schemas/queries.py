"""The query strings of the operator's routes. Each route takes one, so that a typo is refused."""

from enum import IntEnum
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from adpick import limits
from adpick.api.schemas.fields import AdId
from adpick.definitions import Name
from adpick.reporting.statistics import Column, Listing
from adpick.store.readings import RESOLUTIONS

Resolution = IntEnum("Resolution", {f"seconds_{n}": n for n in RESOLUTIONS})  # type: ignore[misc]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


NoParameters = Annotated[Parameters, Query()]


class PlacementsQuery(Parameters):
    offset: int = Field(0, ge=0)
    limit: int | None = Field(None, ge=1, description="Left out: all of them.")


class AdsQuery(Parameters):
    offset: int = Field(0, ge=0)
    limit: int = Field(1_000, ge=1, le=limits.ADS_PER_PLACEMENT)
    sort: Column | None = None
    order: Literal["asc", "desc"] = "asc"
    search: str = Field(
        "", max_length=128, description="Part of an id, in any case, or a label as `key=value`."
    )

    def listing(self) -> Listing:
        descending = self.order == "desc"
        return Listing(self.offset, self.limit, self.sort, descending, self.search, not self.sort)


class StatisticsQuery(AdsQuery):
    zone: Name | None = Field(None, description="The zone whose `slot_factors` to give.")


class HistoryQuery(Parameters):
    resolution: Resolution | None = Field(
        None, description="Seconds a period. Left out: the finest that spans the whole history."
    )


class OverviewQuery(StatisticsQuery, HistoryQuery):
    keep: list[Annotated[int, Field(ge=0, lt=2**53)]] = Field(
        [], max_length=100, description="The numbers of ads to describe, on the page or not."
    )

    def listing(self) -> Listing:
        """The dashboard's table is always sorted, but whoever types a whole id wants that ad."""
        return super().listing()._replace(exact_first=True)


class PutPlacementQuery(Parameters):
    create: bool | Literal["ads"] = Field(
        True,
        description="With `ads`, an unknown placement is a 404. "
        "With `false`, so is an unknown ad or campaign.",
    )


class PutAdQuery(Parameters):
    create: bool = Field(True, description="If false, an ad that is not there is a 404.")


class AdQuery(Parameters):
    id: AdId


class CampaignQuery(Parameters):
    id: Name
