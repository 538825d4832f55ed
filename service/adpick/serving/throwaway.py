"""A private service that lasts for one replay and leaves nothing behind."""

import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import urllib3

from adpick.serving import CannotServe
from adpick.serving.address import url_of
from adpick.serving.process import exit_cleanly_on_signals, log_to_stderr, stop_after, wait_or_kill
from adpick.settings import Settings

_START_SECONDS = 120
# Long, since a degraded selection would make a seeded replay differ from run to run.
_REDIS_DEADLINE_MS = 30_000


@contextmanager
def throwaway_service(seed: int | None) -> Iterator[str]:
    """Yields the base URL of a keyless one-worker service on a free loopback port.

    Raises `CannotServe` if it does not start.
    """
    with _unwinding_on_sigterm(), tempfile.TemporaryFile() as output:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = url_of(listener)
            arguments = [str(listener.fileno()), *([] if seed is None else [str(seed)])]
            service = subprocess.Popen(
                # -P: a file in the working folder must not stand in for a module.
                [sys.executable, "-P", "-m", __name__, *arguments],
                # It stops when this pipe closes, so even kill -9 of the caller ends it.
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        try:
            if not _becomes_ready(url):
                _stop(service)
                output.seek(0)
                reason = output.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise CannotServe(f"The throwaway service did not start. {reason}")
            yield url
        finally:
            _stop(service)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda signum, _: sys.exit(128 + signum))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _becomes_ready(url: str) -> bool:
    # The port listens already, so the request waits until the service answers or dies.
    with suppress(urllib3.exceptions.HTTPError), urllib3.PoolManager(retries=False) as http:
        return http.request("GET", f"{url}/readyz", timeout=_START_SECONDS).status == 200
    return False


def _stop(service: subprocess.Popen[bytes]) -> None:
    assert service.stdin is not None
    service.stdin.close()
    wait_or_kill(service)


def _serve(listener_fd: int, seed: int | None = None) -> None:
    # Slow to load, and the caller's process does not need them.
    from adpick.serving.child_redis import find_redis_server, forgetful_redis
    from adpick.serving.workers import run_one_worker

    exit_cleanly_on_signals()
    log_to_stderr(logging.WARNING)
    stop_after(lambda: os.read(sys.stdin.fileno(), 1))
    program = find_redis_server()
    with forgetful_redis(program) if program else nullcontext() as redis_url:
        settings = Settings(redis_url, redis_deadline_ms=_REDIS_DEADLINE_MS, seed=seed)
        run_one_worker(settings, socket.socket(fileno=listener_fd))


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
