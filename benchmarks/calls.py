"""The calls whose pauses are timed."""

import random
from collections.abc import Callable, Iterable
from typing import Any

import httpx
from redis import Redis

from harness.servers import wait_for

# What is done, in words, and the work itself.
Step = tuple[str, Callable[[], object]]


def call(http: httpx.Client, method: str, path: str, body: object = None) -> httpx.Response:
    return http.request(method, path, json=body).raise_for_status()


def download(http: httpx.Client, path: str, **params: Any) -> None:
    with http.stream("GET", path, params=params or None) as reply:
        for _ in reply.raise_for_status().iter_raw():
            pass


def play(
    http: httpx.Client,
    selections: Iterable[dict[str, Any]],
    per_batch: int = 1_000,
    *,
    converts: bool = False,
) -> None:
    """Selects in batches, and clicks one selection in fifty."""
    bodies = list(selections)
    for first in range(0, len(bodies), per_batch):
        batch = {"selections": bodies[first : first + per_batch]}
        results = call(http, "POST", "/select/batch", batch).json()["results"]
        clicked = [each["decision_id"] for each in results[::50]]
        rewards = [{"decision_id": each, "reward": 1} for each in clicked]
        for at, each in enumerate(clicked[::4] if converts else ()):
            rewards.append({"decision_id": each, "conversion": f"{first}-{at}", "value": 30})
        call(http, "POST", "/reward/batch", {"rewards": rewards})


def drop_days(http: httpx.Client, redis: Redis, name: str) -> None:
    call(http, "PUT", f"/placements/{name}", {"report_days": 0})
    wait_for(lambda: not redis.exists(f"adpick:{{{name}}}:days"), "the days to be dropped")


def day_record(rng: random.Random) -> str:
    """A report's row with clicks and revenue, which is the most that it can take."""
    clicks = rng.randint(1, 99)
    revenue, rounding = clicks * rng.random(), rng.uniform(-1e-15, 1e-15)
    return f"[{100 * clicks},{clicks},{clicks},{revenue:.17g},{rounding:.17g}]"
