"""Every request's way in: access, limits, dispatch and metrics."""

import re
from time import perf_counter
from urllib.parse import unquote_to_bytes

import orjson
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adpick import limits, metrics
from adpick.api import errors
from adpick.api.access import Access, access_header
from adpick.api.bodies import REPLY_AT_ONCE, Bodies
from adpick.api.routes.decisions import DIRECT_ROUTES
from adpick.errors import Invalid, Unavailable

_NO_STORE = (b"cache-control", b"no-store")
_JSON = (b"content-type", b"application/json")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Gate:
    """Calls the ad server's routes directly, and hands the rest to FastAPI.

    FastAPI's routing and dependency solving cost several times what a selection does.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._bodies = Bodies()
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        method, path = scope["method"], scope["path"]
        route = DIRECT_ROUTES.get(path) if method == "POST" else None
        status, roles = 500, 0
        try:
            headers = dict(scope["headers"])
            roles = self._access.check(method, path, headers)
            if self._in_flight >= limits.REQUESTS_IN_FLIGHT and path != "/healthz":
                raise Unavailable("this worker is overloaded")
            length, has_arrived = headers.get(b"content-length"), REPLY_AT_ONCE in scope
            # No body is an empty object, since every field of a request may be optional.
            body = await self._bodies.read(receive, length, has_arrived=has_arrived) or b"{}"
            self._in_flight += 1
            self._bodies.bytes_in_flight += len(body)
            try:
                if route is None:
                    status = await self._hand_over(scope, body, roles, receive, send)
                    return None
                validate, handle = route
                reply = await handle(scope["state"]["engine"], validate(body))
            finally:
                self._in_flight -= 1
                self._bodies.bytes_in_flight -= len(body)

            if reply is None:
                status, content, reply_headers = 204, b"", [_NO_STORE]
            else:
                status, content = 200, orjson.dumps(reply)
                if REPLY_AT_ONCE in scope and scope[REPLY_AT_ONCE](scope, content):
                    return None
                reply_headers = [_JSON, _NO_STORE, (b"content-length", b"%d" % len(content))]
            await send({"type": "http.response.start", "status": status, "headers": reply_headers})
            await send({"type": "http.response.body", "body": content})
        except errors.EXPECTED as error:
            refusal = errors.answer(error)
            refusal.headers.update(access_header(path, roles))
            status = refusal.status_code
            if path == "/reward" and isinstance(error, ValidationError):
                metrics.note_reward("invalid")
            await refusal(scope, receive, send)
        except ClientDisconnect:
            status = 499
        finally:
            template = path if route else getattr(scope.get("route"), "path", "other")
            metrics.note_request(template, status, perf_counter() - started)

    async def _hand_over(
        self, scope: Scope, body: bytes, roles: int, receive: Receive, send: Send
    ) -> int:
        _check_path(scope["raw_path"])
        # Bodies are JSON whatever they claim, as on the direct routes: `curl -d` claims a form.
        scope["headers"] = [*(pair for pair in scope["headers"] if pair[0] != _JSON[0]), _JSON]
        unread = [{"type": "http.request", "body": body}]
        status = 500

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def watch(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")
                headers.update(access_header(scope["path"], roles))
            await send(message)

        await self._app(scope, replay, watch)
        return status


def _check_path(raw_path: bytes) -> None:
    """The router would drop a final newline or patch bad UTF-8, and so reach another ad."""
    try:
        path = unquote_to_bytes(raw_path).decode()
    except UnicodeDecodeError:
        raise Invalid("the path is not percent-encoded UTF-8") from None
    if _CONTROL_CHARACTER.search(path):
        raise Invalid("the path holds a control character")
