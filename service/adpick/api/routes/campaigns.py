"""The operator's routes for campaigns. A PUT of their placement adds and changes them."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from adpick.api.routes.placements import as_json
from adpick.api.routes.state import KEY, NamedLane, WorkerReporter
from adpick.api.schemas.campaigns import CampaignList
from adpick.api.schemas.queries import CampaignQuery, NoParameters
from adpick.api.schemas.replies import problems
from adpick.engine import admin
from adpick.reporting.campaigns import describe_campaigns

router = APIRouter(prefix="/placements", tags=["Campaigns"], dependencies=[KEY])


@router.get("/{name}/campaigns", response_model=CampaignList, responses=problems(404))
async def list_campaigns(lane: NamedLane, reporter: WorkerReporter, _: NoParameters) -> Response:
    """Each campaign with its terms, its delivery and its spend, by id."""
    return as_json(await reporter.describe(lane, describe_campaigns))


@router.delete("/{name}/campaigns", status_code=204, responses=problems(404, 409))
async def delete_campaign(lane: NamedLane, query: Annotated[CampaignQuery, Query()]) -> None:
    """Removes a campaign that has no ads. Its reports stay."""
    await admin.edit(lane, admin.Amendment(creates_placement=False, deleted_campaigns=[query.id]))
