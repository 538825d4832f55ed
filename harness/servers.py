"""Real Redis and service processes on loopback, for tests and benchmarks."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import httpx
import psutil
import redis

from adpick.serving.child_redis import find_redis_server

T = TypeVar("T")

ADPICK = [sys.executable, "-m", "adpick"]
# Generous, since it only bounds a hang: nothing is asserted about speed.
PATIENCE_SECONDS = 60
CHROMIUM_OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

_ports_given: set[int] = set()


def wait_for(condition: Callable[[], T | None], what: str) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    """Never one that it gave before, which its taker may be about to bind."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = int(listener.getsockname()[1])
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment without the developer's own adpick settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ADPICK_")}
    return {**kept, **(extra or {})}


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def cpu_seconds(pid: int) -> float:
    """Of a process and all that it started, such as a worker's review process."""
    return _total(pid, lambda process: sum(process.cpu_times()[:4]))


def resident_bytes(pid: int) -> int:
    """Of a process and all that it started. A library that they share counts for each."""
    return int(_total(pid, lambda process: process.memory_info().rss))


def _total(pid: int, measure: Callable[[psutil.Process], float]) -> float:
    process = psutil.Process(pid)
    return sum(map(measure, [process, *process.children(recursive=True)]))


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not any(map(is_running, processes)), "killed processes to end")


class RedisServer:
    """A running Redis that can be killed, frozen, and started again on its port and folder.

    `options` are redis-server's own, and override the default of `appendfsync always`.
    """

    def __init__(self, folder: Path, *options: str, port: int | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._options = options
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def log(self) -> str:
        return (self.folder / "redis.log").read_text(errors="replace")

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def start(self) -> None:
        """Returns once the data is loaded."""
        command = [
            find_redis_server() or "redis-server",
            *("--bind", "127.0.0.1", "--port", str(self.port), "--save", ""),
            *("--appendonly", "yes", "--appendfsync", "always", *self._options),
        ]
        with (self.folder / "redis.log").open("wb") as output:
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | {"LC_ALL": "C"},
                stdout=output,
                stderr=output,
            )
        try:
            wait_for(self._is_ready, "Redis to start")
        except BaseException:
            self.kill()
            raise

    def _is_ready(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"Redis ended:\n{self.log}")
        # From the log, because a PING would need whatever password or TLS the options set.
        return "ready to accept connections" in self.log.lower()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def freeze(self) -> None:
        """Leaves connections open and unanswered until `thaw`."""
        self._process.send_signal(signal.SIGSTOP)
        process = psutil.Process(self.pid)
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "Redis to freeze")

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)


class Service:
    """A running `adpick serve`, on a free port unless the arguments name one.

    Its default data folder is inside `folder`. With one worker, `pid` is that worker.
    """

    def __init__(self, folder: Path, *cli_args: str, env: Mapping[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._log_path = folder / "service.log"
        private = {"ADPICK_PORT": "0", "HOME": str(folder), "XDG_DATA_HOME": str(folder)}
        with self._log_path.open("wb") as output:
            self.process = subprocess.Popen(
                [*ADPICK, "serve", *cli_args],
                env=clean_environment({**private, **(env or {})}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Its own group, so that a test can send what Ctrl-C sends.
                process_group=0,
            )
        self.pid = self.process.pid
        self._descendants: set[psutil.Process] = set()
        try:
            self.url = wait_for(self._announced_url, "the service to listen")
            self.port = int(self.url.rpartition(":")[2])
            wait_for(self._answers, "the service to answer")
        except BaseException:
            self.kill()
            raise
        self.descendants()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        # Gently first, so that it removes its temporary folders.
        with suppress(subprocess.TimeoutExpired):
            self.stop(timeout=5)
        self.kill()

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def descendants(self) -> list[psutil.Process]:
        """The living processes that it started, orphans included."""
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                self._descendants.update(psutil.Process(self.pid).children(recursive=True))
        return [process for process in self._descendants if is_running(process)]

    def workers(self) -> list[psutil.Process]:
        spawned = []
        for process in self.descendants():
            with suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in process.cmdline():
                    spawned.append(process)
        return spawned or [psutil.Process(self.pid)]

    def stop(self, timeout: float = PATIENCE_SECONDS) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.descendants()
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self) -> None:
        """kill -9 of the service and all that it started. `process.kill()` spares those."""
        descendants = self.descendants()
        self.process.kill()
        self.process.wait()
        kill_all(descendants)

    def _check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"The service ended with {self.process.returncode}:\n{self.log}")

    def _announced_url(self) -> str | None:
        self._check_alive()
        announcement = re.search(r"Serving on (\S+)\n", self.log)
        return announcement[1] if announcement else None

    def _answers(self) -> bool:
        self._check_alive()
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False
