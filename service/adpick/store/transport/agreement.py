"""Asks the Sentinels, or a Cluster's nodes, whether a server is still the primary."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from enum import Enum, auto
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.cluster import ClusterNode

from adpick.store.transport.patience import patiently

Server = tuple[str, int]

_ANSWER_SECONDS = 1.0


class Agreement(Enum):
    # Also when one of them has news of a successor.
    TOO_FEW = auto()
    ENOUGH = auto()
    ALL = auto()


async def of_sentinels(sentinels: Sequence[Redis], name: str, primary: Server) -> Agreement:
    answers = await _ask(sentinel.sentinel_masters() for sentinel in sentinels)
    return judge_sentinels([answer and answer.get(name) for answer in answers], primary)


def judge_sentinels(views: Sequence[dict[str, Any] | None], primary: Server) -> Agreement:
    """`views` has what each Sentinel in the URL says of the primary, or None if it is silent."""
    heard = [view for view in views if view]
    agreeing = [view for view in heard if (view["ip"], view["port"]) == primary]
    if 2 * len(agreeing) < len(views):
        return Agreement.TOO_FEW
    # One that names another server but knows of no later failover is only behind.
    superseded = _latest_failover(heard) > _latest_failover(agreeing)
    if superseded or any("failover_in_progress" in view["flags"] for view in agreeing):
        return Agreement.TOO_FEW
    # The URL may name only some of the Sentinels.
    everyone = all(view["num-other-sentinels"] < len(agreeing) for view in agreeing)
    return Agreement.ALL if everyone else Agreement.ENOUGH


def _latest_failover(views: Iterable[dict[str, Any]]) -> int:
    return max(int(view["config-epoch"]) for view in views)


async def of_cluster(cluster: RedisCluster, primary: Server) -> Agreement:
    """Asks the nodes that the primary knows now, since this worker's layout may be old."""
    [own_view] = await _ask([_replicas_by_primary(cluster, primary)])
    if not own_view or primary not in own_view:
        return Agreement.TOO_FEW
    # Its replicas have no vote, but are asked too: one that was promoted knows it first.
    others = [*own_view.keys() - {primary}, *own_view[primary]]
    views = await _ask(_replicas_by_primary(cluster, node) for node in others)
    if any(view and primary not in view for view in views):
        return Agreement.TOO_FEW
    agreeing = 1 + sum(map(bool, views[: len(own_view) - 1]))
    if agreeing == len(own_view):
        return Agreement.ALL
    return Agreement.ENOUGH if 2 * agreeing > len(own_view) else Agreement.TOO_FEW


async def _replicas_by_primary(cluster: RedisCluster, asked: Server) -> dict[Server, list[Server]]:
    options: dict[str, Any] = cluster.get_connection_kwargs()
    node = ClusterNode(*asked, **options)
    try:
        ranges = await node.execute_command("CLUSTER SLOTS")
    finally:
        await node.disconnect()

    def server(host: bytes | None, port: int, *_: object) -> Server:
        # No host means the one that was asked. ClusterNode spells a host as the layout does.
        return ClusterNode(host.decode() if host else asked[0], port).host, port

    return {server(*owner): [server(*each) for each in rest] for _, _, owner, *rest in ranges}


async def _ask(questions: Iterable[Awaitable[Any]]) -> list[Any]:
    """Asks several servers at once. One that fails or is silent answers None."""
    timed = (patiently(_ANSWER_SECONDS, question) for question in questions)
    answers = await asyncio.gather(*timed, return_exceptions=True)
    return [None if isinstance(answer, BaseException) else answer for answer in answers]
