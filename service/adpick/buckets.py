"""A large dictionary that grows and is freed without holding up the event loop."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import Generic, TypeVar

T = TypeVar("T")

_BUCKETS = 64
# Buckets with no more than this are all freed in a few milliseconds.
_FEW_KEYS = 1_000


class Buckets(Generic[T]):
    """Spreads keys over several dictionaries. One of a million keys takes over 50 ms to resize."""

    def __init__(self) -> None:
        self._buckets: list[dict[bytes, T]] = [{} for _ in range(_BUCKETS)]

    def __len__(self) -> int:
        return sum(map(len, self._buckets))

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(self._buckets)

    def of(self, key: bytes) -> dict[bytes, T]:
        """The bucket that has this key, or would have it."""
        return self._buckets[hash(key) % _BUCKETS]

    async def clear(self) -> None:
        for bucket in self._buckets:
            if len(bucket) > _FEW_KEYS:
                await asyncio.sleep(0)
            bucket.clear()
