"""Makes sure that one service, and one Redis, use a data folder at a time.

There are two locks, and the kernel releases each when its holders die. Only the service holds
`service.lock`. Its Redis inherits `redis.lock`, so if that one alone is held, a killed service
has left its Redis running. The file names that Redis's socket.
"""

import errno
import fcntl
import logging
import os
import shlex
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from adpick.serving import CannotServe

log = logging.getLogger(__name__)

_ORPHAN_WAIT_SECONDS = 30


@contextmanager
def claim_data_folder(folder: Path, socket_path: Path) -> Iterator[int]:
    """Yields the descriptor of the lock that the folder's Redis must inherit."""
    with ExitStack() as locks:
        try:
            # Private, because Redis stores the secret that signs decision ids.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            service_lock = locks.enter_context((folder / "service.lock").open("ab"))
            if not _try_lock(service_lock):
                raise CannotServe(
                    f"Another adpick service is using the data folder {folder}. "
                    "Stop it, or choose another folder with --data-dir."
                )
            lock_path = folder / "redis.lock"
            redis_lock = locks.enter_context(lock_path.open("ab", buffering=0))
            _take_over(redis_lock, Path(os.fsdecode(lock_path.read_bytes())), folder)
            redis_lock.truncate(0)
            redis_lock.write(os.fsencode(socket_path))
        except OSError as error:
            raise CannotServe(f"Cannot use the data folder {folder}: {error.strerror}") from None
        yield redis_lock.fileno()


def check_for_backups(folder: Path) -> None:
    """Redis reads only its append-only file, so beside a lone snapshot it would start empty."""
    for backup in sorted(folder.glob("*.rdb")):
        if (folder / "appendonlydir").exists() or (folder / "appendonly.aof").exists():
            log.warning("%s is not loaded, because the folder has data of its own", backup)
        else:
            command = shlex.join(["mv", str(backup), str(folder / "appendonly.aof")])
            raise CannotServe(
                f"The data folder holds the backup {backup.name}, which Redis would ignore. "
                f"To restore it, run:\n  {command}\nTo start empty, move it out of the folder."
            )


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _take_over(redis_lock: BinaryIO, old_socket: Path, folder: Path) -> None:
    if not _try_lock(redis_lock):
        log.warning("Stopping the Redis that a killed service left running in %s", folder)
    deadline = time.monotonic() + _ORPHAN_WAIT_SECONDS
    while not _try_lock(redis_lock):
        if time.monotonic() > deadline:
            raise CannotServe(
                f"The Redis of an earlier service is still using {folder} and does not answer "
                f"on {old_socket}. Stop it, then try again."
            )
        # By socket rather than by process id, which may be another program's by now.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as orphan:
            orphan.settimeout(1)
            orphan.connect(os.fsencode(old_socket))
            orphan.sendall(b"SHUTDOWN\r\n")
            orphan.recv(1)
        time.sleep(0.05)
    _remove_if_dead(old_socket)


def _remove_if_dead(old_socket: Path) -> None:
    """A copied data folder names the original's socket, whose Redis may still be serving."""
    if old_socket.name != "redis.sock":
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        if probe.connect_ex(os.fsencode(old_socket)) in (errno.ECONNREFUSED, errno.ENOENT):
            old_socket.unlink(missing_ok=True)
            old_socket.parent.rmdir()
