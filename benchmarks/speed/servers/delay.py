"""Puts Redis some milliseconds away, by holding back each of its replies.

Usage: python -m benchmarks.speed.servers.delay LISTENER_FD REDIS_PORT MILLISECONDS
"""

import asyncio
import socket
import sys

import uvloop


async def _carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, seconds: float) -> None:
    loop = asyncio.get_running_loop()
    on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, data = await on_the_way.get()
            await asyncio.sleep(max(due - loop.time(), 0))
            sink.write(data)

    delivering = asyncio.create_task(deliver())
    try:
        while data := await source.read(1 << 20):
            on_the_way.put_nowait((loop.time() + seconds, data))
    finally:
        delivering.cancel()
        sink.close()


async def _serve(listener: socket.socket, redis_port: int, seconds: float) -> None:
    async def connect(commands: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        replies, to_redis = await asyncio.open_connection("127.0.0.1", redis_port)
        both_ways = _carry(commands, to_redis, 0), _carry(replies, to_caller, seconds)
        await asyncio.gather(*both_ways, return_exceptions=True)

    await (await asyncio.start_server(connect, sock=listener)).serve_forever()


if __name__ == "__main__":
    descriptor, port, milliseconds = map(int, sys.argv[1:])
    uvloop.run(_serve(socket.socket(fileno=descriptor), port, milliseconds / 1000))
