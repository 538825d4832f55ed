"""Says why the service's own Redis ended, where the last line of its log would mislead."""

import errno
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

_LOG_LINES = 20
# Redis needs room for a manifest and its first writes.
_LEAST_FREE_BYTES = 64 * 1024
# What Redis says of a newer snapshot, and of one of Valkey's, which it takes for a damaged log.
_UNKNOWN_FORMAT = re.compile(r"Can't handle RDB format|Bad file format .*(\.rdb|only\.aof)[: ]")
_SNAPSHOT_START = re.compile(rb"(?:REDIS|VALKEY)\d+..(valkey|redis)-ver.([\d.]+)", re.DOTALL)


def cause_of_failure(program: str, folder: Path, log_path: Path) -> str:
    lines = []
    with suppress(OSError):
        lines = log_path.read_text(errors="replace").strip().splitlines()[-_LOG_LINES:]
    log = "\n".join(lines)
    # A full disk may have had no room for the log that would name it.
    if os.strerror(errno.ENOSPC) in log or _is_full(folder):
        return f"The disk that holds {folder} is full. Free some space on it."
    if _UNKNOWN_FORMAT.search(log) and (writer := _writer_of(folder)):
        return (
            f"The data was written by {writer}, in a format that {program} cannot read. "
            "Put the program that wrote it on PATH in place of this one."
        )
    return lines[-1] if lines else ""


def _is_full(folder: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    return False


def _writer_of(folder: Path) -> str | None:
    """The program and version that a snapshot in the folder names at its start."""
    for snapshot in folder.glob("**/appendonly.aof*"):
        with suppress(OSError), snapshot.open("rb") as file:
            if found := _SNAPSHOT_START.match(file.read(64)):
                return f"{found[1].decode().title()} {found[2].decode()}"
    return None
