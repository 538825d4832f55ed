"""A Redis that the service starts for itself, reachable only through a private Unix socket."""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import redis

from adpick.serving import CannotServe
from adpick.serving.data_folder import check_for_backups, claim_data_folder
from adpick.serving.process import wait_or_kill
from adpick.serving.redis_failures import cause_of_failure

log = logging.getLogger(__name__)

# A socket's path holds 103 bytes on macOS; this leaves room for the folder and file made below.
_LONGEST_TEMP_PATH = 70


def find_redis_server() -> str | None:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    # Absolute, because it is started from its own folder.
    return found and str(Path(found).absolute())


@contextmanager
def durable_redis(data_dir: Path) -> Iterator[str]:
    """Yields the URL of a Redis that has every write on disk before it answers."""
    program = find_redis_server()
    if program is None:
        raise CannotServe(
            "Neither redis-server nor valkey-server is on PATH. Install one:\n"
            "  sudo apt-get install redis-server   (Debian, Ubuntu)\n"
            "  brew install redis                  (macOS)\n"
            "or use a running Redis with --redis-url, "
            "or try adpick with --in-memory, which forgets everything on exit."
        )
    check_for_backups(data_dir)
    command = [program, "--appendonly", "yes", "--appendfsync", "always"]
    with (
        _private_socket_path() as socket_path,
        claim_data_folder(data_dir, socket_path) as lock,
        _ChildRedis(command, data_dir, socket_path, inherit=[lock]) as url,
    ):
        log.info("Counts are kept in %s, by a Redis on %s", data_dir, socket_path)
        yield url


@contextmanager
def forgetful_redis(program: str) -> Iterator[str]:
    """Yields the URL of a Redis that stores nothing on disk."""
    with (
        _private_socket_path() as socket_path,
        _ChildRedis([program], socket_path.parent, socket_path) as url,
    ):
        yield url


@contextmanager
def _private_socket_path() -> Iterator[Path]:
    # Not in the data folder, whose path may be too long for a socket.
    temp = tempfile.gettempdir()
    if len(os.fsencode(temp)) > _LONGEST_TEMP_PATH:
        temp = "/tmp"
    with tempfile.TemporaryDirectory(prefix="adpick-", dir=temp) as folder:
        yield Path(folder) / "redis.sock"


class _ChildRedis:
    """Keeps a Redis running for the length of a `with` block, which is given its URL."""

    def __init__(
        self, command: list[str], folder: Path, socket_path: Path, inherit: Sequence[int] = ()
    ) -> None:
        self._command = [
            *command,
            *("--port", "0", "--unixsocket", str(socket_path), "--unixsocketperm", "700"),
            *("--maxmemory-policy", "noeviction", "--save", "", "--loglevel", "warning"),
        ]
        self._folder = folder
        self._log_path = folder / "redis.log"
        self._url = f"unix://{quote(str(socket_path))}"
        self._inherit = inherit
        self._stopping = threading.Event()
        self._restarting = threading.Lock()

    def __enter__(self) -> str:
        self._process = self._spawn()
        try:
            self._wait_until_loaded()
        except BaseException:
            self.__exit__()
            raise
        threading.Thread(target=self._restart_when_dead, daemon=True).start()
        return self._url

    def __exit__(self, *exc_info: object) -> None:
        with self._restarting:
            self._stopping.set()
        self._process.terminate()
        wait_or_kill(self._process)

    def _spawn(self) -> subprocess.Popen[bytes]:
        try:
            with self._log_path.open("wb") as output:
                return subprocess.Popen(
                    self._command,
                    # Not --dir: this way Redis never parses the user's path.
                    cwd=self._folder,
                    # Redis 7.4 and later exit if the locale named is not installed.
                    env={**os.environ, "LC_ALL": "C"},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=self._inherit,
                    # Ctrl-C must not reach Redis while the workers still have writes to make.
                    start_new_session=True,
                )
        except OSError as error:
            raise CannotServe(f"Cannot start Redis: {error}") from None

    def _wait_until_loaded(self) -> None:
        # No deadline: a large append-only file takes as long as it takes.
        with redis.Redis.from_url(self._url) as client:
            while self._process.poll() is None:
                with suppress(redis.ConnectionError, redis.TimeoutError):
                    client.ping()
                    return
                time.sleep(0.02)
        raise CannotServe(f"Redis could not start in {self._folder}: {self._cause()}")

    def _restart_when_dead(self) -> None:
        while True:
            started = time.monotonic()
            status = self._process.wait()
            # At most one start a second, in case it cannot run at all.
            if self._stopping.wait(max(0, started + 1 - time.monotonic())):
                return
            log.error("Redis ended with status %s; restarting it. %s", status, self._cause())
            with self._restarting:
                if self._stopping.is_set():
                    return
                try:
                    self._process = self._spawn()
                except CannotServe as error:
                    log.error("%s", error)

    def _cause(self) -> str:
        return cause_of_failure(self._command[0], self._folder, self._log_path)
