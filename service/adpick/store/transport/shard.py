"""Carries commands to one server: in order, without waiting for replies, and under a deadline.

Sending one redis-py pipeline at a time instead costs the real mix 21% of its rate.
"""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable
from itertools import accumulate, chain, takewhile
from typing import Any

from redis import exceptions

from adpick import metrics
from adpick.errors import Unavailable, Unconfirmed
from adpick.store.lua import Script
from adpick.store.transport.command import Command, absent_key
from adpick.store.transport.patience import Countdown
from adpick.store.transport.refusals import RefusalLog
from adpick.store.transport.replicas import Replicas
from adpick.store.transport.topology import Address, Topology
from adpick.store.transport.wire import Wire
from adpick.tasks import Tasks, settle

log = logging.getLogger("adpick")

# A command that is to be sent again or for the first time, with Redis's reason if it refused it.
Returned = tuple[Command, Exception | None]

# The deadline starts again once this much work is answered, so a long queue is not an outage.
_ROUND_WEIGHT = 2_500
# The most work that may be in flight, since all of it is unconfirmed if Redis goes away.
_WINDOW_WEIGHT = 4 * _ROUND_WEIGHT
# The deadline also starts again if a large reply grew by this much in a step of the countdown.
_STREAMING_BYTES = 16 * 1024
# This many are written at once, so that Redis runs them while the worker prepares the next.
_COMMANDS_PER_WRITE = 6
_RETRY_SECONDS = 0.05
_RECONNECT_SECONDS = 1.0
# Redis did not run the command, so it is safe to send again. MovedError is an AskError.
_NOT_RUN = (exceptions.NoScriptError, exceptions.AskError, exceptions.TryAgainError)
_IS_A_REPLICA = (exceptions.ReadOnlyError, exceptions.MasterDownError)


