"""Holds a write's reply back until no failover can lose the write."""

import asyncio
import logging
import math
import re
from collections import deque
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple

from redis.asyncio.connection import AbstractConnection

from adpick import metrics
from adpick.errors import Unconfirmed
from adpick.store.transport.agreement import Agreement
from adpick.store.transport.command import pack
from adpick.store.transport.patience import patiently
from adpick.store.transport.topology import Address, Topology
from adpick.store.transport.wire import round_trip
from adpick.tasks import settle

log = logging.getLogger("adpick")

# A replica that is further behind than this is not healthy. An idle one reports once a second.
_LAG_SECONDS = 2
# Long enough for the news of a promotion to reach every Sentinel or node.
_GRACE_SECONDS = 3.0
_IDLE_SECONDS = 0.5
_RETRY_SECONDS = 0.01
_RECONNECT_SECONDS = 0.1
_ANSWER_SECONDS = 2.0
_WAIT_MS = 100
# After this long without an INFO reply, the replicas that it last listed are forgotten.
_MEMORY_SECONDS = 10.0

_IN_DOUBT = "Redis has lost a replica, and is not yet confirmed as the primary"
_PROMPT = (files("adpick.store") / "scripts" / "prompt_replicas.lua").read_bytes()
_INFO = pack(("INFO", "replication"))
_OFFSET = re.compile(rb"master_repl_offset:(\d+)")
# Redis takes the lag from two clocks, so at the turn of a second it can be -1.
_REPLICA = re.compile(rb"slave\d+:(ip=.*?,port=\d+),state=online,offset=(\d+),lag=(-?\d+)")

_Replies = list[tuple[asyncio.Future[Any], Any]]


class _Batch(NamedTuple):
    # A replica that has come this far in the primary's stream has all the batch's writes.
    offset: int
    replies: _Replies


