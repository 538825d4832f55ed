"""The baseline: Thompson sampling as an ordinary FastAPI service.

Usage: python -m benchmarks.speed.servers.plain LISTENER_FD REDIS_URL
"""

import random
import socket
import sys
from typing import cast

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

from adpick.serving.workers import run_asgi


class SelectRequest(BaseModel):
    placement: str
    ads: list[str] | None = None
    context: dict[str, str] | None = None
    zone: str | None = None


class RewardRequest(BaseModel):
    placement: str
    ad: str
    reward: int


def counts_key(placement: str) -> str:
    return f"plain:{placement}"


def count_field(ad: str, reward: int) -> str:
    return f"{ad}:{reward}"


def create_app(redis_url: str) -> FastAPI:
    app = FastAPI()
    redis = Redis.from_url(redis_url, decode_responses=True)

    @app.post("/select")
    async def select(request: SelectRequest) -> dict[str, str]:
        key = counts_key(request.placement)
        if ads := request.ads:
            fields = [count_field(ad, reward) for ad in ads for reward in (0, 1)]
            counts = dict(zip(fields, cast(list[str], await redis.hmget(key, fields)), strict=True))
        else:
            counts = cast(dict[str, str], await redis.hgetall(key))
            ads = [field[:-2] for field in counts if field.endswith(":1")]

        def draw(ad: str) -> float:
            return random.betavariate(int(counts[f"{ad}:1"]) + 1, int(counts[f"{ad}:0"]) + 1)

        return {"ad": max(ads, key=draw)}

    @app.post("/reward")
    async def reward(request: RewardRequest) -> dict[str, str]:
        await redis.hincrby(counts_key(request.placement), count_field(request.ad, request.reward))
        return {"status": "recorded"}

    return app


if __name__ == "__main__":
    run_asgi(lambda: create_app(sys.argv[2]), socket.socket(fileno=int(sys.argv[1])))
