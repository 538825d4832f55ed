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
_LEAST_WEIGHT = 10


class Command(Struct):
    words: tuple[Any, ...]
    key: bytes
    script: Script | None
    # Roughly the number of records that it touches.
    weight: int
    replicated: bool
    reply: asyncio.Future[Any]
    redirected_at: float | None = None
    packed: bytes = b""

    def __post_init__(self) -> None:
        self.weight += _LEAST_WEIGHT
        # At once, so that a word that cannot be sent fails its own caller and no other.
        self.packed = pack(self.words)

    def packed_with(self, script: Script) -> bytes:
        """The command with its script's source, for a server that may not have it."""
        return pack(("EVAL", script.source, *self.words[2:]))


def absent_key(key: bytes) -> bytes:
    """A key that never exists, in the same slot of a Cluster as `key`."""
    return key + b":absent" if b"{" in key else b"{%s}:absent" % key
