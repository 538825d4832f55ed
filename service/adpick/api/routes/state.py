"""What routes take from the running worker."""

from typing import Annotated

from fastapi import Depends, Path, Request, Security
from fastapi.security import HTTPBearer

from adpick import limits
from adpick.engine.engine import Engine
from adpick.engine.lane import Lane
from adpick.reporting.reporter import Reporter

# Only tells OpenAPI about keys; the gate checks them.
KEY = Security(HTTPBearer(auto_error=False, description="Needed if the service has keys."))


async def _engine(request: Request) -> Engine:
    engine: Engine = request.state.engine
    return engine


async def _reporter(request: Request) -> Reporter:
    reporter: Reporter = request.state.reporter
    return reporter


WorkerEngine = Annotated[Engine, Depends(_engine)]
WorkerReporter = Annotated[Reporter, Depends(_reporter)]


async def _lane(
    engine: WorkerEngine,
    name: Annotated[str, Path(pattern=limits.PLACEMENT_NAME, examples=["home"])],
) -> Lane:
    return engine.lane(name)


NamedLane = Annotated[Lane, Depends(_lane)]
