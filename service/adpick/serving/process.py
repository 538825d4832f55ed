"""What every process of a service does about logs and signals."""

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STOP_SECONDS = 30


def log_to_stderr(level: int = logging.INFO) -> None:
    """Shows adpick's own log from `level` up, and only the warnings of its libraries."""
    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s")
    logging.getLogger("adpick").setLevel(level)


def exit_cleanly_on_signals() -> None:
    """Turns the first request to stop into SystemExit, so that every `finally` runs."""

    def stop(signum: int, frame: FrameType | None) -> None:
        # A second signal must not cut the clean-up short.
        for stop_signal in _STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: None)
        raise SystemExit(0)

    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup sets it to be ignored
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def stop_after(wait: Callable[[], object]) -> None:
    """Sends this process SIGTERM once `wait`, run in the background, has returned."""

    def wait_then_stop() -> None:
        wait()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_then_stop, daemon=True).start()


def wait_or_kill(process: subprocess.Popen[bytes]) -> None:
    """Ends a process that has been asked to stop."""
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
