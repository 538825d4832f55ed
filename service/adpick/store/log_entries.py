"""How the decision log's entries are stored. Each can be read with nothing but itself.

An entry has three parts. The worker makes the first two, in MessagePack:

    shared  what all of a placement's entries have in common, until its settings change
    body    some selections, or one outcome; compressed with zlib if it is large
    note    what only the script knows, as text

A selection's decision id is not stored. The reader seals it again, with the secret in `shared`.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Raw, Struct, msgpack

from adpick import limits
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import Page, Reason
from adpick.choice.rotation import Rotation
from adpick.definitions import PlacementSettings
from adpick.store.records import Head
from adpick.store.sums import Sums
from adpick.store.writes import VOID, Conversion, LogBody, Reward, SelectionRun, Ticket

# A body ends with the page that takes it past this size, so no entry is slow to read or to drop.
_BODY_BYTES = 32 * 1024
_WORTH_COMPRESSING = 1_000
_ZLIB_START = 0x78


class _Stored(Struct, array_like=True, omit_defaults=True, gc=False):
    """A new field goes last, with a default."""


class Shared(_Stored):
    epoch: str
    secret: bytes
    reward_window_seconds: int
    attributes: tuple[str, ...]


class LoggedSlot(_Stored):
    number: int
    ad: str
    reason: Reason
    price: float | None = None
    campaign_number: int = 0
    campaign: str | None = None
    cpm: float | None = None
    probability: float | None = None


class LoggedPage(_Stored):
    slots: list[LoggedSlot]
    codes: tuple[int, ...]
    # For each of the attributes.
    values: list[str]
    holdout: int = 0
    zone_number: int = 0
    zone: str | None = None
    degraded: bool = False
    candidates: list[str] | None = None


class Selections(_Stored, tag=0):
    """Consecutive decisions of one block, from the index `first` on."""

    block: bytes
    first: int
    time_ms: int
    day: int
    pages: list[LoggedPage]


class LoggedOutcome(_Stored, tag=1):
    kind: Literal["reward", "withdrawal", "void", "conversion"]
    time_ms: int
    # The decision id's bytes, less its checksum. None for a reward by ad.
    decision: bytes | None = None
    zone: str | None = None
    conversion: str | None = None


class SelectionsNote(NamedTuple):
    # `held` or `cancelled`, as in writes.py, or else empty.
    mode: str = ""
    # The indexes of those whose outcome came first, and counted or withdrew them then.
    passed_over: frozenset[int] = frozenset()

    @classmethod
    def parse(cls, note: bytes) -> "SelectionsNote":
        mode, *indexes = note.decode().split("\t")
        return cls(mode, frozenset(map(int, indexes)))


class OutcomeNote(NamedTuple):
    ad: str
    day: int
    campaign: str | None
    # What it added to the report.
    added: Sums

    @classmethod
    def parse(cls, note: bytes) -> "OutcomeNote":
        ad, day, campaign, added = note.split(b"\t")
        return cls(ad.decode(), int(day), campaign.decode() or None, Sums.parse(added))


encode = msgpack.Encoder().encode
parse_shared = msgpack.Decoder(Shared).decode
_decode_body = msgpack.Decoder(Selections | LoggedOutcome).decode


def parse_body(data: bytes) -> Selections | LoggedOutcome:
    body: Selections | LoggedOutcome = _decode_body(
        zlib.decompress(data) if data[0] == _ZLIB_START else data
    )
    return body


def shared_of(head: Head) -> bytes:
    settings = head.settings
    return encode(Shared(head.epoch, head.secret, settings.reward_window_seconds, settings.context))


def outcome_body(settings: PlacementSettings, reward: Reward, now_ms: int) -> bytes:
    target, outcome = reward.target, reward.outcome
    body = LoggedOutcome("withdrawal" if outcome is None else "reward", now_ms)
    if isinstance(target, Ticket):
        body.decision, body.zone = reward.signed, settings.zone_name(target.decision.zone)
    if isinstance(outcome, Conversion):
        body.kind, body.conversion = "conversion", outcome.id
    elif outcome == VOID:
        body.kind = VOID
    return encode(body)


def selection_bodies(
    catalogue: Catalogue, run: SelectionRun, pages: Sequence[Page]
) -> Iterator[LogBody]:
    """For pages that have just been drawn from the catalogue, and are next to join the run."""
    block, first = run.block.to_bytes((run.block.bit_length() + 7) // 8), run.end
    decision, candidates = pages[0].decisions[0], _Candidates(catalogue)
    encoded: list[Any] = []
    events = size = 0
    for page in pages:
        part = encode(_logged(catalogue, page, candidates))
        encoded.append(Raw(part))
        events, size = events + len(page.ads), size + len(part)
        if size >= _BODY_BYTES or page is pages[-1]:
            data = encode(Selections(block, first, decision.time_ms, decision.day, encoded))
            yield LogBody(
                first, events, zlib.compress(data, 1) if size > _WORTH_COMPRESSING else data
            )
            first, encoded, events, size = first + events, [], 0, 0


class _Candidates(dict[bytes, list[str]]):
    """The ids in rotation, by their rows. The pages of a group often have the same."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def of(self, rotation: Rotation) -> list[str] | None:
        pools = rotation.pools()
        if sum(map(len, pools)) > limits.LOGGED_CANDIDATES:
            return None
        if (key := b"".join(pool.tobytes() for pool in pools)) not in self:
            self[key] = sorted(
                self._catalogue.ad(row).id for pool in pools for row in pool.tolist()
            )
        return self[key]


def _logged(catalogue: Catalogue, page: Page, candidates: _Candidates) -> LoggedPage:
    settings, slots = catalogue.settings, []
    for decision in page.decisions:
        slot = LoggedSlot(
            decision.number, page.ads[decision.slot], decision.reason, decision.price or None
        )
        if number := decision.campaign:
            slot.campaign_number, slot.campaign = number, catalogue.campaigns.by_number[number].id
            slot.cpm = decision.cpm or None
        slots.append(slot)
    context = page.context or {}
    values = [context.get(name, "") for name in settings.context]
    zone = decision.zone
    logged = LoggedPage(
        slots,
        decision.codes,
        values,
        decision.holdout,
        zone,
        settings.zone_name(zone),
        page.degraded,
    )
    if rotation := page.rotation:
        logged.candidates = candidates.of(rotation)
        chances = rotation.chances([catalogue.row_of[ad] for ad in page.ads])
        for slot, chance in zip(slots, chances, strict=True):
            slot.probability = chance
    return logged
