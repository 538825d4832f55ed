"""Runs a script on a placement, and turns its refusal into an error."""

from collections.abc import Awaitable, Sequence
from typing import Any

from adpick import limits
from adpick.errors import Conflict, NotFound, UnknownPlacement, UnusableStore
from adpick.store import lua
from adpick.store.keys import PlacementKeys
from adpick.store.transport.link import Link

# Scripts work in pages of about this many records, so none holds up Redis for long.
PAGE = 1_000
FULL = f"a placement holds at most {limits.ADS_PER_PLACEMENT:,} ads"


class Outdated(Exception):
    """The call relied on something that has changed since. It did nothing."""


class Leased(Exception):
    """Another worker is reviewing the placement."""


_REFUSALS: dict[bytes, tuple[type[Exception], str]] = {
    b"leased": (Leased, ""),
    b"outdated": (Outdated, ""),
    b"no_ad": (NotFound, "the placement has no such ad"),
    b"full": (Conflict, FULL),
    b"model_has_counts": (
        Conflict,
        "reward_model cannot change once there are counts; reset the placement first",
    ),
    b"no_streams": (
        Conflict,
        "log_megabytes needs a Redis user who may run XADD, XRANGE and XTRIM; "
        "add +@stream to the user's ACL",
    ),
    b"newer_format": (
        UnusableStore,
        "Redis holds a newer format than this adpick's; upgrade adpick",
    ),
}


async def call(
    link: Link,
    script: lua.Script,
    place: PlacementKeys,
    *arguments: Any,
    more_keys: Sequence[bytes] = (),
    weight: int = 0,
    replicated: bool = False,
) -> list[Any]:
    """A script answers with a list, or with one word that says why it changed nothing."""
    keys = (*script.own_keys(place.all), *more_keys)
    while True:
        reply = await link.run(script, keys, *arguments, weight=weight, replicated=replicated)
        if isinstance(reply, list):
            return reply
        await on_refusal(link, place, reply)


async def on_refusal(link: Link, place: PlacementKeys, word: bytes) -> None:
    """Raises the word's error, unless it can remove the cause."""
    if word == b"no_placement":
        raise UnknownPlacement(place.name)
    if word != b"older_format":
        kind, message = _REFUSALS[word]
        raise kind(message)
    # Start-up was interrupted or is still migrating, or an old backup has been restored.
    await migrate(link, place)


def migrate(link: Link, place: PlacementKeys) -> Awaitable[object]:
    return link.run(lua.MIGRATE, lua.MIGRATE.own_keys(place.all))
