"""Reads request bodies within the limits, however they are sent."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from adpick import limits
from adpick.errors import Invalid, Unavailable

# The key in a request's scope for `GuardedProtocol._reply_at_once`, once all of it has arrived.
REPLY_AT_ONCE = "adpick.reply_at_once"
_UPLOAD_SECONDS = 10


class Bodies:
    def __init__(self) -> None:
        # `read` counts a body here while it arrives, and the gate while it is being answered.
        self.bytes_in_flight = 0
        self._arriving = 0

    async def read(
        self, receive: Receive, declared_length: bytes | None, *, has_arrived: bool = False
    ) -> bytes:
        length = int(declared_length or 0)
        self._admit(length)
        # Most bodies have arrived with their head, and need no timer.
        body = await (self._read_in_parts if has_arrived else self._read_in_time)(receive)
        # A lost body must not pass for an empty one, which asks for the defaults.
        if len(body) < length:
            raise Invalid("the body is shorter than its Content-Length")
        return body

    async def _read_in_time(self, receive: Receive) -> bytes:
        if self._arriving > limits.REQUESTS_IN_FLIGHT:
            raise Unavailable("this worker is overloaded")
        self._arriving += 1
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                return await self._read_in_parts(receive)
        except TimeoutError:
            raise HTTPException(408, f"the body took over {_UPLOAD_SECONDS} s to arrive") from None
        finally:
            self._arriving -= 1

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

    def _admit(self, length: int) -> None:
        if length > limits.BODY_BYTES:
            raise HTTPException(413, "the body is over 1 MiB")
        if length and self.bytes_in_flight > limits.BODY_BYTES_IN_FLIGHT:
            raise Unavailable("this worker is overloaded")
