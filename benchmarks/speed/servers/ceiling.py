"""The ceiling: what uvicorn serves when the app does nothing.

Usage: python -m benchmarks.speed.servers.ceiling LISTENER_FD
"""

import socket
import sys

from starlette.types import Receive, Scope, Send

from adpick.serving.workers import run_asgi

_BODY = b'{"ad":"a"}'
_HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(_BODY))]


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await send({"type": "http.response.body", "body": _BODY})
        return
    for _ in ("startup", "shutdown"):
        await send({"type": f"{(await receive())['type']}.complete"})


if __name__ == "__main__":
    run_asgi(lambda: app, socket.socket(fileno=int(sys.argv[1])))
