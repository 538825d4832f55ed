"""The link alone: order, distance, and what the deadline means."""

import asyncio

import pytest

from adpick.errors import Unavailable, Unconfirmed
from harness.servers import RedisServer, wait_for
from tests.faults.linking import APPEND, Script, linked
from tests.proxy import Proxy

KEY = b"list"


@pytest.fixture(scope="module")
def _server(redis_is_installed, tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no") as server:
        yield server


@pytest.fixture
def client(_server):
    with _server.client() as client:
        client.flushall()
        client.script_flush()
        yield client


@pytest.fixture
def proxy(_server, client):
    with Proxy(_server.port) as proxy:
        yield proxy


def stored(client):
    return list(map(int, client.lrange(KEY, 0, -1)))


async def test_commands_go_out_while_earlier_replies_are_on_their_way(proxy, client):
    async with linked(proxy.url, deadline=600) as link:
        interception = proxy.intercept(b"RPUSH", hang_up=False)
        replies = [link.command("RPUSH", KEY, 0)]
        await asyncio.to_thread(interception.wait_until_caught)
        replies += [link.command("RPUSH", KEY, number) for number in range(1, 200)]
        await asyncio.to_thread(wait_for, lambda: client.llen(KEY) == 200, "the later commands")
        assert not any(reply.done() for reply in replies)
        interception.released.set()
        assert await asyncio.gather(*replies) == list(range(1, 201))


@pytest.mark.parametrize("in_memory", [False, True], ids=["Redis", "in memory"])
async def test_a_script_that_redis_has_never_seen_keeps_its_place(in_memory, proxy):
    async with linked(None if in_memory else proxy.url) as link:
        replies = [link.run(APPEND, [KEY], 0), link.command("RPUSH", KEY, 1)]
        # More than the link leaves unanswered at a time.
        replies += [link.run(APPEND, [KEY], number, weight=3_000) for number in range(2, 20)]
        assert await asyncio.gather(*replies) == list(range(1, 21))


async def test_a_script_that_redis_forgets_runs_once_and_in_order(proxy, client):
    async with linked(proxy.url) as link:
        await link.run(APPEND, [b"other"], 0)
        client.script_flush()
        first = proxy.intercept(b"EVALSHA", hang_up=False)
        replies = [link.run(APPEND, [KEY], 0), link.command("GET", b"any")]
        await asyncio.to_thread(first.wait_until_caught)
        second = proxy.intercept(b"EVALSHA", hang_up=False)
        replies += [link.run(APPEND, [KEY], number) for number in range(1, 50)]
        await asyncio.to_thread(wait_for, lambda: not proxy.armed, "the later commands")
        first.released.set()
        await replies[1]
        # The first has come back refused, and the refusals of the next are still on their way.
        replies += [link.run(APPEND, [KEY], number) for number in range(50, 100)]
        await asyncio.sleep(0)
        second.released.set()
        await asyncio.gather(*replies)
    assert stored(client) == list(range(100))


async def test_nothing_in_flight_is_sent_again_when_the_connection_breaks(proxy, client):
    async with linked(proxy.url) as link:
        interception = proxy.intercept(b"RPUSH", hang_up=False)
        replies = [link.run(APPEND, [KEY], number, weight=1_000) for number in range(30)]
        # Ten are in flight, in two writes. Both must reach Redis before the connection breaks.
        await asyncio.to_thread(wait_for, lambda: client.llen(KEY) >= 10, "ten to be stored")
        interception.hang_up_now()
        errors = await asyncio.gather(*replies, return_exceptions=True)
        while await is_away(link):
            await asyncio.sleep(0.02)
    assert {type(error) for error in errors} == {Unconfirmed, Unavailable}
    unconfirmed = [at for at, error in enumerate(errors) if isinstance(error, Unconfirmed)]
    assert stored(client) == unconfirmed


async def is_away(link):
    [reply] = await asyncio.gather(link.command("GET", b"any"), return_exceptions=True)
    return isinstance(reply, Unavailable)


async def test_a_refusal_or_a_caller_that_has_gone_does_not_shift_the_replies(proxy):
    async with linked(proxy.url) as link:
        first, refused = link.command("RPUSH", KEY, 0), link.command("INCR", KEY)
        link.command("RPUSH", KEY, 1).cancel()
        assert await link.command("LLEN", KEY) == 2
        assert first.result() == 1
        assert "WRONGTYPE" in str(refused.exception())


async def test_a_large_reply_that_outlasts_the_deadline_is_no_outage(proxy, client):
    large = b"x" * 6_000_000
    client.set("large", large)
    async with linked(proxy.url, deadline=1) as link:
        proxy.bytes_per_second = 4_000_000
        replies = [link.command("GET", b"large"), link.command("RPUSH", KEY, 0)]
        assert await asyncio.gather(*replies) == [large, 1]


async def test_a_steady_flow_of_late_replies_is_an_outage(proxy):
    replies = []
    async with linked(proxy.url, deadline=0.2) as link:
        # The delay grows so gently that Redis is never silent for long.
        while proxy.delay < 1 and not any(each.done() and each.exception() for each in replies):
            proxy.delay += 0.01
            replies.append(link.command("GET", b"any"))
            await asyncio.sleep(0.02)
        outcomes = await asyncio.gather(*replies, return_exceptions=True)
    assert any(isinstance(outcome, Unconfirmed) for outcome in outcomes)
    assert proxy.delay < 1


async def test_an_error_that_mentions_a_script_is_not_cut_short(proxy):
    # The words of Redis 7.2 and later.
    error = "ACL failure in script: User app has no permissions to run the 'time' command"
    async with linked(proxy.url) as link:
        with pytest.raises(Unavailable, match=error):
            await link.run(Script(b"return redis.error_reply('ERR ' .. ARGV[1])"), [KEY], error)


@pytest.mark.parametrize(
    "error",
    [
        "ERR Error running script (call to f_{sha}): @user_script:1: @user_script: 1: -OOM full.",
        "OOM full. script: {sha}, on @user_script:1.",
        "OOM full. script: on @user_script:1.",
    ],
    ids=["Redis 6.2", "Redis 7", "Valkey 9.1"],
)
async def test_an_error_leaves_out_its_place_in_the_script(error, proxy):
    proxy.rewrite = (b"+replace me", f"-{error.format(sha='a8e0' * 10)}".encode())
    async with linked(proxy.url) as link:
        with pytest.raises(Unavailable, match=r"^Redis refused: full\.$"):
            await link.run(Script(b"return redis.status_reply('replace me')"), [KEY])
