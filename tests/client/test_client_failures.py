"""The client against a server that misbehaves to order."""

import asyncio
import json
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from adpick_client import AsyncClient, Client, Expired, Refused, Selection, Unavailable
from adpick_client.ad_server_calls import AdServerCalls
from adpick_client.operator_calls import OperatorCalls
from harness.servers import free_port

ANSWER = {"status": "recorded", "results": [{"status": "recorded"}]}


async def answer(request):
    return web.json_response(ANSWER)


async def hang_up(request):
    request.transport.close()
    return web.Response()


async def drip(request):
    """Never silent for long and never finished, so only a whole-call deadline ends it."""
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.01)


def reply(status, text='{"detail": "the cause"}', **headers):
    async def send(request):
        return web.Response(status=status, text=text, headers=headers)

    return send


class Scripted:
    """Answers each request with the next handler, and repeats the last."""

    def __init__(self):
        self.handlers = [answer]
        self.bodies = []
        self.ports = set()

    async def handle(self, request):
        self.bodies.append(json.loads(await request.read() or "null"))
        self.ports.add(request.transport.get_extra_info("peername")[1])
        return await self.handlers[min(len(self.bodies), len(self.handlers)) - 1](request)


@pytest.fixture
async def server():
    scripted = Scripted()
    async with RawTestServer(scripted.handle, host="127.0.0.1") as running:
        scripted.url = str(running.make_url("/"))
        yield scripted


@pytest.fixture(params=["async", "sync"])
async def call(request, server):
    """Calls a method by name, on each kind of client."""
    if request.param == "async":
        async with AsyncClient(server.url, timeout=30) as client:
            yield lambda name, *args, **kwargs: getattr(client, name)(*args, **kwargs)
    else:
        with Client(server.url, timeout=30) as client:
            yield lambda name, *args, **kw: asyncio.to_thread(getattr(client, name), *args, **kw)


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("reward", ["id"], "recorded"),
        ("withdraw", ["id"], "recorded"),
        ("void", ["id"], "recorded"),
        ("convert", ["id", "order", 79.9], "recorded"),
        ("reward_batch", [[{"decision_id": "id", "reward": 1}]], ["recorded"]),
    ],
)
async def test_reward_with_a_decision_id_is_retried(server, call, name, arguments, result):
    server.handlers = [hang_up, reply(503), answer]
    assert await call(name, *arguments) == result
    assert server.bodies == [server.bodies[0]] * 3


@pytest.mark.parametrize("failure", [hang_up, reply(503)], ids=["hang up", "503"])
@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("select", "home"),
        ("select_batch", [{}]),
        ("reward_ad", "a"),
        ("delete_ad", "a"),
        ("delete_placement", "home"),
        ("reset_placement", "home"),
        ("put_placement", "home"),
        ("get_placement", "home"),
        ("reward_batch", [{"decision_id": "id", "reward": 1}, {"ad": "a", "reward": 1}]),
    ],
)
async def test_other_calls_are_sent_once(server, call, name, argument, failure):
    # The first call leaves a pooled connection, on which HTTP libraries like to retry.
    server.handlers = [answer, failure, answer]
    await call("reward", "id")
    with pytest.raises(Unavailable):
        await call(name, argument)
    assert len(server.bodies) == 2


@pytest.mark.parametrize(("status", "error"), [(410, Expired), (422, Refused), (307, Refused)])
async def test_refusal_is_neither_retried_nor_hidden_by_the_fallback(server, call, status, error):
    server.handlers = [reply(status, Location="/elsewhere")]
    with pytest.raises(error, match="the cause") as raised:
        await call("reward", "id")
    with pytest.raises(error):
        await call("select", fallback="house")
    assert (raised.value.status, len(server.bodies)) == (status, 2)


@pytest.mark.parametrize(
    "page",
    [reply(200, "<html>Sign in</html>\n"), reply(200, '{"signed_in": false}\n')],
    ids=["HTML", "JSON"],
)
async def test_no_call_takes_a_proxys_page_for_an_answer(server, call, page):
    server.handlers = [page]
    for name in vars(AdServerCalls) | vars(OperatorCalls):
        # `iter_log` makes no call of its own: it repeats `get_log`.
        if not name.startswith("_") and name != "iter_log":
            arguments = [] if name == "list_placements" else [[{}] if "batch" in name else "a"]
            arguments += ["order"] * (name == "convert")
            # A reward is retried until the deadline, which may then be the cause that it gives.
            is_retried = name in ("reward", "withdraw", "void", "convert")
            with pytest.raises(Unavailable, match=r"does not answer as adpick|did not answer"):
                await call(name, *arguments, timeout=0.2 if is_retried else 30)


async def test_a_report_that_broke_off_behind_a_proxy_is_no_answer(server, call):
    text = "\ufeffdate,ad\r\nINCOMPLETE: the report broke off here."
    server.handlers = [reply(200, text, **{"Content-Type": "text/csv"})]
    with pytest.raises(Unavailable, match="broke off"):
        await call("get_report_csv")


