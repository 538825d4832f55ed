"""A Python process that makes calls for this one, and never outlives it.

`ProcessPoolExecutor` waits forever for a process that is killed while it sends a large result. It
also pickles in one piece, which holds the GIL. Here large arrays go straight through a socket.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar, cast

T = TypeVar("T")

_CUT_OFF = (OSError, EOFError, pickle.UnpicklingError)
# A process that is silent for longer is taken to hang, and is killed.
_LONGEST_CALL_SECONDS = 300


class ChildProcess:
    def __init__(self) -> None:
        self._socket, its = socket.socketpair()
        self._socket.settimeout(_LONGEST_CALL_SECONDS)
        with its, ExitStack() as on_failure:
            on_failure.enter_context(self._socket)
            self._process = subprocess.Popen(
                # It finds modules just where this process does.
                [sys.executable, "-P", "-m", __name__, str(its.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # It ends when this pipe closes, so even kill -9 of this process ends it.
                stdin=subprocess.PIPE,
                pass_fds=[its.fileno()],
                # Ctrl-C is for this process to handle.
                process_group=0,
            )
            on_failure.pop_all()

    @property
    def status(self) -> int | None:
        """None until it has ended."""
        return self._process.poll()

    def call(self, function: Callable[[], T]) -> T:
        """For one thread at a time. Raises what `function` does, or ChildProcessError."""
        try:
            with self._socket.makefile("rwb") as channel:
                pickle.dump(function, channel, pickle.HIGHEST_PROTOCOL)
                channel.flush()
                outcome = pickle.load(channel)
        except Exception as error:
            # Half a message may be on its way.
            self.kill()
            if isinstance(error, _CUT_OFF):
                raise ChildProcessError("the process did not answer") from error
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return cast(T, outcome)

    def kill(self) -> None:
        with self._socket, self._process:
            self._process.kill()


def _outcome_of(function: Callable[[], object]) -> object:
    try:
        return function()
    except Exception as error:
        # A pickle leaves the traceback out.
        error.add_note(traceback.format_exc())
        return error


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _serve(descriptor: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(*_CUT_OFF), socket.socket(fileno=descriptor).makefile("rwb") as channel:
        while True:
            pickle.dump(_outcome_of(pickle.load(channel)), channel, pickle.HIGHEST_PROTOCOL)
            channel.flush()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
