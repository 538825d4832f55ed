"""All that adpick needs of redis-py beyond its documented interface.

Check this file when redis-py's major version changes.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import AbstractConnection, DefaultParser, parse_url
from redis.exceptions import MovedError, SlotNotCoveredError

parse_error: Callable[[str], Exception] = DefaultParser.parse_error


def parse_options(query: str) -> dict[str, Any]:
    """A URL's options, with the types that redis-py gives them in a URL for one server."""
    return dict(parse_url(f"redis://?{query}"))


def take_over(connection: AbstractConnection, protocol: asyncio.Protocol) -> asyncio.StreamWriter:
    """Gives `protocol` the socket that redis-py has opened, secured and logged in on.

    The socket closes when the writer that is returned is dropped.
    """
    writer = cast(asyncio.StreamWriter, connection._writer)
    connection._reader = connection._writer = None
    writer.transport.set_protocol(protocol)
    return writer


def new_connection(node: ClusterNode) -> AbstractConnection:
    """A connection with no timeout, outside the node's pool, which a new layout may close."""
    options = node.connection_kwargs | {"socket_timeout": None}
    return cast(AbstractConnection, cast(Any, node).connection_class(**options))


def silent_connection(client: Redis | RedisCluster) -> AbstractConnection:
    """A connection to the client's server, or its first node, that writes nothing as it opens."""
    source: Any = client.connection_pool if isinstance(client, Redis) else client.startup_nodes[0]
    handshake = ("username", "password", "db", "client_name", "driver_info", "redis_connect_func")
    options = source.connection_kwargs | dict.fromkeys(handshake)
    return cast(AbstractConnection, source.connection_class(**options))


async def move_slot(cluster: RedisCluster, moved: MovedError) -> None:
    """Updates one slot. Asking for the whole layout could mean waiting for a silent node."""
    # A probe may have dropped the slot from the layout meanwhile; the next finds it again.
    with suppress(SlotNotCoveredError, KeyError):
        layout = cluster.nodes_manager
        # No host means the same one, on another port.
        moved.host = moved.host or layout.get_node_from_slot(moved.slot_id).host
        await layout.move_slot(moved)
