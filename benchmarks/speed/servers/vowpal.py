"""Vowpal Wabbit behind the plain service's route, with its model in the worker's own memory.

It learns only from the requests to /reward, which spares it the misses that adpick learns from.

Usage: python -m benchmarks.speed.servers.vowpal LISTENER_FD
"""

import random
import socket
import sys

from fastapi import FastAPI

from adpick.serving.workers import run_asgi
from benchmarks.regret.rivals import new_workspace
from benchmarks.speed.servers.plain import RewardRequest, SelectRequest


def create_app() -> FastAPI:
    app = FastAPI()
    workspace = new_workspace()

    @app.post("/select")
    async def select(request: SelectRequest) -> dict[str, str]:
        ads, context = request.ads or [], request.context or {}
        if request.zone:
            context["zone"] = request.zone
        shared = "shared |U " + " ".join(f"{name}={value}" for name, value in context.items())
        chances = workspace.predict([shared, *(f"|A {request.placement}/{ad}" for ad in ads)])
        return {"ad": random.choices(ads, chances)[0]}

    @app.post("/reward")
    async def reward(request: RewardRequest) -> dict[str, str]:
        workspace.learn(["shared |U", f"0:{-request.reward}:1 |A {request.placement}/{request.ad}"])
        return {"status": "recorded"}

    return app


if __name__ == "__main__":
    run_asgi(create_app, socket.socket(fileno=int(sys.argv[1])))
