"""Assembles one worker's ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from adpick.api import errors
from adpick.api.access import Access
from adpick.api.gate import Gate
from adpick.api.routes import campaigns, decisions, health, insights, placements, reports, static
from adpick.engine.engine import Engine
from adpick.reporting.daily import Daily
from adpick.reporting.keeper import Keeper
from adpick.reporting.reporter import Reporter
from adpick.reporting.trimming import keep_trimming
from adpick.settings import Settings


def create_app(settings: Settings) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with Engine.running(settings) as engine:
            engine.tasks.start(Keeper(engine).run())
            engine.tasks.start(keep_trimming(engine.store))
            yield {"engine": engine, "reporter": Reporter(), "daily": Daily(engine.store.reports)}

    async def answer(_request: Request, error: Exception) -> Response:
        return errors.answer(error)

    app = FastAPI(
        title="adpick",
        summary="Online ad selection by Thompson sampling.",
        version=version("adpick"),
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(errors.EXPECTED, answer),
        # A redirect would turn the ad `a/` into the ad `a`.
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
    )
    for routes in (decisions, placements, campaigns, insights, reports, health, static):
        app.include_router(routes.router)
    app.mount("/static", static.files)
    return Gate(app, Access(settings))
