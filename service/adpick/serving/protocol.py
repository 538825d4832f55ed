"""uvicorn's HTTP/1.1 protocol, with limits on a request's head and no upgrades.

A head is the request line and the headers. httptools puts no limit on one, and skips the body of
a request that offers an upgrade, as Java's client and `curl --http2` do.
"""

import asyncio
from http import HTTPStatus

import httptools
import orjson
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from adpick.api.bodies import REPLY_AT_ONCE

URL_BYTES = 8 * 1024
HEAD_BYTES = 32 * 1024
HEADERS = 100
HEAD_SECONDS = 10
PIPELINED_REQUESTS = 1_000

_JSON_REPLY = (
    b"HTTP/1.1 200 OK\r\ndate: %s\r\ncontent-type: application/json\r\n"
    b"cache-control: no-store\r\ncontent-length: %d\r\n\r\n%s"
)


class GuardedProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.url, self.headers = b"", []
        # Bytes fed to the parser since it last gave a whole head or some body. Trailers count too.
        self._buffered = 0
        # The scope of the last request whose head was whole. `scope` differs while a head arrives.
        self._started_scope = self.scope
        self._refused = False
        self._head_timer: asyncio.TimerHandle | None = None
        self._start_head_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        # Given an error, uvicorn would leave its keep-alive timer holding this object.
        super().connection_lost(None)

    def data_received(self, data: bytes) -> None:
        while data and not self._refused:
            # In pieces, so that the parser never holds more than the limit.
            piece = data[: HEAD_BYTES - self._buffered]
            self._buffered += len(piece)
            try:
                self.parser.feed_data(piece)
                data = data[len(piece) :]
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                self._refuse(HTTPStatus.BAD_REQUEST, "the request is not valid HTTP")
            if self._buffered or self.pipeline:
                self._enforce_limits()
        if self.scope is not self._started_scope and self._head_timer is None:
            self._start_head_timer()

    def on_headers_complete(self) -> None:
        self._buffered = 0
        if len(self.url) > URL_BYTES or len(self.headers) > HEADERS:
            self._enforce_limits()
        if self._refused or self.parser.should_upgrade():
            return
        self._started_scope = self.scope
        if self._head_timer is not None:
            self._stop_head_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._buffered = 0
        if self.scope is self._started_scope:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._buffered = 0
        if self.scope is self._started_scope:
            super().on_message_complete()
            self.scope[REPLY_AT_ONCE] = self._reply_at_once  # type: ignore[literal-required]

    def _reply_at_once(self, scope: Scope, content: bytes) -> bool:
        """Sends a 200 with JSON, or returns False if ASGI's `send` has to.

        Sending every reply through ASGI costs the real mix 8% of its rate.
        """
        cycle = self.cycle
        if scope is not cycle.scope or cycle.disconnected or not cycle.keep_alive:
            return False
        if self.flow.write_paused or len(cycle.default_headers) != 1:
            return False
        ((_, date),) = cycle.default_headers
        self.transport.write(_JSON_REPLY % (date, len(content), content))
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def timeout_keep_alive_handler(self) -> None:
        # Here the timer runs on while bytes arrive, so dripping them keeps no connection open.
        if not self._owes_a_reply():
            super().timeout_keep_alive_handler()

    def _decline_upgrade(self) -> bytes:
        """Returns the head without its offer, for a new parser to read as an ordinary request."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse(HTTPStatus.BAD_REQUEST, "this service is not a proxy")
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        kept = b"".join(b"%s:%s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, kept)

    def _enforce_limits(self) -> None:
        if len(self.url) > URL_BYTES:
            self._refuse(HTTPStatus.REQUEST_URI_TOO_LONG, "the URL is over 8 KiB")
        elif self._buffered >= HEAD_BYTES or len(self.headers) > HEADERS:
            self._refuse(
                HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
                f"the headers are over 32 KiB, or more than {HEADERS}",
            )
        elif len(self.pipeline) > PIPELINED_REQUESTS:
            self._refuse(HTTPStatus.TOO_MANY_REQUESTS, "too many requests await their replies")

    def _refuse(self, status: HTTPStatus, detail: str) -> None:
        """Ends the connection, with a reply unless that would be taken for another request's."""
        if self._refused:
            return
        self._refused = True
        if self._owes_a_reply():
            if self.pipeline or self.cycle.response_started or not self.cycle.more_body:
                self.transport.close()
                return
            # The fault is in this request's own body, so the refusal replaces the app's reply.
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        body = orjson.dumps({"detail": detail})
        self.transport.write(
            b"HTTP/1.1 %d %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
            b"connection: close\r\n\r\n%s" % (status, status.phrase.encode(), len(body), body)
        )
        # Closing with bytes unread would reset the connection, and the caller could lose the
        # reply. So what it still sends is dropped, until it hangs up or the timer does.
        self.transport.write_eof()
        self._stop_head_timer()
        self._start_head_timer()

    def _owes_a_reply(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _start_head_timer(self) -> None:
        self._head_timer = self.loop.call_later(HEAD_SECONDS, self._give_up_on_head)

    def _stop_head_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

    def _give_up_on_head(self) -> None:
        if self._refused or self.scope is None:
            self.transport.close()
        elif self._owes_a_reply():
            self._start_head_timer()
        else:
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, f"the headers took over {HEAD_SECONDS} s")
