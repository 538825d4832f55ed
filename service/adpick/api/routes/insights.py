"""The routes that show how a placement is doing: its history, its audiences, and its whole page."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from adpick.api.routes.placements import as_json
from adpick.api.routes.state import KEY, NamedLane, WorkerReporter
from adpick.api.schemas.insight_replies import HistoryReply, Overview
from adpick.api.schemas.queries import HistoryQuery, NoParameters, OverviewQuery
from adpick.api.schemas.replies import problems
from adpick.engine.placement import Placement
from adpick.reporting.context import describe_context
from adpick.reporting.history import History
from adpick.reporting.overview import overview
from adpick.reporting.snapshot import Snapshot
from adpick.reporting.statistics import Statistics
from adpick.store.readings import RESOLUTIONS, Ring
from adpick_client.report_replies import ContextReply

router = APIRouter(prefix="/placements", tags=["Placements"], dependencies=[KEY])


async def _ring(placement: Placement, query: HistoryQuery) -> Ring:
    # Refreshing also brings back `default` after a delete.
    await placement.refresh()
    wanted = [int(query.resolution)] if query.resolution else RESOLUTIONS
    return await placement.store.reports.read_history(placement.keys, wanted)


@router.get("/{name}/history", response_model=HistoryReply, responses=problems(404))
async def get_history(
    lane: NamedLane, reporter: WorkerReporter, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """Selections, rate and the leading ads' shares, period by period."""
    ring = await _ring(lane.placement, query)
    return as_json(await reporter.describe(lane, lambda now: History(ring, now).describe()))


@router.get("/{name}/overview", response_model=Overview, responses=problems(404))
async def get_overview(
    lane: NamedLane, reporter: WorkerReporter, query: Annotated[OverviewQuery, Query()]
) -> Response:
    """A page of ads, and the leaders with their curves and history."""
    ring = await _ring(lane.placement, query)

    def describe(snapshot: Snapshot) -> dict[str, Any]:
        return overview(Statistics(snapshot, query), History(ring, snapshot), query.keep)

    return as_json(await reporter.describe(lane, describe))


@router.get("/{name}/context", response_model=ContextReply, responses=problems(404))
async def get_context(lane: NamedLane, reporter: WorkerReporter, _: NoParameters) -> Response:
    """How much each attribute matters, and its commonest values with their leading ads."""
    return as_json(await reporter.describe(lane, describe_context))
