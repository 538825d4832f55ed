"""A model's memory and its journal, moved a page at a time so that no other call waits long."""

import io
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import orjson

from adpick.bandit.journal import Journal
from adpick.store import lua
from adpick.store.calls import call
from adpick.store.journal import EVENT_BYTES, parse_events
from adpick.store.keys import PlacementKeys
from adpick.store.transport.link import Link

PAGE_BYTES = 256 * 1024
_BYTES_PER_WEIGHT = 200
_MOST_JOURNAL_PAGES = 32


class StoredMemory(NamedTuple):
    """Pages are named by their content, so one that has not changed is not sent again."""

    version: int = 0
    names: tuple[str, ...] = ()
    pages: dict[str, bytes] = {}  # noqa: RUF012

    @classmethod
    def of(cls, data: bytes) -> "StoredMemory":
        parts = [data[start : start + PAGE_BYTES] for start in range(0, len(data), PAGE_BYTES)]
        names = tuple(blake2b(part, digest_size=12).hexdigest() for part in parts)
        return cls(0, names, dict(zip(names, parts, strict=True)))

    def to_bytes(self) -> bytes:
        if not self.pages.keys() >= set(self.names):
            raise ValueError("a page of the memory is missing")
        return b"".join(self.pages[name] for name in self.names)


class Unread(NamedTuple):
    """The journal as stored, cut after its last whole event and its last whole new value."""

    events: bytes = b""
    new_values: bytes = b""
    # Whether there may be more, which was too much for one review.
    has_more: bool = False

    def parse(self, now_ms: int) -> Journal:
        # A value is new in every request until a review has seen it, so most lines are repeats.
        pair_in = cache(lambda line: tuple(orjson.loads(line)))
        pairs = list(map(pair_in, io.BytesIO(self.new_values)))
        return Journal(parse_events(self.events), pairs, now_ms, self.has_more)


class Memories:
    """A call that names a memory raises Outdated if another has taken its place."""

    def __init__(self, link: Link) -> None:
        self._link = link

    async def load(self, place: PlacementKeys, known: StoredMemory) -> tuple[StoredMemory, str]:
        """Returns the memory in force, and the revision of the settings that it goes with.

        If Redis lacks one of the memory's pages, so does the result.
        """
        pages = dict(known.pages)
        while True:
            at_hand = orjson.dumps(dict.fromkeys(pages, True))
            weight = PAGE_BYTES // _BYTES_PER_WEIGHT if len(pages) > 1 else 0
            version, revision, listed, *page = await call(
                self._link, lua.READ_MEMORY, place, at_hand, weight=weight
            )
            is_missing = None in page
            if page and not is_missing:
                pages[page[0].decode()] = page[1]
            names = tuple(listed.decode().split())
            pages = {name: pages[name] for name in pages.keys() & names}
            if is_missing or pages.keys() == set(names):
                return StoredMemory(int(version), names, pages), revision.decode()

    async def read_journal(
        self, place: PlacementKeys, memory: StoredMemory, lease: tuple[str, int] | tuple[()] = ()
    ) -> Unread:
        """`lease` is a reader's name and milliseconds. Raises Leased while another holds one."""
        events, new_values = bytearray(), bytearray()
        for first in range(0, _MOST_JOURNAL_PAGES * PAGE_BYTES, PAGE_BYTES):
            span = (first, first + PAGE_BYTES - 1, *lease)
            parts = await call(self._link, lua.READ_JOURNAL, place, memory.version, *span)
            # A string that had ended may have grown since, and the gap must not be skipped.
            for whole, part in zip((events, new_values), parts, strict=True):
                if len(whole) == first:
                    whole.extend(part)
            has_more = max(map(len, parts)) == PAGE_BYTES
            if not has_more:
                break
        whole_events = len(events) - len(events) % EVENT_BYTES
        whole_values = new_values.rfind(b"\n") + 1
        return Unread(bytes(events[:whole_events]), bytes(new_values[:whole_values]), has_more)

    async def save(
        self, place: PlacementKeys, old: StoredMemory, new: StoredMemory, read: Unread
    ) -> StoredMemory:
        """Puts `new` in force and drops what its review has read. Returns it with its version."""
        *earlier, last = [page for page in new.pages.items() if page[0] not in old.pages] or [
            ("", b"")
        ]
        for page in earlier:
            await self._save_page(place, old, *page)
        closing = " ".join(new.names), len(read.events), len(read.new_values)
        version = await self._save_page(place, old, *last, *closing)
        return new._replace(version=int(version[0]))

    async def _save_page(
        self, place: PlacementKeys, old: StoredMemory, name: str, page: bytes, *closing: str | int
    ) -> list[bytes]:
        arguments = (old.version, name, page, *closing)
        weight = len(page) // _BYTES_PER_WEIGHT
        return await call(self._link, lua.SAVE_MEMORY, place, *arguments, weight=weight)
