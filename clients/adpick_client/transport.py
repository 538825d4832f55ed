"""Calls to the service, with one deadline for a call and all its attempts."""

import codecs
import json
import math
import random
import time
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any

from adpick_client.encoding import to_json
from adpick_client.endpoint import Reply, Sender
from adpick_client.errors import Expired, Refused, Unavailable

_FIRST_BACKOFF_SECONDS = 0.02
_LONGEST_BACKOFF_SECONDS = 1.0
_QUOTED_CHARACTERS = 300


class Caller:
    """What the clients' methods share."""

    def __init__(self, sender: Sender, timeout: float) -> None:
        self._sender = sender
        self._timeout = _checked(timeout)

    def _call(self, timeout: float | None) -> "Call":
        return Call(self._sender, self._timeout if timeout is None else _checked(timeout))


class Call:
    """Its `seconds` start now, and cover every attempt and the pauses between them."""

    def __init__(self, sender: Sender, seconds: float) -> None:
        self._sender = sender
        self._url = sender.endpoint.url
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._backoff = _FIRST_BACKOFF_SECONDS

    async def json(
        self, method: str, path: str, body: object = None, *, retry: bool = False, expect: str
    ) -> Any:
        """The decoded answer, which has the field `expect`; None for a 204."""
        content = b"" if body is None else to_json(body)
        while True:
            try:
                return self._answer(await self._send(method, path, content), expect)
            except Unavailable as error:
                if not (retry and await self.pause(error.retry_after)):
                    raise

    async def csv(self, path: str) -> bytes:
        reply = await self._send("GET", path, b"")
        is_csv = reply.headers.get("Content-Type", "").startswith("text/csv")
        if not (is_csv and reply.body.startswith(codecs.BOM_UTF8)):
            raise self._not_adpick(reply)
        # A proxy can pass on a body that broke off as if it were whole.
        if not reply.body.endswith(b"\n"):
            raise Unavailable(f"the file from {self._url} broke off", reply.status)
        return reply.body

    async def pause(self, at_least: float = 0) -> bool:
        """Waits before another attempt. False, at once, if there is no time for one."""
        seconds = at_least + self._backoff * random.uniform(0.5, 1)
        self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF_SECONDS)
        if has_time := time.monotonic() + seconds < self._deadline:
            await self._sender.sleep(seconds)
        return has_time

    async def _send(self, method: str, path: str, content: bytes) -> Reply:
        """Sends the request once, and returns the reply if it is a success."""
        try:
            reply = await self._sender.send(method, path, content, self._deadline)
        except TimeoutError:
            raise Unavailable(f"{self._url} did not answer within {self._seconds:g} s") from None
        except OSError as error:
            raise Unavailable(f"no answer from {self._url}: {error}") from error
        if reply.status >= 300:
            raise _failure(reply)
        return reply

    def _answer(self, reply: Reply, expect: str) -> Any:
        if reply.status == 204:
            return None
        answer = _decoded(reply)
        if not isinstance(answer, dict) or expect not in answer:
            raise self._not_adpick(reply)
        return answer

    def _not_adpick(self, reply: Reply) -> Unavailable:
        return Unavailable(f"{self._url} does not answer as adpick does", reply.status)


def _checked(timeout: float) -> float:
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout}")
    return timeout


def _decoded(reply: Reply) -> Any:
    try:
        return json.loads(reply.body.decode())
    except ValueError:
        return None


def _failure(reply: Reply) -> Refused | Unavailable:
    answer, reason = _decoded(reply), responses.get(reply.status, "")
    detail = answer.get("detail", reason) if isinstance(answer, dict) else reason
    message = f"the service answered {reply.status}: {str(detail)[:_QUOTED_CHARACTERS]}"
    # 408 and 429 come from a proxy in front of the service.
    if reply.status >= 500 or reply.status in (408, 429):
        return Unavailable(message, reply.status, _retry_after(reply))
    return (Expired if reply.status == 410 else Refused)(message, reply.status)


def _retry_after(reply: Reply) -> float:
    """The header is a number of seconds or a date."""
    text = reply.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        date = parsedate_tz(text)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0
