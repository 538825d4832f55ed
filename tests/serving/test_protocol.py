"""HTTP as real clients send it, and heads that are too large or too slow."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPResponse

import httpx
import psutil
import pytest
import uvicorn
from starlette.responses import Response

from adpick.api.bodies import Bodies
from adpick.errors import Invalid
from adpick.serving import protocol
from adpick.settings import Settings
from harness.servers import PATIENCE_SECONDS, wait_for

UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = b"POST /select HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def caller(service):
    with socket.create_connection(("127.0.0.1", service.port), PATIENCE_SECONDS) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


def read(caller):
    with HTTPResponse(caller) as response:
        response.begin()
        return response.status, json.loads(response.read())


def read_to_the_end(caller):
    with caller.makefile("rb") as replies:
        return replies.read()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]], ids=str)
@pytest.mark.parametrize("padding", [0, 100_000])
def test_curl_offering_http2_keeps_its_body(service, home, framing, padding):
    def call(method, path, body):
        content = json.dumps(body) + " " * padding
        options = ["-sS", "--http2", "--noproxy", "*", "-w", "\n%{num_connects}\n", *framing]
        return [*options, "-X", method, "-d", content, service.url + path]

    pause = call("PUT", home.ad_path("a"), {"status": "paused"})
    select = call("POST", "/select", {"placement": home.name})
    lines = subprocess.check_output(["curl", *pause, "--next", *select], text=True).splitlines()
    assert json.loads(lines[0])["status"] == "paused"
    assert json.loads(lines[2])["ad"] == "b"
    assert (lines[1], lines[3]) == ("1", "0"), "the connection was not kept"


def test_an_upgrade_is_declined_however_the_bytes_are_split(home, caller):
    body = json.dumps({"placement": home.name, "ads": ["b"]}).encode()
    head = b"POST /select HTTP/1.1\r\nHost: localhost\r\n" + UPGRADE
    plain = head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    chunked = head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    for request in (plain, chunked):
        for byte in request:
            caller.sendall(bytes([byte]))
        assert read(caller)[1]["ad"] == "b"
    caller.sendall(plain + chunked + plain.replace(b"Upgrade, ", b"Upgrade, close, "))
    assert read_to_the_end(caller).count(b'"ad":"b"') == 3
    assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 5)}


async def test_a_lost_body_is_not_an_empty_one():
    async def receive():
        return {"type": "http.request", "body": b"", "more_body": False}

    with pytest.raises(Invalid):
        await Bodies().read(receive, b"20")


def test_a_reward_counts_though_its_caller_hung_up_before_it_was_read(service, home):
    body = json.dumps({"placement": home.name, "ad": "a", "reward": 1}).encode()
    worker = psutil.Process(service.pid)
    worker.suspend()
    try:
        with socket.create_connection(("127.0.0.1", service.port)) as caller:
            caller.sendall(
                b"POST /reward HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body
            )
    finally:
        worker.resume()
    wait_for(lambda: home.counts()["a"][0] == 1, "the reward to be counted")


def head_of(size):
    return (HEALTH + b"Cookie: ").ljust(size - 4, b"x") + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (head_of(32 * 1024), 200),
        (head_of(32 * 1024 + 1), 431),
        (head_of(3_000_000), 431),
        (HEALTH + b"a: b\r\n" * 99 + b"\r\n", 200),
        (HEALTH + b"a: b\r\n" * 100 + b"\r\n", 431),
        (HEALTH + b"a: b\r\n" * 100_000, 431),
        (b"GET %s HTTP/1.1\r\n\r\n" % b"/healthz?".ljust(8192, b"x"), 200),
        (b"GET %s HTTP/1.1\r\n\r\n" % b"/healthz?".ljust(8193, b"x"), 414),
        (b"GET /" + b"x" * 1_000_000, 414),
        (b"CONNECT localhost:80 HTTP/1.1\r\n\r\n", 400),
        (CHUNKED + b"zz\r\n", 400),
        (CHUNKED + b"0\r\n" + b"a: b\r\n" * 100_000, 431),
        (b"not HTTP\r\n\r\n", 400),
    ],
    ids=lambda value: f"{len(value)} bytes" if isinstance(value, bytes) else value,
)
def test_limits_on_the_head(caller, request_bytes, status):
    # Each request on a connection has the whole allowance.
    caller.sendall(head_of(30_000))
    assert read(caller)[0] == 200
    caller.sendall(request_bytes)
    assert read(caller)[0] == status


@pytest.mark.parametrize(
    ("start", "endless"),
    [
        (HEALTH, b"a: b\r\n"),
        (CHUNKED + b"0\r\n", b"a: b\r\n"),
        (b"", HEALTH + b"\r\n"),
    ],
    ids=["headers", "trailers", "requests"],
)
def test_endless_input_takes_no_memory(service, caller, start, endless):
    worker = psutil.Process(service.pid)
    before = worker.memory_info().rss
    with suppress(ConnectionError):
        caller.sendall(start + endless * (12_000_000 // len(endless)))
    assert worker.memory_info().rss - before < 30_000_000
    assert httpx.get(f"{service.url}/healthz").is_success


@pytest.fixture
def impatient(monkeypatch):
    """Connects to the protocol in this process, with short time limits and a slow app."""

    async def app(scope, receive, send):
        await asyncio.sleep(1 if scope["path"] == "/slow" else 0)
        await Response()(scope, receive, send)

    monkeypatch.setattr(protocol, "HEAD_SECONDS", 0.2)
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 0.6}
    config, state = uvicorn.Config(app, **options), uvicorn.server.ServerState()

    async def connect(first_bytes):
        ours, theirs = socket.socketpair()
        ours.sendall(first_bytes)
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: protocol.GuardedProtocol(config, state, {}), theirs
        )
        return await asyncio.open_connection(sock=ours)

    return connect


@pytest.mark.parametrize(
    ("sent", "dripped", "statuses"),
    [
        (b"", b"", []),
        (HEALTH, b"a", [b"408"]),
        (HEALTH + b"\r\n", b"", [b"200"]),
        (HEALTH + b"\r\n", b"\r\n", [b"200"]),
        (HEALTH + b"Content-Length: 99999\r\n\r\n", b"a", [b"200"]),
        (b"GET /slow HTTP/1.1\r\n\r\n", b"", [b"200"]),
    ],
    ids=["silent", "slow head", "idle", "blank lines", "unwanted body", "slow reply"],
)
async def test_a_connection_that_gets_nowhere_is_closed(impatient, sent, dripped, statuses):
    reader, writer = await impatient(sent)
    received, deadline = b"", time.monotonic() + PATIENCE_SECONDS
    with suppress(ConnectionError):
        while not reader.at_eof():
            assert time.monotonic() < deadline
            writer.write(dripped)
            with suppress(TimeoutError):
                received += await asyncio.wait_for(reader.read(1000), 0.05)
    writer.close()
    assert [reply[:3] for reply in received.split(b"HTTP/1.1 ")[1:]] == statuses


def test_keep_alive_outlasts_googles_load_balancer_and_can_be_set(start_service):
    assert Settings(None).keep_alive_seconds > 600
    service = start_service("--in-memory", "--keep-alive-seconds", "1")
    with socket.create_connection(("127.0.0.1", service.port), PATIENCE_SECONDS) as caller:
        caller.sendall(HEALTH + b"\r\n")
        assert read_to_the_end(caller).startswith(b"HTTP/1.1 200")
