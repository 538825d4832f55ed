"""Reports of past days, written straight into Redis."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from redis import Redis

from adpick.store.keys import PlacementKeys
from adpick.times import day_of


def zone_at_noon() -> str:
    """A time zone in which no midnight will pass during a test."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


def today(zone: str = "UTC") -> int:
    return day_of(time.time_ns() // 1_000_000, zone)


def plant_day(
    redis: Redis, name: str, day: int, records: Mapping[Any, str], *, split: bool = False
) -> None:
    """`records` has each ad's record, as scripts/_counting.lua lays it out."""
    place = PlacementKeys(name)
    key = place.reports(day)[split]
    redis.hset(key, mapping=records)
    redis.zadd(place.part(b"days"), {key: day})


def stored_days(redis: Redis, name: str) -> list[int]:
    # In one transaction, since a day may be dropped between two reads.
    reads = redis.pipeline()
    reads.zrange(f"adpick:{{{name}}}:days", 0, -1, withscores=True)
    reads.keys(f"adpick:{{{name}}}:day:*")
    listed, keys = reads.execute()
    assert {key for key, _ in listed} == set(keys)
    return [int(day) for _, day in listed]