class Shard:
    """Commands that are submitted in one turn of the event loop share writes.

    A server that fails to answer is away: its commands fail at once, until a probe gets through.
    """

    def __init__(
        self, topology: Topology, address: Address, reroute: Callable[[list[Returned]], None]
    ) -> None:
        self._topology, self._address, self._reroute = topology, address, reroute
        self._name = topology.describe(address)
        self._loop, self._tasks = asyncio.get_running_loop(), Tasks()
        self._replicas = Replicas(topology, address) if topology.fails_over else None
        self._wire: Wire | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._scripts_sent: set[Script] = set()
        self._queue: deque[Command] = deque()
        self._sent: deque[Command] = deque()
        self._sent_weight = 0
        self._flush_is_due = self._away = False
        # While either is set, nothing is sent: the commands in flight are answered first.
        self._returned: list[Returned] = []
        self._must_reconnect = False
        self._countdown: Countdown | None = None
        self._left_in_round = self._partial_bytes = 0
        self._refusals = RefusalLog(self._name)
        self._reconnected_at = -math.inf

    async def open(self) -> None:
        """Connects ahead of the first command, which should not spend its deadline on that."""
        self._connecting = self._connecting or self._loop.create_task(self._connect())
        await asyncio.wait([self._connecting], timeout=self._topology.connect_seconds)

    async def close(self) -> None:
        running = [task for task in (self._connecting, self._watching) if task]
        self._go_away("the link is closed")
        await self._tasks.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def submit(self, command: Command) -> None:
        if self._away:
            settle(command.reply, Unavailable("Redis is away"))
        elif command.replicated and self._replicas and self._replicas.refusal:
            settle(command.reply, Unavailable(self._replicas.refusal))
        else:
            self._queue.append(command)
            if len(self._queue) == _COMMANDS_PER_WRITE:
                self._flush()
            elif not self._flush_is_due:
                self._flush_is_due = True
                self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_is_due = False
        queue, wire = self._queue, self._wire
        if not queue or self._returned or self._must_reconnect:
            return
        self._countdown = self._countdown or Countdown(
            self._topology.deadline, lambda: self._give_up("TimeoutError"), self._has_progressed
        )
        if wire is None:
            self._connecting = self._connecting or self._loop.create_task(self._connect())
        elif not wire.is_closing():
            packed = []
            while queue and self._sent_weight < _WINDOW_WEIGHT:
                command = queue.popleft()
                self._sent.append(command)
                self._sent_weight += command.weight
                if command.script is None or command.script in self._scripts_sent:
                    packed.append(command.packed)
                else:
                    self._scripts_sent.add(command.script)
                    packed.append(command.packed_with(command.script))
            wire.send(packed)

    def _on_replies(self, replies: list[Any]) -> None:
        self._left_in_round -= len(replies)
        sent = self._sent
        for reply in replies:
            # A reply to no command is Redis's reason for hanging up. LOADING is a ConnectionError.
            if not sent or isinstance(reply, exceptions.ConnectionError):
                self._on_loss(type(reply).__name__)
                break
            command = sent.popleft()
            self._sent_weight -= command.weight
            if isinstance(reply, Exception):
                self._on_refusal(command, reply)
            elif command.replicated and self._replicas:
                self._replicas.hold(command.reply, reply, absent_key(command.key))
            elif not command.reply.done():
                command.reply.set_result(reply)
        if not sent and (self._returned or self._must_reconnect):
            self._tasks.start(self._resume())
        elif self._queue and not self._flush_is_due:
            self._flush()

    def _on_refusal(self, command: Command, error: Exception) -> None:
        if isinstance(error, _NOT_RUN):
            self._returned.append((command, error))
            return
        now = self._loop.time()
        if isinstance(error, _IS_A_REPLICA) and now > self._reconnected_at + _RECONNECT_SECONDS:
            # The host's name may lead to a new primary by now.
            self._reconnected_at, self._must_reconnect = now, True
        settle(command.reply, self._refusals.report(error))

    async def _resume(self) -> None:
        """Routes what Redis did not run, and then what waited behind it, so order is kept."""
        for _, error in self._returned:
            if isinstance(error, exceptions.MovedError):
                await self._topology.follow_slot(error)
            elif isinstance(error, exceptions.NoScriptError):
                self._scripts_sent.clear()
        if self._must_reconnect:
            self._hang_up()
        self._reroute(self._take_unsent())

    def _take_unsent(self) -> list[Returned]:
        unsent = self._returned + [(command, None) for command in self._queue]
        self._queue.clear()
        self._returned, self._must_reconnect, self._left_in_round = [], False, 0
        return unsent

    def _has_progressed(self) -> bool:
        """Whether the deadline starts again. It covers one round of the oldest commands."""
        before = self._partial_bytes
        self._partial_bytes = self._wire.partial_bytes if self._wire else 0
        if self._left_in_round > 0:
            return self._partial_bytes > before + _STREAMING_BYTES
        if self._sent or self._queue:
            weights = accumulate(command.weight for command in chain(self._sent, self._queue))
            self._left_in_round = len(list(takewhile(_ROUND_WEIGHT.__gt__, weights))) or 1
        else:
            self._stop_countdown()
        return True

    def _stop_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
        self._countdown = None

    async def _connect(self) -> None:
        try:
            self._wire = await self._topology.open_wire(
                self._address, self._on_replies, self._on_loss
            )
        # redis-py can raise others than its own when a connection breaks under it.
        except Exception as error:
            self._give_up(type(error).__name__)
            return
        self._scripts_sent.clear()
        self._flush()
        if self._replicas:
            self._watching = self._loop.create_task(self._replicas.watch())

    def _hang_up(self) -> None:
        if self._wire:
            self._wire.close()
        for task in filter(None, (self._connecting, self._watching)):
            task.cancel()
        if self._replicas:
            self._replicas.abandon()
        self._wire = self._connecting = self._watching = None

    def _on_loss(self, cause: str) -> None:
        if self._sent:
            self._give_up(cause)
        else:
            # Redis closes idle connections, which is no outage.
            self._hang_up()
            self._flush()

    def _give_up(self, cause: str) -> None:
        """`cause` is only the error's kind: redis-py puts addresses and logins in its messages."""
        oldest = next(chain(self._sent, self._queue), None)
        if oldest is None:
            self._hang_up()
            self._stop_countdown()
            return
        metrics.REDIS_ERRORS.inc(len(self._sent) or 1)
        log.warning("%s is away: %s", self._name, cause)
        self._go_away(cause)
        self._tasks.start(self._await_return(oldest.key))

    def _go_away(self, cause: str) -> None:
        self._away = True
        self._hang_up()
        self._stop_countdown()
        while self._sent:
            settle(self._sent.popleft().reply, Unconfirmed(f"Redis did not answer: {cause}"))
        self._sent_weight = 0
        for command, _ in self._take_unsent():
            settle(command.reply, Unavailable("Redis is away"))

    async def _await_return(self, key: bytes) -> None:
        await self._topology.forget_connections()
        while True:
            try:
                await self._topology.probe(key)
                break
            except Exception:
                metrics.REDIS_ERRORS.inc()
                await asyncio.sleep(_RETRY_SECONDS)
        # After a failover, the key belongs to another server and its own Shard.
        if self._topology.address_of(key) == self._address:
            await self.open()
        self._away = False
        self._refusals.end_episode()
        log.info("%s is back", self._name)
