"""A page of the decision log: the events after a cursor, and how many of them are gone."""

from itertools import islice

import orjson

from adpick import limits
from adpick.reporting.log_events import events_of
from adpick.store.keys import PlacementKeys
from adpick.store.log import Cursor, Log, Stretch

# Selections get their turn between these.
_EVENTS_AT_ONCE = 500


async def read_page(log: Log, place: PlacementKeys, after: Cursor | None, limit: int) -> bytes:
    """Returns the reply, as JSON."""
    stretch = await log.read(place, after, min(limit, _EVENTS_AT_ONCE))
    page = _Page(place.name, after or _oldest(stretch), limit)
    while page.take(stretch):
        stretch = await log.read(place, page.cursor, min(page.room, _EVENTS_AT_ONCE))
    return orjson.dumps(
        {
            "events": orjson.Fragment(b"[%s]" % page.text[:-1]),
            "next": str(page.cursor),
            "missed": page.missed,
            "remaining": max(stretch.end.number - page.cursor.events_before, 0),
            "enabled": stretch.is_on,
        }
    )


def _oldest(stretch: Stretch) -> Cursor:
    if not stretch.entries:
        return stretch.end
    return Cursor(stretch.end.first_epoch, *map(int, stretch.entries[0][0].split(b"-")))


class _Page:
    def __init__(self, placement: str, cursor: Cursor, limit: int) -> None:
        self.cursor, self.room, self.missed = cursor, limit, 0
        # Each event as JSON, and a comma.
        self.text = bytearray()
        self._placement = placement

    def take(self, stretch: Stretch) -> bool:
        """Takes the events that fit. Returns whether to read on."""
        first_epoch, text = stretch.end.first_epoch, self.text
        if self.cursor.first_epoch != first_epoch:
            self.cursor = Cursor(first_epoch)
        _, ms, number, skip = self.cursor
        for its_id, (shared, body, _, note) in stretch.entries:
            its_ms, its_number = map(int, its_id.split(b"-"))
            if (its_ms, its_number) != (ms, number):
                # Numbers go back where Redis has lost writes.
                self.missed += max(its_number - number - skip, 0)
                ms, number, skip = its_ms, its_number, 0
            for event in islice(events_of(self._placement, shared, body, note), skip, None):
                if not self.room or len(text) >= limits.LOG_PAGE_BYTES:
                    self.cursor = Cursor(first_epoch, ms, number, skip)
                    return False
                text += orjson.dumps(event)
                text += b","
                self.room, skip = self.room - 1, skip + 1
            number, skip = number + skip, 0
        self.cursor = Cursor(first_epoch, ms, number, skip)
        if stretch.is_last:
            self.missed += max(stretch.end.number - self.cursor.events_before, 0)
            self.cursor = stretch.end
        return self.room > 0 and not stretch.is_last
