"""Carries commands to Redis: pipelined, under a deadline, and never run twice."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from redis import exceptions
from redis.crc import key_slot

from adpick import metrics
from adpick.errors import Unavailable
from adpick.store import lua
from adpick.store.transport.command import LEAST_WEIGHT, Command, Prefix, absent_key
from adpick.store.transport.shard import Returned, Shard
from adpick.store.transport.topology import FAILURES, Address, Cluster, topology_of
from adpick.tasks import Tasks, settle

_MIGRATION_RETRY_SECONDS = 0.01


class _Migration(NamedTuple):
    since: float
    last_seen: float


class Link:
    """Routes each command to its shard, where commands run in the order that they were submitted.

    Every Redis failure leaves here as Unavailable, or as Unconfirmed if the command may have run.
    A command is sent again only if Redis says that it did not run it. It then goes before all that
    are still unsent, but one that was already in flight behind it may have run.
    """

    def __init__(self, url: str | None, deadline: float) -> None:
        self._topology = topology_of(url, deadline)
        self._is_cluster = isinstance(self._topology, Cluster)
        self._shards: dict[Address, Shard] = {}
        # By a Cluster's slot: its migration, and the commands that wait for their next try.
        self._migrations: dict[int, _Migration] = {}
        self._held: dict[int, list[Command]] = {}
        self._tasks = Tasks()
        self._loop = asyncio.get_running_loop()

    async def open(self, key: bytes) -> None:
        """Connects ahead of the first request, which should not spend its deadline on that."""
        with suppress(*FAILURES):
            await self._topology.probe(key)
            await self._shard_of(key).open()
        self._tasks.start(self._topology.follow_primary())

    async def close(self) -> None:
        await self._tasks.cancel()
        for shard in list(self._shards.values()):
            await shard.close()
        await self._topology.close()

    def run(
        self,
        script: lua.Script,
        keys: Sequence[bytes],
        *arguments: Any,
        weight: int = 0,
        replicated: bool = False,
    ) -> asyncio.Future[Any]:
        """Runs a script that touches about `weight` records.

        With `replicated`, under Sentinel or in a Cluster, the reply comes only once the healthy
        replicas have all that the script wrote or read. Later commands do not wait for that.
        """
        return self.send(self.prefix(script, keys), arguments, weight, replicated)

    def command(self, name: str, key: bytes, *arguments: Any) -> asyncio.Future[Any]:
        return self.send(Prefix((name, key), key), arguments, len(arguments))

    def prefix(self, script: lua.Script, keys: Sequence[bytes]) -> Prefix:
        if self._is_cluster:
            # In a migrating slot, Redis would abort a script midway at a key that the script had
            # just emptied. Naming a key that never exists makes it refuse the script whole.
            keys = (*keys, absent_key(keys[0]))
        return Prefix(("EVALSHA", script.sha, len(keys), *keys), keys[0], script)

    def send(
        self, prefix: Prefix, arguments: tuple[Any, ...], weight: int, replicated: bool = False
    ) -> asyncio.Future[Any]:
        # At once, so that a word that cannot be sent fails its own caller and no other.
        packed, reply = prefix.followed_by(arguments), self._loop.create_future()
        weight += LEAST_WEIGHT
        self._route(Command(packed, prefix.key, prefix.script, weight, replicated, reply))
        return reply

    def _route(self, command: Command) -> None:
        if self._held and (held := self._held.get(key_slot(command.key))) is not None:
            held.append(command)
        else:
            self._shard_of(command.key).submit(command)

    def _shard_of(self, key: bytes) -> Shard:
        address = self._topology.address_of(key)
        if (shard := self._shards.get(address)) is None:
            shard = self._shards[address] = Shard(self._topology, address, self._reroute)
        return shard

    def _reroute(self, commands: list[Returned]) -> None:
        for command, error in commands:
            if error is None or isinstance(error, exceptions.NoScriptError):
                self._route(command)
            else:
                self._redirect(command, has_moved=isinstance(error, exceptions.MovedError))

    def _redirect(self, command: Command, has_moved: bool) -> None:
        """Follows a slot that has moved, and waits out a migration for at most the deadline."""
        slot, now, deadline = key_slot(command.key), self._loop.time(), self._topology.deadline
        is_first = command.redirected_at is None
        since = command.redirected_at = command.redirected_at or now
        migration = self._migrations.pop(slot, None)
        if not has_moved:
            # Once one command has waited out a migration in vain, later ones do not wait.
            if migration and now < migration.last_seen + deadline:
                since = min(since, migration.since)
            self._migrations[slot] = _Migration(since, now)
        if now > since + 0.8 * deadline:
            metrics.REDIS_ERRORS.inc()
            settle(command.reply, Unavailable("Redis is moving the slot to another shard"))
            return
        if not (has_moved and is_first) and slot not in self._held:
            self._held[slot] = []
            self._tasks.start(self._release(slot))
        self._route(command)

    async def _release(self, slot: int) -> None:
        await asyncio.sleep(_MIGRATION_RETRY_SECONDS)
        for command in self._held.pop(slot):
            self._route(command)
