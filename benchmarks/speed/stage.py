"""One Redis with adpick, plain and the ceiling around it, and the measuring of each."""

import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal, cast

import orjson
from prometheus_client.parser import text_string_to_metric_families

from adpick.serving.address import url_of
from benchmarks.speed.loads import Bodies, Load, Setup, select_among_all
from benchmarks.speed.placements import Placement
from benchmarks.speed.servers import plain
from benchmarks.speed.wrk import BenchmarkFailed, run_wrk
from harness.servers import RedisServer, Service, cpu_seconds, resident_bytes, wait_for

Target = Literal["adpick", "plain", "vowpal", "ceiling"]

_SETTLING_SECONDS = 2


@dataclass(frozen=True)
class Figures:
    rate: float
    median_ms: float
    p99_ms: float
    redis_cpu_us: float
    requests: int
    reviews: float
    refused_commits: float


class Stage:
    def __init__(self, processes: ExitStack, folder: Path, setup: Setup) -> None:
        """Starts the servers, and leaves it to `processes` to stop them."""
        self._folder = folder
        self._api_key, self.admin_key = secrets.token_urlsafe(), secrets.token_urlsafe()
        persistence = () if setup.fsync else ("--appendonly", "no")
        redis = processes.enter_context(RedisServer(folder, *persistence))
        self._redis = processes.enter_context(redis.client())
        keys = {"ADPICK_API_KEY": self._api_key, "ADPICK_ADMIN_KEY": self.admin_key}
        self._processes, self._redis_url = processes, redis.url
        if setup.delay_ms:
            delay = _helper("benchmarks.speed.servers.delay", str(redis.port), str(setup.delay_ms))
            self._redis_url = processes.enter_context(delay)[0].replace("http", "redis")
        options = ("--redis-url", self._redis_url, "--workers", str(setup.workers))
        self._adpick = processes.enter_context(Service(folder, *options, env=keys))
        self.url = self._adpick.url
        self._servers: dict[Target, tuple[str, int]] = {"adpick": (self.url, self._adpick.pid)}
        self._created: set[Placement] = set()
        self._settled: set[tuple[Placement, ...]] = set()

    def measure(self, target: Target, load: Load, seconds: int) -> Figures:
        """One run, from the same counts every time unless the load has settled."""
        if target not in self._servers:
            baseline = _helper(f"benchmarks.speed.servers.{target}", self._redis_url)
            self._servers[target] = self._processes.enter_context(baseline)
            _wait_until_answering(self._servers[target][0])
        if load.adds_ads:
            made = self._created.intersection(load.placements)
            self._call("DELETE", [(f"/placements/{each.name}", None) for each in made])
            self._created -= made
        if target == "adpick" and load.settled_after:
            self._settle(load)
        elif target == "adpick":
            self._reset_adpick(load.placements)
        elif target == "plain":
            self._reset_plain(load.placements)
        figures = self._run(target, load, seconds)
        if target == "adpick" and load.has_slow_reviews:
            self._reset_adpick(load.placements)
            self._settled.remove(load.placements)
        _wait_until_idle(self._servers[target][1])
        return figures

    def set_policy(self, load: Load, policy: str) -> None:
        self._reset_adpick(load.placements)
        self._call("PUT", [(f"/placements/{p.name}", {"policy": policy}) for p in load.placements])

    def worker_megabytes(self, placement: Placement) -> float:
        """The worker's resident memory once it has selected among, and reported on, every ad."""
        self._reset_adpick([placement])
        self._call("POST", [("/select", {"placement": placement.name})])
        self._call("GET", [(f"/placements/{placement.name}", None)])
        return resident_bytes(self._adpick.pid) / 1e6

    def _run(self, target: Target, load: Load, seconds: int) -> Figures:
        bodies = (
            _made(load.bodies, load.placements) if load.bodies else self._rewards(load, seconds)
        )
        cpu_before, counts_before = self._redis_cpu_seconds(), self._counts()
        result = run_wrk(
            self._servers[target][0] + load.path,
            self._api_key,
            bodies,
            seconds=seconds,
            connections=load.connections,
            each_once=load.bodies is None or load.adds_ads,
        )
        redis_cpu_us = (self._redis_cpu_seconds() - cpu_before) / result.replies * 1e6
        rate = result.replies * load.selections_per_request / result.seconds
        counts = zip(self._counts(), counts_before, strict=True)
        added = (now - before for now, before in counts)
        return Figures(rate, result.median_ms, result.p99_ms, redis_cpu_us, result.replies, *added)

    def _settle(self, load: Load) -> None:
        if load.placements in self._settled:
            return
        selections = 0.0
        self._reset_adpick(load.placements)
        while selections < load.settled_after:
            selections += self._run("adpick", load, _SETTLING_SECONDS).rate * _SETTLING_SECONDS
        self._settled.add(load.placements)

    def _reset_adpick(self, placements: Iterable[Placement]) -> None:
        for placement in placements:
            if placement not in self._created:
                path = f"/placements/{placement.name}"
                self._call("PUT", [(path, body) for body in placement.puts()])
                self._created.add(placement)
        # A reset keeps the priors, which hold the history.
        self._call("POST", [(f"/placements/{each.name}/reset", None) for each in placements])

    def _reset_plain(self, placements: Iterable[Placement]) -> None:
        with self._redis.pipeline(transaction=False) as pipeline:
            for placement in placements:
                for ad, (successes, failures) in placement.history.items():
                    key = plain.counts_key(placement.name)
                    pipeline.hset(key, plain.count_field(ad, 1), str(successes))
                    pipeline.hset(key, plain.count_field(ad, 0), str(failures))
            pipeline.execute()

    def _rewards(self, load: Load, seconds: int) -> list[dict[str, object]]:
        """A click or a conversion for each of the decisions that adpick makes in `seconds`."""
        url, pid = self._servers["adpick"]
        decision_ids = self._folder / "decision-ids"
        run_wrk(
            f"{url}/select",
            self._api_key,
            select_among_all(load.placements),
            seconds=seconds,
            connections=load.connections,
            save_decision_ids=decision_ids,
        )
        _wait_until_idle(pid)
        ids = decision_ids.read_text().split()
        if load.converts:
            return [{"decision_id": each, "conversion": each[-20:], "value": 79.9} for each in ids]
        return [{"decision_id": each, "reward": 1} for each in ids]

    def _counts(self) -> list[float]:
        """The reviews and the refused commits of all the workers."""
        families = text_string_to_metric_families(self._call("GET", [("/metrics", None)]))
        totals = {each.name: each.value for family in families for each in family.samples}
        return [totals["adpick_reviews_total"], totals["adpick_refused_commits_total"]]

    def _call(self, method: str, calls: Iterable[tuple[str, object]]) -> str:
        """Returns the last reply."""
        text = ""
        # http.client, because httpx would take longer over these thousands than adpick does.
        headers = {"Authorization": f"Bearer {self.admin_key}", "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", self._adpick.port)) as connection:
            for path, body in calls:
                content = None if body is None else orjson.dumps(body)
                connection.request(method, path, content, headers)
                reply = connection.getresponse()
                text = reply.read().decode()
                if reply.status >= 300:
                    raise BenchmarkFailed(f"{method} {path} gave {reply.status} {text}")
        return text

    def _redis_cpu_seconds(self) -> float:
        cpu = cast(dict[str, float], self._redis.info("cpu"))
        return cpu["used_cpu_user"] + cpu["used_cpu_sys"]


@cache
def _made(bodies: Bodies, placements: tuple[Placement, ...]) -> list[dict[str, object]]:
    return bodies(placements)


@contextmanager
def _helper(module: str, *arguments: str) -> Iterator[tuple[str, int]]:
    """Yields the URL and process id of a module's server."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = url_of(listener)
        command = [sys.executable, "-m", module, str(listener.fileno()), *arguments]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], process_group=0)
    try:
        yield url, process.pid
    finally:
        process.kill()
        process.wait()


def _wait_until_answering(url: str) -> None:
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/")
        connection.getresponse()


def _wait_until_idle(pid: int) -> None:
    """A server is still working on the requests that wrk left in flight, or on a review."""

    def is_idle() -> bool:
        before = cpu_seconds(pid)
        time.sleep(0.1)
        return cpu_seconds(pid) - before < 0.025

    wait_for(is_idle, "a server to fall idle")
