"""The names of the Redis keys."""

from functools import lru_cache

from adpick.clock import date_of

FORMAT = b"adpick:format"
PLACEMENTS = b"adpick:placements"
STREAMS = b"adpick:streams"

# A script gets the guard and those that it names. `journal:older` is `journal_older_key` there.
PARTS = (
    *("head", "ads", "counts", "changes", "numbers", "free", "joined", "blocks"),
    *("history", "caps", "days", "lift", "memory", "accounts", "campaign_ids", "traffic"),
    *("converted", "conversions", "conversions:queue", "log", "log:marks"),
    *("journal", "journal:older", "new_values", "new_values:older"),
)


class PlacementKeys:
    def __init__(self, name: str) -> None:
        self.name = name
        # The hash tag keeps a placement on one shard. A name cannot hold a brace, and ad ids,
        # which can, never appear in a key.
        self.guard = f"adpick:{{{name}}}".encode()
        self.all = (self.guard, *(self.part(part.encode()) for part in PARTS))

    def part(self, name: bytes) -> bytes:
        return b"%s:%s" % (self.guard, name)

    def block(self, name: int) -> bytes:
        return b"%s:block:%016x" % (self.guard, name)

    def day(self, day: int) -> bytes:
        return b"%s:day:%s" % (self.guard, _date_of(day))

    def reports(self, day: int) -> tuple[bytes, bytes]:
        """A day's rows by ad, and its rows by ad, zone and campaign."""
        by_ad = self.day(day)
        return by_ad, by_ad + b":split"


@lru_cache(maxsize=64)
def _date_of(day: int) -> bytes:
    return date_of(day).isoformat().encode()
