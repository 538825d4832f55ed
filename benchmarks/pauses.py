"""Runs a worker on this thread's event loop, to time the pauses that a call makes in it."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, cast

import click
import httpx
import uvicorn
import uvloop
from redis import Redis

from adpick import collector
from adpick.api.app import create_app
from adpick.settings import Settings
from harness.servers import RedisServer, free_port

Measurement = Callable[[httpx.Client, RedisServer], Awaitable[None]]


def beside_a_worker(measure: Measurement) -> None:
    slowlog = ("--slowlog-log-slower-than", "100", "--slowlog-max-len", "10000")
    with (
        tempfile.TemporaryDirectory(prefix="adpick-pauses-") as folder,
        RedisServer(Path(folder), "--appendonly", "no", *slowlog) as server,
    ):
        uvloop.run(_serve(server, measure))


async def watch(redis: Redis, what: str, work: Callable[[], object]) -> None:
    """Does `work` on a thread, while this thread's event loop serves it."""
    redis.slowlog_reset()
    working = asyncio.create_task(asyncio.to_thread(work))
    started, longest = time.monotonic(), 0.0
    while not working.done():
        before = time.thread_time()
        await asyncio.sleep(0.001)
        longest = max(longest, time.thread_time() - before)
    await working
    seconds = time.monotonic() - started
    slowest = max((entry["duration"] for entry in cast(Any, redis.slowlog_get(10_000))), default=0)
    click.echo(f"{what:44}{seconds:8.2f} s{longest * 1e3:12.1f} ms{slowest / 1e3:12.1f} ms")


async def _serve(server: RedisServer, measure: Measurement) -> None:
    collector.pace_for_requests()
    with collector.loading():
        app = create_app(Settings(redis_url=server.url, redis_deadline_ms=10_000))
    config = uvicorn.Config(app, port=free_port(), log_level="warning", timeout_keep_alive=600)
    service = uvicorn.Server(config)
    serving = asyncio.create_task(service.serve())
    while not (service.started or serving.done()):
        await asyncio.sleep(0.05)
    url = f"http://127.0.0.1:{config.port}"
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
        await measure(http, server)
    service.should_exit = True
    await serving
