"""Runs the app under uvicorn: in this process, or in several that it watches over."""

import logging
import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import FrameType

import uvicorn
from uvicorn.config import STARTUP_FAILURE

from adpick import collector
from adpick.serving import CannotServe
from adpick.serving.process import exit_cleanly_on_signals, log_to_stderr, stop_after
from adpick.serving.protocol import GuardedProtocol
from adpick.settings import Settings

log = logging.getLogger(__name__)

_METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_REQUEST_GRACE_SECONDS = 10
_WORKER_GRACE_SECONDS = 25


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        # uvicorn would skip the lifespan, and so drop what is held. One Ctrl-C can be enough for
        # that, since a worker also gets its parent's SIGTERM.
        self.force_exit = False


def run_asgi(
    load_app: Callable[[], object],
    listener: socket.socket,
    keep_alive_seconds: int = Settings.keep_alive_seconds,
) -> None:
    """Serves until a signal, then finishes the requests in flight and the app's lifespan.

    uvicorn loads the app once it handles the signals, so a stop cannot break off an import.
    """
    config = uvicorn.Config(
        load_app,
        factory=True,
        loop="uvloop",
        http=GuardedProtocol,
        ws="none",
        lifespan="on",
        workers=1,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=keep_alive_seconds,
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )
    _Server(config).run(sockets=[listener])


def run_one_worker(settings: Settings, listener: socket.socket) -> None:
    def load_app() -> object:
        collector.pace_for_requests()
        with collector.loading():
            # Imported late: prometheus_client reads its folder from the environment on import.
            from adpick.api.app import create_app

            return create_app(settings)

    run_asgi(load_app, listener, settings.keep_alive_seconds)


def run_workers(settings: Settings, listener: socket.socket, count: int) -> None:
    """Returns, or raises, only once every worker has finished its shutdown."""
    if count == 1:
        run_one_worker(settings, listener)
        return
    with tempfile.TemporaryDirectory(prefix="adpick-metrics-") as metrics_folder:
        workers: list[BaseProcess] = []

        def add_worker() -> None:
            worker = multiprocessing.get_context("spawn").Process(
                target=_run_child, args=(settings, listener, metrics_folder)
            )
            worker.start()
            workers.append(worker)

        try:
            for _ in range(count):
                add_worker()
            _replace_dead_workers(workers, add_worker)
        finally:
            # The port refuses new connections only once every process has closed its copy.
            listener.close()
            _stop(workers)


def _replace_dead_workers(workers: list[BaseProcess], add_worker: Callable[[], None]) -> None:
    originals = set(workers)
    while True:
        ended = wait([worker.sentinel for worker in workers])
        for worker in [worker for worker in workers if worker.sentinel in ended]:
            worker.join()
            workers.remove(worker)
            if worker.exitcode == STARTUP_FAILURE and worker in originals:
                raise CannotServe("A worker could not start; its log is above.")
            log.warning(
                "Worker %s ended with status %s; starting another", worker.pid, worker.exitcode
            )
            if worker.exitcode and worker.exitcode > 0:
                time.sleep(1)  # it failed rather than was killed, so the next may fail too
            add_worker()


def _stop(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + _WORKER_GRACE_SECONDS
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        if worker.is_alive():
            log.error("Worker %s did not stop; killing it", worker.pid)
            worker.kill()
            worker.join()


def _run_child(settings: Settings, listener: socket.socket, metrics_folder: str) -> None:
    exit_cleanly_on_signals()
    log_to_stderr()
    os.environ[_METRICS_FOLDER] = metrics_folder
    parent = multiprocessing.parent_process()
    assert parent is not None
    # A worker that outlived a killed parent would keep the port from the next service.
    stop_after(parent.join)
    try:
        run_one_worker(settings, listener)
    except Exception:
        log.exception("The worker failed")
        sys.exit(STARTUP_FAILURE)
    finally:
        if not parent.is_alive():
            shutil.rmtree(metrics_folder, ignore_errors=True)
