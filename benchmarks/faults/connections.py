"""Just enough of an HTTP client to load a service, which a full one has no CPU left to do."""

import asyncio
import re
from urllib.parse import urlsplit

_REQUEST = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
_LENGTH = re.compile(rb"content-length: (\d+)")


class Connections:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, path: str, body: bytes) -> tuple[int, bytes]:
        """Returns the status and the content. Raises OSError or EOFError if none came."""
        reader, writer = self._idle.pop() if self._idle else await self._open()
        try:
            if writer.is_closing():
                raise ConnectionResetError
            writer.write(_REQUEST % (path.encode(), len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            content = await reader.readexactly(int(length[1]) if length else 0)
        except BaseException:
            writer.close()
            raise
        self._idle.append((reader, writer))
        return int(head[9:12]), content

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()

    async def _open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(self._address.hostname, self._address.port)
