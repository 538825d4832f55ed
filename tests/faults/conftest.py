"""Two replicas on one Redis, which the tests break and which is mended after each."""

import shutil
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from uuid import uuid4

import httpx
import pytest

from adpick.serving.child_redis import find_redis_server
from harness.servers import RedisServer, Service
from harness.topologies import Security, self_signed_certificate
from tests.caller import Caller
from tests.faults.observing import DEADLINE, wait_until_writable
from tests.proxy import Proxy


class Deployment(NamedTuple):
    redis: RedisServer
    # Between Redis and `service`. The other replica connects directly.
    proxy: Proxy
    service: Service
    http: httpx.Client
    other_http: httpx.Client


@pytest.fixture(scope="session")
def redis_is_installed():
    if find_redis_server() is None:
        pytest.skip("needs redis-server or valkey-server on PATH")


@contextmanager
def _client(service, **options):
    with httpx.Client(base_url=service.url, timeout=60, trust_env=False, **options) as http:
        yield http


@pytest.fixture(scope="session")
def _deployment(redis_is_installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    with (
        RedisServer(folder / "redis", "--enable-debug-command", "local") as redis,
        Proxy(redis.port) as proxy,
        Service(folder / "service", "--redis-url", proxy.url, *DEADLINE) as service,
        Service(folder / "other", "--redis-url", redis.url, *DEADLINE) as other,
        _client(service) as http,
        _client(other) as other_http,
    ):
        yield Deployment(redis, proxy, service, http, other_http)


@pytest.fixture
def deployment(_deployment):
    for http in (_deployment.http, _deployment.other_http):
        wait_until_writable(Caller(http, "default"))
    yield _deployment
    _deployment.proxy.armed.clear()
    _deployment.redis.kill()
    # So that the service sees Redis go, and whatever comes next is news to its log.
    _deployment.http.get("/readyz")
    _deployment.redis.start()


@pytest.fixture
def redis(deployment):
    return deployment.redis


@pytest.fixture
def home(deployment):
    """A new placement with the ads a and b."""
    placement = Caller(deployment.http, f"home-{uuid4().hex}")
    placement.put(ads=["a", "b"])
    return placement


@pytest.fixture
def elsewhere(deployment, home):
    """The same placement, through the other replica."""
    return Caller(deployment.other_http, home.name)


@pytest.fixture
def connect():
    """Gives an HTTP client for a service."""
    with ExitStack() as clients:
        yield lambda service, **options: clients.enter_context(_client(service, **options))


@pytest.fixture(scope="session")
def security(redis_is_installed, tmp_path_factory):
    """Passwords that need percent-encoding, and mutual TLS."""
    if shutil.which("openssl") is None:
        pytest.skip("needs openssl on PATH")
    certificate = self_signed_certificate(tmp_path_factory.mktemp("tls"))
    return Security("hunter2/@:,?#%", "swordfish&=+", certificate)
