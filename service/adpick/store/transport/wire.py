"""An open connection that writes without waiting, and hands over replies as they arrive.

Reading and writing through redis-py's connection costs the real mix 8% of its rate. It would also
hide how much of a large reply has arrived, which the deadline needs to know.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import hiredis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from adpick.store.transport import internals
from adpick.store.transport.refusals import parse_error

# Takes replies in the order of their commands. A refusal is an exception among them.
OnReplies = Callable[[list[Any]], None]
# Takes the kind of error that ended the connection.
OnLoss = Callable[[str], None]

_INCOMPLETE = object()


class SocketWire(asyncio.Protocol):
    def __init__(
        self, connection: AbstractConnection, on_replies: OnReplies, on_loss: OnLoss
    ) -> None:
        # How much has arrived since the last whole reply.
        self.partial_bytes = 0
        self._on_replies, self._on_loss = on_replies, on_loss
        self._parser = hiredis.Reader(replyError=parse_error, notEnoughData=_INCOMPLETE)
        self._open = True
        self._writer = internals.take_over(connection, self)
        self._transport = self._writer.transport

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def send(self, commands: list[bytes]) -> None:
        self._transport.write(b"".join(commands))

    def close(self) -> None:
        """Drops what is unsent, and calls back no more."""
        self._open = False
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._parser.feed(data)
        replies = []
        while (reply := self._parser.gets()) is not _INCOMPLETE:
            replies.append(reply)
        if not replies:
            self.partial_bytes += len(data)
        elif self._open:
            self.partial_bytes = 0
            self._on_replies(replies)

    def connection_lost(self, error: Exception | None) -> None:
        if self._open:
            self._on_loss(type(error).__name__ if error else "ConnectionError")


class MemoryWire:
    """The same for the store in this process's memory, which has no socket."""

    partial_bytes = 0

    def __init__(self, connection: AbstractConnection, on_replies: OnReplies) -> None:
        self._unsent: asyncio.Queue[list[bytes]] = asyncio.Queue()
        self._carrying = asyncio.create_task(self._carry(connection, on_replies))

    def is_closing(self) -> bool:
        return self._carrying.done()

    def send(self, commands: list[bytes]) -> None:
        self._unsent.put_nowait(commands)

    def close(self) -> None:
        self._carrying.cancel()

    async def _carry(self, connection: AbstractConnection, on_replies: OnReplies) -> None:
        while True:
            on_replies(await round_trip(connection, await self._unsent.get()))


Wire = SocketWire | MemoryWire


async def round_trip(connection: AbstractConnection, commands: list[bytes]) -> list[Any]:
    """Sends packed commands through redis-py. One that is refused has the error as its reply."""
    await connection.send_packed_command(b"".join(commands))
    replies = []
    for _ in commands:
        try:
            replies.append(await connection.read_response())
        except ResponseError as refusal:
            replies.append(refusal)
    return replies
