from contextlib import ExitStack

import httpx
import pytest

from adpick.engine import admin
from adpick.engine.engine import Engine
from adpick.serving.throwaway import throwaway_service
from adpick.settings import Settings
from tests.caller import Caller


@pytest.fixture
def connect():
    """Returns a Caller for a placement of a running service."""
    with ExitStack() as clients:
        yield lambda url, name="home", **options: Caller(
            clients.enter_context(httpx.Client(base_url=url, timeout=60, **options)), name
        )


@pytest.fixture
async def lane(redis_server):
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        lane = engine.lane("home")
        await admin.edit(lane, admin.Amendment({"context": ("device",)}, {"a": {}, "b": {}}))
        yield lane


@pytest.fixture
def seeded(connect):
    """A placement in a service of its own, where the same calls get the same draws."""
    with throwaway_service(seed=1) as url:
        yield connect(url)