def results(*statuses):
    return reply(200, json.dumps({"results": [{"status": status} for status in statuses]}))


async def test_unavailable_rewards_of_a_batch_are_resent_if_they_count_once(server, call):
    batch = [{"decision_id": name, "reward": 1} for name in "abc"] + [{"ad": "a", "reward": 1}]
    server.handlers = [
        results("unavailable", "recorded", "unavailable", "unavailable"),
        hang_up,
        results("duplicate", "unavailable"),
        results("expired"),
    ]
    assert await call("reward_batch", batch) == ["duplicate", "recorded", "expired", "unavailable"]
    resent = [[batch[0], batch[2]], [batch[0], batch[2]], [batch[2]]]
    assert [body["rewards"] for body in server.bodies] == [batch, *resent]


async def test_a_batch_keeps_its_statuses_when_resending_fails(server, call):
    server.handlers = [results("recorded", "unavailable"), reply(503, **{"Retry-After": "3600"})]
    batch = [{"decision_id": name, "reward": 1} for name in "ab"]
    assert await call("reward_batch", batch) == ["recorded", "unavailable"]


async def test_retry_after_may_be_a_date(server, call):
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    waits = {in_an_hour: 3600, formatdate(0, usegmt=True): 0, "soon": 0}
    for header, seconds in waits.items():
        server.handlers = [reply(503, **{"Retry-After": header})]
        with pytest.raises(Unavailable) as raised:
            await call("select")
        assert raised.value.retry_after == pytest.approx(seconds, rel=0.05)


async def test_retry_after_beyond_the_deadline_ends_the_call(server, call):
    server.handlers = [reply(503, **{"Retry-After": "3600"}), answer]
    with pytest.raises(Unavailable) as raised:
        await call("reward", "id")
    assert (raised.value.retry_after, len(server.bodies)) == (3600, 1)


@pytest.mark.parametrize("handler", [drip, reply(503)], ids=["slow body", "endless retries"])
async def test_deadline_covers_the_whole_call(server, call, handler):
    server.handlers = [handler]
    with pytest.raises(Unavailable):
        await asyncio.wait_for(call("reward", "id", timeout=0.1), 20)


async def test_deadline_covers_a_threads_wait_for_a_connection(server):
    released = asyncio.Event()

    async def hold(request):
        await released.wait()
        return await answer(request)

    server.handlers = [hold]
    with Client(server.url, timeout=30, max_connections=1) as client:
        holder = asyncio.create_task(asyncio.to_thread(client.reward_ad, "a"))
        while not server.bodies:
            await asyncio.sleep(0.01)
        with pytest.raises(Unavailable, match=r"within 0\.05 s"):
            await asyncio.to_thread(client.select, timeout=0.05)
        released.set()
        assert (await holder, len(server.bodies)) == ("recorded", 1)


async def test_deadline_covers_the_wait_for_a_connection(server):
    server.handlers = [drip]
    async with AsyncClient(server.url, max_connections=1) as client:
        holder = asyncio.create_task(client.select(timeout=60))
        while not server.bodies:
            await asyncio.sleep(0.01)
        with pytest.raises(Unavailable, match=r"within 0\.05 s"):
            await client.select(timeout=0.05)
        assert len(server.bodies) == 1
        holder.cancel()


@pytest.mark.parametrize(
    "handler",
    [drip, hang_up, reply(503), reply(200, "<html>"), reply(200, "[]")],
    ids=["slow", "hang up", "503", "not JSON", "other JSON"],
)
async def test_fallback_ad(server, call, handler):
    server.handlers = [handler]
    assert await call("select", fallback="house", timeout=0.1) == Selection("house", None, True)


def test_fallback_ad_when_nothing_listens():
    with Client(f"http://127.0.0.1:{free_port()}") as client:
        assert client.select(fallback="house").ad == "house"


async def test_connection_is_reused(server, call):
    for _ in range(5):
        await call("reward", "id")
    assert len(server.ports) == 1


async def test_mistakes_are_caught_before_sending(server, call):
    with pytest.raises(TypeError, match="list of ad ids"):
        await call("select", ads="shoes")
    with pytest.raises(TypeError, match="takes text, numbers"):
        await call("select", ads=[object()])
    for name in ("..", "a/../home"):
        with pytest.raises(ValueError, match="cannot name"):
            await call("delete_placement", name)
    with pytest.raises(ValueError, match="JSON"):
        await call("reward", "id", float("nan"))
    assert server.bodies == []


@pytest.mark.parametrize(
    "arguments",
    [{"url": "localhost:8000"}, {"url": "http://a:b@localhost"}, {"key": "a\nb"}, {"timeout": 0}],
    ids=str,
)
def test_bad_settings_are_refused_at_once(arguments):
    with pytest.raises(ValueError, match=r"must|may"):
        Client(**arguments)


def test_import_loads_neither_numpy_nor_the_service():
    code = "import sys, adpick_client; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "adpick_client" in modules
    assert not modules & {"numpy", "matplotlib", "adpick"}
