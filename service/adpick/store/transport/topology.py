"""Which server has a key and how to reach it: on one Redis, under Sentinel, or in a Cluster."""

import asyncio
from contextlib import suppress
from typing import Any, cast

from redis import exceptions
from redis.asyncio import Redis, RedisCluster, SentinelConnectionPool
from redis.asyncio.connection import AbstractConnection

from adpick.store import lua
from adpick.store.transport import agreement, internals
from adpick.store.transport.agreement import Agreement, Server
from adpick.store.transport.connection import Client, connect, disconnect
from adpick.store.transport.patience import patiently
from adpick.store.transport.wire import MemoryWire, OnLoss, OnReplies, SocketWire, Wire

# A primary's host and port, or None if the URL says it all or no primary is known.
Address = Server | None

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError, TimeoutError)
_SENTINEL_SECONDS = 0.5


class Topology:
    """One server, and what the other topologies share with it."""

    fails_over = False

    def __init__(self, client: Client, deadline: float) -> None:
        self.deadline = deadline
        # Allows for finding a server and logging in, which take several round trips.
        self.connect_seconds = 3 * _discovery_seconds(deadline)
        self._client = client

    def address_of(self, key: bytes) -> Address:
        return None

    def describe(self, address: Address) -> str:
        return "Redis"

    async def connect(self, address: Address) -> AbstractConnection:
        connection: AbstractConnection = cast(Any, self._client).connection_pool.make_connection()
        await connection.connect()  # type: ignore[no-untyped-call]
        return connection

    async def open_wire(self, address: Address, on_replies: OnReplies, on_loss: OnLoss) -> Wire:
        return SocketWire(await self.connect(address), on_replies, on_loss)

    async def probe(self, key: bytes) -> None:
        """Connects to the server that has `key` now, then checks that it answers in time."""
        for seconds in (self.connect_seconds, self.deadline):
            await patiently(seconds, self._run_probe(key))

    async def _run_probe(self, key: bytes) -> None:
        await self._client.execute_command("EVAL", lua.PROBE.source, 1, key)

    async def forget_connections(self) -> None:
        """Makes the next probe look for the server again, by Sentinel or DNS."""
        with suppress(*FAILURES):
            await cast(Redis, self._client).connection_pool.disconnect(inuse_connections=False)

    async def follow_primary(self) -> None:
        """Runs for as long as the link is open."""

    async def follow_slot(self, moved: exceptions.MovedError) -> None:
        """Takes note that a Cluster's slot has moved."""

    async def confirm(self, address: Address) -> Agreement:
        """Asks those who would know whether the server is still a primary."""
        return Agreement.ALL

    async def close(self) -> None:
        await disconnect(self._client)


class InMemory(Topology):
    async def open_wire(self, address: Address, on_replies: OnReplies, on_loss: OnLoss) -> Wire:
        return MemoryWire(await self.connect(address), on_replies)


class Sentinels(Topology):
    fails_over = True

    def __init__(self, client: Redis, deadline: float) -> None:
        super().__init__(client, deadline)
        self._pool: Any = client.connection_pool

    def address_of(self, key: bytes) -> Address:
        return cast(Address, self._pool.master_address)

    async def connect(self, address: Address) -> AbstractConnection:
        if address is None:
            raise exceptions.ConnectionError("no Sentinel has named a primary")
        connection = self._pool.make_connection()
        await connection.connect_to(address)
        return cast(AbstractConnection, connection)

    async def follow_primary(self) -> None:
        """A replaced primary can go on taking writes for seconds, and all of those are lost."""
        while True:
            await asyncio.sleep(_SENTINEL_SECONDS)
            with suppress(*FAILURES):
                await patiently(self.connect_seconds, self._pool.get_master_address())

    async def confirm(self, address: Address) -> Agreement:
        sentinels, name = self._pool.sentinel_manager.sentinels, self._pool.service_name
        return await agreement.of_sentinels(sentinels, name, cast(Server, address))


class Cluster(Topology):
    fails_over = True
    _client: RedisCluster

    def address_of(self, key: bytes) -> Address:
        try:
            node = self._client.get_node_from_key(key)  # type: ignore[arg-type]
        except exceptions.SlotNotCoveredError:
            return None
        return (node.host, int(node.port)) if node else None

    def describe(self, address: Address) -> str:
        return f"Redis at {address[0]}:{address[1]}" if address else "Redis"

    async def connect(self, address: Address) -> AbstractConnection:
        if not (node := address and self._client.get_node(*address)):
            raise exceptions.ConnectionError("no node has the slot")
        connection = internals.new_connection(node)
        await connection.connect()  # type: ignore[no-untyped-call]
        return connection

    async def probe(self, key: bytes) -> None:
        # redis-py asks the URL's hosts for the layout first, each with its own timeout. If those
        # are silent, an overall timeout would always expire before any other node was asked.
        await self._run_probe(key)
        await patiently(self.deadline, self._run_probe(key))

    async def forget_connections(self) -> None:
        """A probe that fails asks for the layout by itself."""

    async def follow_slot(self, moved: exceptions.MovedError) -> None:
        await internals.move_slot(self._client, moved)

    async def confirm(self, address: Address) -> Agreement:
        return await agreement.of_cluster(self._client, cast(Server, address))


def topology_of(url: str | None, deadline: float) -> Topology:
    client = connect(url, _discovery_seconds(deadline))
    if isinstance(client, RedisCluster):
        return Cluster(client, deadline)
    if isinstance(client.connection_pool, SentinelConnectionPool):
        return Sentinels(client, deadline)
    return InMemory(client, deadline) if url is None else Topology(client, deadline)


def _discovery_seconds(deadline: float) -> float:
    return max(1.0, 4 * deadline)
