"""Reads and trims the decision log. The scripts that count write it."""

from typing import NamedTuple, Self

from adpick.store import lua
from adpick.store.calls import PAGE, call
from adpick.store.keys import PlacementKeys
from adpick.store.transport.link import Link

CURSOR = r"^[0-9a-f]{12}(-[0-9]{1,15}){3}$"


class Cursor(NamedTuple):
    """A place between two events: `skip` events into the entry whose id is `ms`-`number`.

    Ids follow the clock, so after Redis has lost writes, new entries still come after it.
    """

    # Tells the placement from a deleted one of the same name.
    first_epoch: str
    ms: int = 0
    number: int = 0
    skip: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        first_epoch, *numbers = text.split("-")
        return cls(first_epoch, *map(int, numbers))

    def __str__(self) -> str:
        return "-".join(map(str, self))

    @property
    def events_before(self) -> int:
        return self.number + self.skip


class Stretch(NamedTuple):
    # Each is its id, and then `shared`, the body, a field's name and the note.
    entries: list[tuple[bytes, tuple[bytes, bytes, bytes, bytes]]]
    # Where the log ends, and whether the entries reach there.
    end: Cursor
    is_last: bool
    is_on: bool


class Log:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def read(self, place: PlacementKeys, start: Cursor | None, events: int) -> Stretch:
        """Entries with about that many events. It waits for the replicas to have them too."""
        known, ms, number, _ = start or Cursor("")
        first_epoch, ms, number, megabytes, is_last, entries = await call(
            self._link,
            lua.READ_LOG,
            place,
            *(known, f"{ms}-{number}", events),
            weight=events // 4,
            replicated=True,
        )
        end = Cursor(first_epoch.decode(), ms, number)
        return Stretch(entries, end, bool(is_last), megabytes > 0)

    async def trim(self, place: PlacementKeys) -> float:
        """Drops what there is no room for. Returns the share of the room that nobody has read."""
        while True:
            has_more, unread = await call(self._link, lua.TRIM_LOG, place, weight=PAGE // 4)
            if not has_more:
                return int(unread) / 1000
