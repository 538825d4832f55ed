"""Reads request bodies within the limits, however they are sent."""

import asyncio
from time import monotonic
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from adpick import limits
from adpick.errors import Invalid, Unavailable

# The key in a request's scope for `GuardedProtocol._reply_at_once`.
REPLY_AT_ONCE = "adpick.reply_at_once"
_UPLOAD_SECONDS = 10


class Bodies:
    def __init__(self) -> None:
        # `read` counts a body here while it arrives, and the gate while it is being answered.
        self.bytes_in_flight = 0
        # One timer watches them all: an asyncio.timeout for each costs the real mix 6%.
        self._arriving_since: dict[asyncio.Task[Any], float] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def read(self, receive: Receive, declared_length: bytes | None) -> bytes:
        length = int(declared_length or 0)
        self._admit(length)
        request = asyncio.current_task()
        assert request is not None
        self._arriving_since[request] = monotonic()
        if self._timer is None:
            self._cancel_overdue()
        try:
            body = await self._read_in_parts(receive)
        except asyncio.CancelledError:
            if request in self._arriving_since or request.uncancel():
                raise
            raise HTTPException(408, f"the body took over {_UPLOAD_SECONDS} s to arrive") from None
        finally:
            self._arriving_since.pop(request, None)
        # A lost body must not pass for an empty one, which asks for the defaults.
        if len(body) < length:
            raise Invalid("the body is shorter than its Content-Length")
        return body

    async def _read_in_parts(self, receive: Receive) -> bytes:
        body = bytearray()
        try:
            while (message := await receive())["type"] != "http.disconnect":
                chunk = message.get("body", b"")
                body += chunk
                self.bytes_in_flight += len(chunk)
                self._admit(len(body))
                if not message.get("more_body"):
                    return bytes(body)
            raise ClientDisconnect
        finally:
            self.bytes_in_flight -= len(body)

    def _cancel_overdue(self) -> None:
        too_early = monotonic() - _UPLOAD_SECONDS
        for request in [task for task, since in self._arriving_since.items() if since < too_early]:
            del self._arriving_since[request]
            request.cancel()
        self._timer = None
        if self._arriving_since:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_UPLOAD_SECONDS / 10, self._cancel_overdue)

    def _admit(self, length: int) -> None:
        if length > limits.BODY_BYTES:
            raise HTTPException(413, "the body is over 1 MiB")
        if length and (
            self.bytes_in_flight > limits.BODY_BYTES_IN_FLIGHT
            or len(self._arriving_since) > limits.REQUESTS_IN_FLIGHT
        ):
            raise Unavailable("this worker is overloaded")
