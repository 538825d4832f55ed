"""A decision id carries its decision, encrypted, so Redis needs no key for each one.

It is URL-safe base64 of at most 150 bytes:

    1    the version (2) and the number of context codes, four bits each
    3    the start of the placement's epoch
    10   the block and the index in it, which are also the nonce
    ≤64  the placement's name
    ≤70  the decision under AES-GCM, which also authenticates all of the above
    2    a checksum, which tells a mangled id from one whose key is gone. It starts from the
         length, or it would not notice a zero that is cut off the end or added to it. Ids whose
         checksum starts from 0 are read too.
"""

import binascii
import re
import struct
from hashlib import blake2b
from hmac import compare_digest
from typing import NamedTuple, get_args

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from adpick import limits
from adpick.choice.decision import Decision, Reason
from adpick.errors import Invalid
from adpick.store.records import EPOCH_BYTES, Head
from adpick.store.writes import Ticket

_VERSION = 2
_HEADER = struct.Struct(">B3sQH")
_NONCE = slice(4, _HEADER.size)
# Reason, slot and ad number; day and time; window; holdout; price; then the codes.
_RECORDS = [struct.Struct(f">QQIHd{codes}H") for codes in range(limits.ATTRIBUTES + 1)]
_NUMBER_BITS, _TIME_BITS, _SLOT_BITS = 56, 44, 5
_REASONS: tuple[Reason, ...] = get_args(Reason)
_TAG_BYTES, _CHECKSUM_BYTES = 16, 2
# Format 1 has the expiry, ad number, block and index in the clear; then the epoch, the
# placement's name and a keyed BLAKE2b. Its first byte is 0.
_FORMAT_1 = struct.Struct(f">QQQH{EPOCH_BYTES}s")

_PLACEMENT_NAME = re.compile(limits.PLACEMENT_NAME.encode())
_TO_URL = bytes.maketrans(b"+/", b"-_")
_FROM_URL = bytes.maketrans(b"-_", b"+/")


class Claim(NamedTuple):
    """A well-formed decision id, not yet verified."""

    placement: str
    # The start of its epoch.
    epoch: str
    clear: bytes
    sealed: bytes


def parse(decision_id: str) -> Claim:
    try:
        text = decision_id.encode("ascii")
        raw = binascii.a2b_base64(text.translate(_FROM_URL) + b"==")
        name, epoch, clear, sealed = _split(raw) if raw[0] else _split_format_1(raw)
        # Base64 has spare bits and skips stray characters; only the issued spelling counts.
        if _PLACEMENT_NAME.fullmatch(name) and _spell(raw) == text:
            return Claim(name.decode(), epoch.hex(), clear, sealed)
    except (ValueError, IndexError):
        pass
    raise Invalid("decision_id is malformed, or has been cut short or altered")


def _split(raw: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    version, codes = divmod(raw[0], 16)
    mangled = binascii.crc_hqx(raw, len(raw) - _CHECKSUM_BYTES) and binascii.crc_hqx(raw, 0)
    if version != _VERSION or mangled:
        raise ValueError
    end = -(_RECORDS[codes].size + _TAG_BYTES + _CHECKSUM_BYTES)
    return raw[_HEADER.size : end], raw[1:4], raw[:end], raw[end:-_CHECKSUM_BYTES]


def _split_format_1(raw: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    epoch = raw[_FORMAT_1.size - EPOCH_BYTES : _FORMAT_1.size]
    return raw[_FORMAT_1.size : -_TAG_BYTES], epoch, raw[:-_TAG_BYTES], raw[-_TAG_BYTES:]


class Sealer:
    """Issues and verifies the decision ids of a placement, under its current settings."""

    def __init__(self, placement: str, head: Head) -> None:
        self._name = placement.encode()
        self._epoch = bytes.fromhex(head.epoch)
        self._secret = head.secret
        self._window_seconds = head.settings.reward_window_seconds
        self._cipher = AESGCM(blake2b(b"decision id", key=head.secret, digest_size=32).digest())

    def issue(self, decision: Decision, block: int, at: int) -> str:
        """No two ids may have the same block and index."""
        codes, how = decision.codes, _REASONS.index(decision.reason) << _SLOT_BITS | decision.slot
        record = _RECORDS[len(codes)].pack(
            how << _NUMBER_BITS | decision.number,
            decision.day << _TIME_BITS | decision.time_ms,
            self._window_seconds,
            decision.holdout,
            decision.price,
            *codes,
        )
        clear = _HEADER.pack(_VERSION << 4 | len(codes), self._epoch, block, at) + self._name
        raw = clear + self._cipher.encrypt(clear[_NONCE], record, clear)
        return _spell(raw + binascii.crc_hqx(raw, len(raw)).to_bytes(_CHECKSUM_BYTES)).decode()

    def verify(self, claim: Claim) -> Ticket | None:
        _, _, clear, sealed = claim
        if not clear[0]:
            return self._verify_format_1(claim)
        try:
            record = self._cipher.decrypt(clear[_NONCE], sealed, clear)
        except InvalidTag:
            return None
        first, _, block, at = _HEADER.unpack_from(clear)
        what, when, window_seconds, holdout, price, *codes = _RECORDS[first % 16].unpack(record)
        how, number = divmod(what, 1 << _NUMBER_BITS)
        reason, slot = divmod(how, 1 << _SLOT_BITS)
        day, time_ms = divmod(when, 1 << _TIME_BITS)
        decision = Decision(
            number, time_ms, day, slot, tuple(codes), _REASONS[reason], holdout, price
        )
        return Ticket(decision, time_ms + 1000 * window_seconds, block, at)

    def _verify_format_1(self, claim: Claim) -> Ticket | None:
        mac = blake2b(claim.clear, key=self._secret, digest_size=_TAG_BYTES).digest()
        if not compare_digest(mac, claim.sealed):
            return None
        expires_ms, number, block, at, _ = _FORMAT_1.unpack_from(claim.clear)
        time_ms = expires_ms - 1000 * self._window_seconds
        return Ticket(Decision(number, time_ms, 0, 0, (), "draw", 0, 0.0), expires_ms, block, at)


def _spell(raw: bytes) -> bytes:
    return binascii.b2a_base64(raw).translate(_TO_URL, b"=\n")
