"""The client for asyncio programs."""

from typing import Self

from adpick_client.ad_server_calls import AdServerCalls
from adpick_client.endpoint import Endpoint
from adpick_client.operator_calls import OperatorCalls

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_TIMEOUT = 2.0
DEFAULT_CONNECTIONS = 100


class Calls(AdServerCalls, OperatorCalls):
    """Each call is written once, as a coroutine. The two clients differ only in their senders."""


class AsyncClient(Calls):
    """A pool of connections to one service, for use on one event loop.

    `timeout` is the seconds that a whole call may take: the wait for a connection, every
    attempt and the pauses between them. Each call may override it.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        key: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        max_connections: int = DEFAULT_CONNECTIONS,
    ) -> None:
        # aiohttp is slow to load, and a blocking program has no use for it.
        from adpick_client.asyncio_sender import AsyncioSender

        self._sender: AsyncioSender
        super().__init__(AsyncioSender(Endpoint(url, key, max_connections)), timeout)

    async def close(self) -> None:
        await self._sender.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
