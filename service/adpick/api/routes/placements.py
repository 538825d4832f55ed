"""The operator's routes: placements and their ads."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Query, Response

from adpick.api.routes.state import KEY, NamedLane, WorkerEngine, WorkerReporter
from adpick.api.schemas.ads import AdReply, AdUpdate
from adpick.api.schemas.fields import UNCHECKED, AdId
from adpick.api.schemas.queries import (
    AdQuery,
    NoParameters,
    PlacementsQuery,
    PutAdQuery,
    PutPlacementQuery,
)
from adpick.api.schemas.replies import PlacementList, PlacementReply, PlacementStatistics, problems
from adpick.api.schemas.updates import PlacementUpdate
from adpick.engine import admin
from adpick.engine.admin import Amendment
from adpick.errors import NotFound
from adpick.reporting.statistics import Listing, Statistics, describe_ad, describe_placement

router = APIRouter(prefix="/placements", tags=["Placements"], dependencies=[KEY])

AdInPath = Annotated[
    AdId, Path(description="Percent-encoded. A proxy may rewrite it.", examples=["a"])
]


def as_json(content: bytes) -> Response:
    return Response(content, media_type="application/json")


@router.get("", response_model=PlacementList, responses=problems())
async def list_placements(
    engine: WorkerEngine, query: Annotated[PlacementsQuery, Query()]
) -> Response:
    """Each placement's settings and totals, by name."""
    described, total = await admin.summaries(engine, query.offset, query.limit, describe_placement)
    return as_json(orjson.dumps({"total": total, "placements": described}))


@router.put("/{name}", response_model=PlacementReply, responses=problems(404, 409))
async def put_placement(
    lane: NamedLane,
    body: Annotated[PlacementUpdate, UNCHECKED],
    query: Annotated[PutPlacementQuery, Query()],
) -> dict[str, Any]:
    """Creates or updates a placement and any of its campaigns and ads. Never erases counts."""

    def read() -> Amendment:
        update = PlacementUpdate.model_validate(body)
        return Amendment(
            **update.values()._asdict(),
            pause_others=update.pause_others,
            creates_placement=query.create is True,
            creates_ads=bool(query.create),
            expected=update.expect.values() if update.expect else None,
        )

    # Tens of thousands of ads take too long to check on the event loop.
    change = await asyncio.to_thread(read)
    return describe_placement((await admin.edit(lane, change)).summary())


@router.get("/{name}", response_model=PlacementStatistics, responses=problems(404))
async def get_placement(
    lane: NamedLane, reporter: WorkerReporter, query: Annotated[Listing, Query()]
) -> Response:
    """The settings, and a page of ads with their counts and statistics."""
    return as_json(await reporter.describe(lane, lambda now: Statistics(now, query).describe()))


@router.post("/{name}/reset", response_model=PlacementReply, responses=problems(404))
async def reset_placement(lane: NamedLane, _: NoParameters) -> dict[str, Any]:
    """Zeroes the counts and expires the decisions made so far. Keeps ads, terms and reports."""
    return describe_placement((await admin.reset(lane.placement)).summary())


@router.put("/{name}/ads/{id:path}", response_model=AdReply, responses=problems(404, 409))
async def put_ad(
    lane: NamedLane, id: AdInPath, update: AdUpdate, query: Annotated[PutAdQuery, Query()]
) -> dict[str, Any]:
    """Adds or updates one ad."""
    change = Amendment(
        ads={id: update.changes()}, creates_placement=False, creates_ads=query.create
    )
    mirror = await admin.edit(lane, change)
    if id not in mirror.catalogue.row_of:
        raise NotFound("the ad was deleted while it was being changed")
    return describe_ad(mirror.catalogue, mirror.catalogue.row_of[id], mirror.now_ms())


@router.delete("/{name}/ads", status_code=204, responses=problems(404))
async def delete_ad(lane: NamedLane, query: Annotated[AdQuery, Query()]) -> None:
    """Removes an ad and its counts. Its reports stay."""
    await admin.delete_ad(lane.placement, query.id)


@router.delete("/{name}/ads/{id:path}", status_code=204, responses=problems(404))
async def delete_ad_in_path(lane: NamedLane, id: AdInPath, _: NoParameters) -> None:
    """The same, with the id in the path."""
    await admin.delete_ad(lane.placement, id)


@router.delete("/{name}", status_code=204, responses=problems(404))
async def delete_placement(lane: NamedLane, _: NoParameters) -> None:
    """Removes a placement and all its keys. `default` comes back empty."""
    await admin.delete(lane.placement)
