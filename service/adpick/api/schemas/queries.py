"""The query strings of the operator's routes. Each route takes one, so that a typo is refused."""

from enum import IntEnum
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from adpick import limits
from adpick.api.schemas.fields import AdId
from adpick.definitions import Name
from adpick.reporting.statistics import Listing
from adpick.store.log import CURSOR
from adpick.store.readings import RESOLUTIONS

Resolution = IntEnum("Resolution", {f"seconds_{n}": n for n in RESOLUTIONS})  # type: ignore[misc]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


NoParameters = Annotated[Parameters, Query()]


class PlacementsQuery(Parameters):
    offset: int = Field(0, ge=0)
    limit: int | None = Field(None, ge=1, description="Left out: all of them.")


class HistoryQuery(Parameters):
    resolution: Resolution | None = Field(
        None, description="Seconds a period. Left out: the finest that spans the whole history."
    )


class OverviewQuery(Listing, HistoryQuery):
    keep: list[Annotated[int, Field(ge=0, lt=2**53)]] = Field(
        [], max_length=100, description="The numbers of ads to describe, on the page or not."
    )

    @property
    def exact_first(self) -> bool:
        """The dashboard's table is always sorted, but whoever types a whole id wants that ad."""
        return True


class LogQuery(Parameters):
    after: str | None = Field(
        None, pattern=CURSOR, description="An earlier page's `next`. Left out: from the oldest."
    )
    limit: int = Field(1_000, ge=1, le=limits.LOG_PAGE_EVENTS)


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
