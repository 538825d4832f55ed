"""The name in the URL comes to lead to other servers. A proxy stands in for that name."""

import asyncio
from contextlib import ExitStack, suppress

import pytest

from adpick.errors import Unavailable
from harness.servers import PATIENCE_SECONDS, RedisServer, free_port
from harness.topologies import Cluster
from tests.faults.linking import APPEND, linked
from tests.proxy import Proxy

# One on each shard of a Cluster.
KEYS = (b"{b}", b"{c}", b"{a}")
# As later versions begin it. A real Redis 6.2 needs no wrapping.
READONLY = b"-READONLY You can't write against a read only replica. script:"
REDIS_6_2 = b"-ERR Error running script (call to f_a8e0): @user_script:1: @user_script: 1: "


async def append(link, key):
    """Tries until Redis takes it, and returns the list's length."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            with suppress(Unavailable):
                return await link.run(APPEND, [key], 1)
            await asyncio.sleep(0.02)


def move(*nodes):
    """Restarts them on new ports. They find each other by their bus ports, which stay."""
    for node in nodes:
        node.kill()
    for node in nodes:
        node.port = free_port()
        node.start()


async def test_a_cluster_is_found_after_all_its_nodes_have_moved(needs_redis, tmp_path):
    with Cluster(tmp_path) as cluster, Proxy(cluster.nodes[0].port) as name:
        async with linked(name.url.replace("redis", "redis+cluster"), deadline=2) as link:
            assert [await append(link, key) for key in KEYS] == [1, 1, 1]
            await asyncio.to_thread(move, *cluster.nodes)
            name.redis_port = cluster.nodes[0].port
            assert [await append(link, key) for key in KEYS] == [2, 2, 2]


async def test_a_node_is_found_when_every_host_in_the_url_is_silent(needs_redis, tmp_path):
    with Cluster(tmp_path) as cluster, ExitStack() as stack:
        names = [stack.enter_context(Proxy(cluster.nodes[0].port)) for _ in range(4)]
        hosts = ",".join(name.url.removeprefix("redis://") for name in names)
        async with linked(f"redis+cluster://{hosts}", deadline=0.25) as link:
            await append(link, KEYS[2])
            for name in names:
                name.delay = PATIENCE_SECONDS
            await asyncio.to_thread(move, cluster.nodes[2])
            await append(link, b"{a}:new")
        assert cluster.call(cluster.nodes[2], "EXISTS", b"{a}:new")


@pytest.mark.parametrize(
    ("wrapping", "serves_stale_data"),
    [(b"", "yes"), (REDIS_6_2, "yes"), (b"", "no")],
    ids=["READONLY", "READONLY on Redis 6.2", "MASTERDOWN"],
)
async def test_a_demoted_primary_is_left(wrapping, serves_stale_data, redis_server, tmp_path):
    with RedisServer(tmp_path) as successor, Proxy(redis_server.port) as name:
        name.rewrite = (READONLY, wrapping + READONLY)
        async with linked(name.url) as link:
            await append(link, b"old")
            name.redis_port = successor.port
            with redis_server.client() as demoted:
                demoted.config_set("replica-serve-stale-data", serves_stale_data)
                # Port 0 is nobody's.
                demoted.replicaof("127.0.0.1", "0")
            await append(link, b"new")
        with successor.client() as client:
            assert client.keys() == [b"new"]
