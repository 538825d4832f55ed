from uuid import uuid4

import httpx
import pytest

from adpick.serving.child_redis import find_redis_server
from adpick.store import Store
from harness.servers import RedisServer, Service
from harness.stored_days import zone_at_noon
from tests.caller import Caller


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if find_redis_server() is None:
        pytest.skip("needs redis-server or valkey-server on PATH")
    with RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no") as running:
        yield running


@pytest.fixture(scope="session")
def http(server, tmp_path_factory):
    options = ["--redis-url", server.url, "--redis-deadline-ms", "10000"]
    with (
        Service(tmp_path_factory.mktemp("service"), *options) as service,
        httpx.Client(base_url=service.url, timeout=60, trust_env=False) as client,
    ):
        yield client


@pytest.fixture
def redis(server):
    with server.client() as client:
        yield client


@pytest.fixture
async def store(server):
    opened = Store(server.url, 10)
    await opened.open()
    yield opened
    await opened.close()


@pytest.fixture
def zone():
    return zone_at_noon()


@pytest.fixture
def home(http, zone):
    """A new placement with the ads a and b."""
    placement = Caller(http, f"home-{uuid4().hex}")
    placement.put(ads=["a", "b"], timezone=zone)
    return placement
