"""The route that reads the decision log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from adpick.api.routes.placements import as_json
from adpick.api.routes.state import KEY, NamedLane
from adpick.api.schemas.log import LogPage, LogQuery
from adpick.api.schemas.replies import problems
from adpick.engine.placement import DEFAULT
from adpick.reporting.log_pages import read_page
from adpick.store.log import Cursor

router = APIRouter(prefix="/placements", tags=["Reports"], dependencies=[KEY])


@router.get("/{name}/log", response_model=LogPage, responses=problems(404))
async def get_log(lane: NamedLane, query: Annotated[LogQuery, Query()]) -> Response:
    """Every counted event after a cursor, in the order of counting. It needs `log_megabytes`."""
    placement = lane.placement
    if placement.name == DEFAULT:
        # That brings it back after a delete.
        await placement.refresh()
    after = Cursor.parse(query.after) if query.after else None
    return as_json(await read_page(placement.store.log, placement.keys, after, query.limit))
