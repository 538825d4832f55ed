"""A folder of a placement's events, in which each is written once, however the writer ends.

A file is written under a hidden name. Saving the position commits it, and only then does it get
its own name. So others see whole files only, and may move or delete them.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from click import ClickException
from msgspec.structs import replace

from adpick.transfer.log_formats import Format
from adpick_client.report_replies import LogPage

_FILE_BYTES = 64 << 20


class _Position(msgspec.Struct):
    cursor: str | None = None
    # How many files have been committed, and the last one's suffix.
    files: int = 0
    suffix: str = ""
    # Those that no exit status has told of yet.
    missed: int = 0


class _Unsaved(NamedTuple):
    # None for a page with no events.
    part: Any
    size: int
    next: str
    missed: int
    time: float


class LogFolder:
    def __init__(self, folder: Path, placement: str, kind: Format) -> None:
        self._folder, self._placement, self._format = folder, placement, kind
        self._unsaved: list[_Unsaved] = []
        self._position = _Position()
        path = self._hidden("position")
        try:
            self._position = msgspec.json.decode(path.read_bytes(), type=_Position)
        except FileNotFoundError:
            if earlier := next(folder.glob(f"{placement}-{'[0-9]' * 9}.*"), None):
                raise ClickException(
                    f"{earlier} is there without {path.name}, so its events would be written "
                    "again; use another folder"
                ) from None
        except msgspec.DecodeError:
            raise ClickException(f"{path} is damaged; use another folder") from None
        self._publish()

    @classmethod
    @contextmanager
    def opened(cls, folder: Path, placement: str, kind: Format) -> Iterator["LogFolder"]:
        """Keeps other writers out, and saves what was added even after an error."""
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / f".{placement}.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ClickException(f"another adpick log is writing to {folder}") from None
            files = cls(folder, placement, kind)
            try:
                yield files
            finally:
                files.save()
                files._publish()

    @property
    def cursor(self) -> str | None:
        return self._unsaved[-1].next if self._unsaved else self._position.cursor

    def add(self, page: LogPage) -> None:
        if page["next"] != self.cursor:
            part, size = self._format.part(page["events"]) if page["events"] else (None, 0)
            self._unsaved.append(
                _Unsaved(part, size, page["next"], page["missed"], time.monotonic())
            )
        if sum(each.size for each in self._unsaved) >= _FILE_BYTES:
            self.save()

    def save_if_older(self, seconds: float) -> None:
        if self._unsaved and time.monotonic() - self._unsaved[0].time >= seconds:
            self.save()

    def save(self) -> None:
        """Writes what was added as one file. If this is cut short, the next run reads it again."""
        unsaved, self._unsaved = self._unsaved, []
        if not unsaved:
            return
        missed = self._position.missed + sum(each.missed for each in unsaved)
        position = replace(self._position, cursor=unsaved[-1].next, missed=missed)
        if parts := [each.part for each in unsaved if each.size]:
            position.files, position.suffix = position.files + 1, self._format.suffix
            self._write(self._draft(position), lambda file: self._format.write(parts, file))
        self._commit(position)
        self._publish()

    def take_missed(self) -> int:
        """How many events were missed since this was last called, in any run."""
        self.save()
        if missed := self._position.missed:
            self._commit(replace(self._position, missed=0))
        return missed

    def _commit(self, position: _Position) -> None:
        draft = self._hidden("next-position")
        self._write(draft, lambda file: file.write(msgspec.json.encode(position)))
        self._rename(draft, self._hidden("position"))
        self._position = position

    def _publish(self) -> None:
        position = self._position
        name = f"{self._placement}-{position.files:09}.{position.suffix}"
        with suppress(FileNotFoundError):
            self._rename(self._draft(position), self._folder / name)

    def _draft(self, position: _Position) -> Path:
        return self._hidden(f"draft-{position.files}")

    def _hidden(self, what: str) -> Path:
        return self._folder / f".{self._placement}.{what}"

    def _write(self, path: Path, write: Callable[[IO[bytes]], object]) -> None:
        with path.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())

    def _rename(self, old: Path, new: Path) -> None:
        """Lasts through a loss of power."""
        old.replace(new)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