class Replicas:
    """Watches one primary's replicas, on a connection of its own, since WAIT blocks one.

    A reply waits for all that the primary had written by then. That covers a retry that wrote
    nothing, whichever worker made the first write.

    A replica that leaves may have been promoted. The primary is then in doubt, and nothing is
    acknowledged until the Sentinels, or the Cluster's other nodes, confirm it.
    """

    def __init__(self, topology: Topology, address: Address) -> None:
        # Empty, or the reason why a write could not be acknowledged now.
        self.refusal = ""
        self._topology, self._address = topology, address
        self._loop = asyncio.get_running_loop()
        self._new: _Replies = []
        self._batches: deque[_Batch] = deque()
        self._work = asyncio.Event()
        self._spare_key = b""
        self._online: set[bytes] = set()
        # How far each healthy replica has come.
        self._healthy: dict[bytes, int] = {}
        # The primary's recent offsets, each with its time on a clock that skips stalls.
        self._offsets: deque[tuple[float, int]] = deque()
        self._clock = 0.0
        self._seen_at = -math.inf
        self._doubted_at: float | None = None

    def hold(self, future: asyncio.Future[Any], reply: Any, spare_key: bytes) -> None:
        """Gives `future` its reply once that is safe. `spare_key` is an unused key on the shard."""
        self._new.append((future, reply))
        self._spare_key = spare_key
        self._work.set()

    def abandon(self) -> None:
        """The connection that made the writes is gone, so the server may have restarted."""
        self._fail("Redis hung up before its replicas had the write")
        self._offsets.clear()
        self.refusal = ""

    async def watch(self) -> None:
        while True:
            try:
                opening = self._topology.connect(self._address)
                await self._watch(await patiently(_ANSWER_SECONDS, opening))
            # redis-py can raise others than its own when a connection breaks under it.
            except Exception as error:
                self._refuse(f"Redis did not report on its replicas: {type(error).__name__}")
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def _watch(self, connection: AbstractConnection) -> None:
        try:
            while True:
                self._work.clear()
                await self._look(connection)
                if self._batches:
                    await asyncio.sleep(_RETRY_SECONDS)
                elif not self._new:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_IDLE_SECONDS):
                            await self._work.wait()
        finally:
            await connection.disconnect(nowait=True)

    async def _look(self, connection: AbstractConnection) -> None:
        # The offset in the first INFO covers only the replies that are held by now.
        covered, commands = len(self._new), [_INFO]
        if self._healthy and (covered or self._batches):
            # If Redis refuses these two, the replicas still report within a second.
            prompt = pack(("EVAL", _PROMPT, 1, self._spare_key))
            commands += (prompt, pack(("WAIT", len(self._healthy), _WAIT_MS)), _INFO)
        replies = await patiently(_ANSWER_SECONDS, round_trip(connection, commands))
        before, after = replies[0], replies[-1]
        for info in (before, after):
            if isinstance(info, Exception):
                raise info
        if b"role:master" not in after:
            self._seen_at, self._healthy, self.refusal = -math.inf, {}, ""
            self._fail("Redis is no longer the primary")
            return
        if covered:
            self._batches.append(_Batch(_offset(before), self._new[:covered]))
            del self._new[:covered]
        self._take_note(after)
        if self._doubted_at is not None and not await self._is_confirmed(self._doubted_at):
            self._refuse(_IN_DOUBT)
            return
        if self.refusal:
            log.info("%s takes rewards again", self._topology.describe(self._address))
        self._doubted_at, self.refusal = None, ""
        reached = min(self._healthy.values(), default=math.inf)
        while self._batches and self._batches[0].offset <= reached:
            for future, reply in self._batches.popleft().replies:
                settle(future, reply)

    def _take_note(self, info: bytes) -> None:
        now = self._loop.time()
        unseen_for, self._seen_at = now - self._seen_at, now
        if unseen_for > _MEMORY_SECONDS:
            self._online, self._healthy = set(), {}
            self._offsets.clear()
            # A primary with a replication backlog has had a replica lately, which may have been
            # promoted. So a new worker has it confirmed, but without waiting out the grace.
            self._doubted_at = -math.inf if b"repl_backlog_active:1" in info else None
        due = self._offset_due(_offset(info), min(unseen_for, _IDLE_SECONDS))
        replicas = _REPLICA.findall(info)
        online = {name for name, _, _ in replicas}
        healthy = {
            name: int(offset)
            for name, offset, lag in replicas
            if int(offset) >= due and int(lag) <= _LAG_SECONDS
        }
        if self._online - online or self._healthy.keys() - healthy.keys():
            self._doubted_at = now
        self._online, self._healthy = online, healthy

    def _offset_due(self, offset: int, elapsed: float) -> int:
        """Notes the primary's offset, and returns the one that a healthy replica has reached."""
        self._clock += elapsed
        offsets, long_ago = self._offsets, self._clock - _LAG_SECONDS
        offsets.append((self._clock, offset))
        while len(offsets) > 1 and offsets[1][0] <= long_ago:
            offsets.popleft()
        return offsets[0][1] if offsets[0][0] <= long_ago else 0

    async def _is_confirmed(self, doubted_at: float) -> bool:
        """After the grace a majority is enough. Before, it takes all, and a healthy replica."""
        if self._loop.time() > doubted_at + _GRACE_SECONDS:
            return await self._topology.confirm(self._address) is not Agreement.TOO_FEW
        return bool(self._healthy) and (
            await self._topology.confirm(self._address) is Agreement.ALL
        )

    def _refuse(self, cause: str) -> None:
        if not self.refusal:
            log.warning("%s takes no rewards: %s", self._topology.describe(self._address), cause)
        self.refusal = cause
        self._fail(cause)

    def _fail(self, cause: str) -> None:
        for replies in (*(batch.replies for batch in self._batches), self._new):
            for future, _ in replies:
                metrics.REDIS_ERRORS.inc()
                settle(future, Unconfirmed(cause))
        self._batches.clear()
        self._new.clear()


def _offset(info: bytes) -> int:
    """A hosted Redis that hides its replicas gives none."""
    found = _OFFSET.search(info)
    return int(found[1]) if found else 0
