"""Routes for load balancers and monitoring."""

import asyncio

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from adpick import metrics
from adpick.api.routes.state import KEY, WorkerEngine
from adpick.api.schemas.replies import Health, problems
from adpick.reporting.alerts import Gauges
from adpick.reporting.watched import ALERTS

router = APIRouter(tags=["Monitoring"])


@router.get("/healthz")
async def healthz() -> Health:
    """The process lives."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: problems()[503]})
async def readyz(engine: WorkerEngine) -> Health:
    """Redis answers, and holds a format that this version reads."""
    await engine.store.directory.check_format()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(), dependencies=[KEY])
async def read_metrics(engine: WorkerEngine) -> PlainTextResponse:
    """Prometheus series, summed over the workers, and the placements that need attention."""
    # With several workers, the series are read from files.
    series = await asyncio.to_thread(metrics.exposition)
    series += generate_latest(Gauges([await alert.gauge(engine) for alert in ALERTS]))
    return PlainTextResponse(series, media_type=CONTENT_TYPE_PLAIN_0_0_4)
