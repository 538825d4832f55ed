"""What comes out of the store."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from msgspec import Struct, json

from adpick.definitions import Ad, CampaignDelivery, PlacementSettings

DIGEST_MODULUS = 1 << 32
EPOCH_BYTES = 6


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(",")) if text else ()


def _readers(record: type) -> dict[str, Callable[[str], Any]]:
    """For each field of the class, what turns its stored text into its value."""

    def reader(hint: Any) -> Callable[[str], Any]:
        if hint == tuple[str, ...]:
            return _names
        if get_origin(hint) in (tuple, Mapping):
            return lru_cache(json.Decoder(hint).decode)
        kinds = (hint, *get_args(hint))
        if bool in kinds:
            return "True".__eq__
        # Ads share most of their values, and placements their creatives. One copy of each is
        # smaller, and quicker to look up.
        number = next((kind for kind in (float, int) if kind in kinds), None)
        return lru_cache(number) if number else sys.intern

    return {name: reader(hint) for name, hint in get_type_hints(record).items()}


# Only the settings that were given are stored.
_SETTINGS = _readers(PlacementSettings)
# An ad's record is its version and then these. Format 1 had the first five, with the id last.
AD_FIELDS = (*Ad.__struct_fields__[2:6], "id", *Ad.__struct_fields__[6:])
_AD_READERS = [(name, _readers(Ad)[name]) for name in AD_FIELDS]


def as_text(values: Mapping[str, object]) -> dict[str, str]:
    """Settings or an ad's fields as stored. As text, a number keeps every digit through Lua."""

    def text(value: object) -> str:
        if isinstance(value, dict | list):
            return json.encode(value).decode() if value else ""
        if isinstance(value, tuple):
            if value and isinstance(value[0], Struct):
                return text(list(value))
            return ",".join(map(str, value))
        return "" if value is None else str(value)

    return {name: text(value) for name, value in values.items()}


def with_defaults(given: Mapping[str, Any]) -> PlacementSettings:
    unanswered: Any = "ignore" if given.get("noise_sd") else "miss"
    stated = {name: value for name, value in given.items() if value is not None}
    return PlacementSettings(**{"unanswered": unanswered} | stated)


class Head(NamedTuple):
    """What a placement holds besides its ads."""

    # New with each creation and reset, like the secret that seals its decision ids.
    epoch: str
    secret: bytes
    started_ms: int
    # The epoch in which it was created, which tells it from a deleted one of the same name.
    first_epoch: str
    # Changes with the epoch and the settings.
    revision: str
    given: dict[str, Any]
    settings: PlacementSettings

    @classmethod
    def parse(cls, flat: list[bytes]) -> "Head":
        text = [part.decode() for part in flat]
        stored = dict(zip(text[::2], text[1::2], strict=True))
        given = {name: read(stored[name]) for name, read in _SETTINGS.items() if name in stored}
        return cls(
            stored["epoch"],
            bytes.fromhex(stored["secret"]),
            int(stored["started_ms"]),
            stored["first_epoch"],
            stored["revision"],
            given,
            with_defaults(given),
        )


class Definition(NamedTuple):
    number: int
    version: int
    # None if the ad has been deleted.
    ad: Ad | None

    @classmethod
    def parse(cls, line: str) -> "Definition":
        number, version, *texts = line.split("\t")
        if not texts:
            return cls(int(number), 0, None)
        stored = zip(_AD_READERS, texts, strict=False)
        fields = {name: read(text) for (name, read), text in stored if text}
        return cls(int(number), int(version), Ad(int(number), **fields))


class Totals(NamedTuple):
    selections: int
    successes: int
    failures: int


class Summary(NamedTuple):
    name: str
    head: Head
    ads: int
    totals: Totals
    # The sum of the rewards where they are real-valued, and 0 where they are clicks.
    amount: float


class Total(Struct, array_like=True):
    """Of all a placement's ads."""

    # The sum of the versions of their counts.
    digest: int = 0
    selections: int = 0
    successes: int = 0
    failures: int = 0
    amount: float = 0.0


class Caps(Struct, array_like=True):
    cap: int
    daily_cap: int
    used: int
    day: int
    used_on_day: int


class Account(Struct, array_like=True):
    """A campaign's record. See scripts/_campaigns.lua."""

    goal: int
    cpc: float
    cpm: float
    # For all time, and then for each of its latest days: the day, selections, spend and remainder.
    periods: list[tuple[int, int, float, float]]
    recent: tuple[float, ...]
    lines: tuple[float, ...]

    def delivery(self) -> CampaignDelivery:
        total, *days = ((day, (count, spend + rest)) for day, count, spend, rest in self.periods)
        # A record may lack the last of the recent sums, which are then 0.
        return CampaignDelivery(*total[1], dict(days), (*self.recent, 0, 0, 0)[:9], self.lines)


class Changes(Struct, array_like=True):
    """One page of what has changed in a placement since a cursor, as scripts/sync.lua lists it."""

    now_ms: int
    cursor: int
    # The placement's latest version, which the cursor of a complete page has reached.
    version: int
    complete: bool
    # Whether nothing had changed but what this call itself stored.
    was_current: bool
    # Whether the selections sent along were turned down.
    refused: bool
    # Changes with every edit, but not when an ad joins or is deleted.
    edition: int
    memory_version: int
    # The sum of the versions of the ads' definitions.
    ads_digest: int
    total: Total
    counted: list[int]
    # For each number in `counted`: its version, and then what `Evidence.set_counts` takes.
    counts: list[list[Any]]
    # By ad number, for those of the changed ads that have caps.
    caps: list[tuple[int, Caps]]
    # By campaign number, for those that changed.
    accounts: list[tuple[int, Account]]
    # By ad number, for those that changed: its conversions, their value, and its remainder.
    converted: list[tuple[int, tuple[int, float, float]]]
    # Requests by the hour, if the placement has campaigns and the worker needs them.
    traffic: dict[int, int] | None
    # These come beside the JSON.
    head: Head | None = None
    definitions: Sequence[Definition] = ()
