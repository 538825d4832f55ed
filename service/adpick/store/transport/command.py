"""A command on its way to Redis."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

import hiredis
from msgspec import Struct

from adpick.store.lua import Script

# hiredis declares a tuple of one word.
pack = cast(Callable[[tuple[Any, ...]], bytes], hiredis.pack_command)

# What any command costs Redis, in records.
LEAST_WEIGHT = 10


class Prefix:
    """A command's first words. Packing a script's keys is slow, so callers may keep them packed."""

    def __init__(self, words: tuple[Any, ...], key: bytes, script: Script | None = None) -> None:
        self.key, self.script = key, script
        self._length, self._packed = len(words), _uncounted(words)

    def followed_by(self, arguments: tuple[Any, ...]) -> bytes:
        length = self._length + len(arguments)
        return b"*%d\r\n%b%b" % (length, self._packed, _uncounted(arguments))


class Command(Struct):
    packed: bytes
    key: bytes
    script: Script | None
    # Roughly the number of records that it touches.
    weight: int
    replicated: bool
    reply: asyncio.Future[Any]
    redirected_at: float | None = None

    def packed_with(self, script: Script) -> bytes:
        """The command with its script's source, for a server that may not have it."""
        by_name, by_source = ("EVALSHA", script.sha), ("EVAL", script.source)
        return self.packed.replace(_uncounted(by_name), _uncounted(by_source), 1)


def _uncounted(words: tuple[Any, ...]) -> bytes:
    """Packed, less the first line, which says how many there are."""
    return pack(words).partition(b"\n")[2]


def absent_key(key: bytes) -> bytes:
    """A key that never exists, in the same slot of a Cluster as `key`."""
    return key + b":absent" if b"{" in key else b"{%s}:absent" % key
