"""Bursts, overload, and bodies that are too large or never come."""

import asyncio
import json
import resource
import selectors
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
import uvloop
from starlette.exceptions import HTTPException

from adpick import limits
from adpick.api import bodies
from adpick.errors import Unavailable
from adpick.store.transport.patience import patiently
from harness.servers import PATIENCE_SECONDS, wait_for
from tests.caller import Caller
from tests.faults.observing import assert_unavailable


@pytest.fixture(scope="module", autouse=True)
def _many_sockets():
    """Services started from here on inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * limits.REQUESTS_IN_FLIGHT), hard))


@pytest.fixture
def send():
    """Sends a /select on a connection of its own, and returns the socket unread."""
    with ExitStack() as sockets:

        def send(service, body, framing=None):
            address = ("127.0.0.1", service.port)
            caller = sockets.enter_context(socket.create_connection(address, PATIENCE_SECONDS))
            framing = framing or b"Content-Length: %d" % len(body)
            caller.sendall(
                b"POST /select HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n" % framing + body
            )
            return caller

        yield send


def read(caller):
    with HTTPResponse(caller) as response:
        response.begin()
        return response.status, json.loads(response.read())


def answered(callers):
    with selectors.DefaultSelector() as selector:
        for caller in callers:
            selector.register(caller, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(0)]


def test_a_burst_over_many_placements_is_no_outage(deployment, home, send):
    """All at once, on a Redis that has yet to load the scripts."""
    names = [f"{home.name}-{number}" for number in range(150)]
    for name in names:
        Caller(home.http, name).put(ads=["a"])
    with deployment.redis.client() as client:
        client.script_flush()
    worker = deployment.service.workers()[0]
    worker.suspend()
    try:
        selects = [json.dumps({"placement": name}).encode() for name in names * 3]
        callers = [send(deployment.service, body) for body in selects]
    finally:
        worker.resume()
    outcomes = Counter((status, reply.get("degraded")) for status, reply in map(read, callers))
    assert outcomes == {(200, False): 450}


def test_a_worker_that_stalls_past_the_deadline_does_not_blame_redis(deployment, home):
    home.decide("a")
    worker = deployment.service.workers()[0]
    interception = deployment.proxy.intercept(b":block:", hang_up=False)
    with ThreadPoolExecutor(1) as pool:
        selecting = pool.submit(home.select)
        interception.wait_until_caught()
        worker.suspend()
        interception.released.set()
        time.sleep(2.2)
        worker.resume()
        assert selecting.result()["degraded"] is False


def test_a_busy_loop_does_not_use_up_the_deadline():
    async def answer_amid_other_work():
        # A new connection, with TLS and a login, takes many turns of the loop.
        for _ in range(30):
            time.sleep(0.05)
            await asyncio.sleep(0)
        return "answer"

    assert uvloop.run(patiently(0.25, answer_amid_other_work())) == "answer"
    with pytest.raises(TimeoutError):
        uvloop.run(patiently(0.05, asyncio.Event().wait()))


def test_overload_is_shed_while_the_admitted_requests_wait(
    redis_server, start_service, connect, send
):
    service = start_service("--redis-url", redis_server.url, "--redis-deadline-ms", "600000")
    default = Caller(connect(service), "default")
    default.put(ads=["a"])
    padded = b"{}".ljust(limits.BODY_BYTES)
    admitted = 0
    for body, room in [(b"{}", limits.REQUESTS_IN_FLIGHT), (padded, 65)]:
        redis_server.freeze()
        callers = [send(service, body) for _ in range(room + 5)]
        shed = wait_for(lambda c=callers: len(done := answered(c)) >= 5 and done, "the refusals")
        assert {read(caller)[0] for caller in shed} == {503}
        assert default.http.get("/healthz").is_success
        if body is not padded:
            assert len(shed) == 5
            assert "overloaded" in assert_unavailable(default.try_select())
        redis_server.thaw()
        statuses = Counter(read(caller)[0] for caller in set(callers) - set(shed))
        assert statuses.keys() <= {200, 503} and statuses[200] > 0
        admitted += statuses[200]
        assert default.counts() == {"a": (0, 0, admitted)}


def test_a_large_body_is_refused_before_its_end(deployment, send):
    too_long = limits.BODY_BYTES + 1
    declared = send(deployment.service, b"", b"Content-Length: %d" % too_long)
    chunk = b"%x\r\n%s\r\n" % (too_long, b" " * too_long)
    chunked = send(deployment.service, chunk, b"Transfer-Encoding: chunked")
    assert read(declared)[0] == read(chunked)[0] == 413


@pytest.mark.parametrize("sent", [[], [b"{"]], ids=["nothing", "a part"])
async def test_bodies_that_never_come_are_limited_and_given_up_on(sent, monkeypatch):
    monkeypatch.setattr(bodies, "_UPLOAD_SECONDS", 0.05)
    monkeypatch.setattr(limits, "REQUESTS_IN_FLIGHT", 3)
    reader = bodies.Bodies()

    def upload():
        messages = asyncio.Queue()
        for part in sent:
            messages.put_nowait({"type": "http.request", "body": part, "more_body": True})
        return reader.read(messages.get, b"2")

    async with asyncio.timeout(PATIENCE_SECONDS):
        for _ in range(2):
            outcomes = await asyncio.gather(*(upload() for _ in range(6)), return_exceptions=True)
            assert {type(each) for each in outcomes} == {HTTPException, Unavailable}
            assert outcomes[0].status_code == 408
            assert reader.bytes_in_flight == 0
