"""One suite over HTTP, run against each kind of store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from uuid import uuid4

import httpx
import pytest

from adpick.serving.child_redis import find_redis_server
from adpick.store import keys
from harness.servers import Service
from harness.topologies import Cluster
from tests.caller import Caller


@contextmanager
def restless_slots(cluster):
    """Keeps migrating the slot of the placement under test. Yields a hook that names it."""
    placement, done = "default", threading.Event()

    def watch(request):
        nonlocal placement
        if request.url.path.startswith("/placements/"):
            placement = request.url.path.split("/")[2]

    def migrate():
        for shared_key in cycle([keys.FORMAT, keys.PLACEMENTS]):
            for name in [shared_key.decode(), *[None] * 10]:
                cluster.migrate(name or placement)
                if done.wait(0.1):
                    return

    with ThreadPoolExecutor(1) as thread:
        migrating = thread.submit(migrate)
        try:
            yield watch
        finally:
            done.set()
        migrating.result()


@pytest.fixture(scope="session", params=["memory", "redis", "migrating cluster"])
def http(request, tmp_path_factory):
    if request.param != "memory" and find_redis_server() is None:
        pytest.skip("needs redis-server or valkey-server on PATH")
    with ExitStack() as stack:
        store, hooks = ["--in-memory"] if request.param == "memory" else [], []
        if request.param == "migrating cluster":
            cluster = stack.enter_context(Cluster(tmp_path_factory.mktemp("cluster")))
            store = ["--redis-url", cluster.url]
            hooks.append(stack.enter_context(restless_slots(cluster)))
        options = [*store, "--redis-deadline-ms", "10000"]
        service = stack.enter_context(Service(tmp_path_factory.mktemp("service"), *options))
        client = httpx.Client(base_url=service.url, timeout=60, event_hooks={"request": hooks})
        yield stack.enter_context(client)


@pytest.fixture
def home(http):
    """A new placement with the ads a and b."""
    placement = Caller(http, f"home-{uuid4().hex}")
    placement.put(ads=["a", "b"])
    return placement
