"""A decision id carries its decision, encrypted, so Redis needs no key for each one.

It is URL-safe base64 of at most 150 bytes:

    1    the version (3) and the number of context codes, four bits each
    2    the index in its block. These three bytes are the nonce.
    3    the start of the placement's epoch
    16   the block
    ≤49  the placement's name, as a number in base 65
    ≤77  the decision under AES-GCM, with a key derived from the three fields above
    2    a checksum, which tells a mangled id from one whose key is gone. It starts from the
         length, or it would not notice a zero that is cut off the end or added to it.

Each block has a key of its own and uses an index once, so a nonce repeats under a key only if two
blocks get the same 128 random bits.

Format 2 has the version, epoch, a block of 8 bytes, the index and the name as text, and then the
decision under one key for the epoch. Format 1 starts with a 0, and is signed but not encrypted.
"""

import binascii
import re
import string
import struct
from functools import lru_cache
from hashlib import blake2b
from hmac import compare_digest
from typing import get_args

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from adpick import limits
from adpick.choice.decision import Decision, Reason
from adpick.errors import Invalid
from adpick.store.records import EPOCH_BYTES, Head
from adpick.store.writes import Ticket

BLOCK_NAME_BYTES = 16

_VERSION = 3
_START = struct.Struct(">BH")
_NONCE_AT, _EPOCH_AT, _BLOCK_AT = slice(0, 3), slice(3, 6), slice(6, 6 + BLOCK_NAME_BYTES)
# AES-GCM is made for nonces of 12 bytes.
_NONCE_PADDING = bytes(9)
_TAG_BYTES, _CHECKSUM_BYTES = 16, 2
# By version: reason, slot and ad number; day and time; window; holdout; price. From format 3 on:
# the zone, the campaign, and whether the price is for 1,000 selections. Then the codes.
_RECORDS = {
    version: [struct.Struct(f">QQIHd{more}{codes}H") for codes in range(limits.ATTRIBUTES + 1)]
    for version, more in ((2, ""), (_VERSION, "HI?"))
}
_NUMBER_BITS, _TIME_BITS, _SLOT_BITS = 56, 44, 5
_REASONS: tuple[Reason, ...] = get_args(Reason)
# By reason and slot, the bits above the ad's number.
_HOW = {
    reason: [(at << _SLOT_BITS | slot) << _NUMBER_BITS for slot in range(limits.SLOTS)]
    for at, reason in enumerate(_REASONS)
}

# The first byte, the epoch, and the block and index, which are the nonce.
_FORMAT_2 = struct.Struct(">B3sQH")
# The expiry, ad number, block, index and epoch. The name and a keyed BLAKE2b follow.
_FORMAT_1 = struct.Struct(f">QQQH{EPOCH_BYTES}s")

_PLACEMENT_NAME = re.compile(limits.PLACEMENT_NAME)
_NAME_DIGITS = string.ascii_letters + string.digits + "_.-"
_TO_URL = bytes.maketrans(b"+/", b"-_")
_FROM_URL = bytes.maketrans(b"-_", b"+/")


class Claim(Struct, frozen=True, gc=False):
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
        claim = _split(raw) if raw[0] else _split_format_1(raw)
        # Base64 has spare bits and skips stray characters; only the issued spelling counts.
        if _PLACEMENT_NAME.fullmatch(claim.placement) and _spell(raw) == text:
            return claim
    except (ValueError, LookupError):
        pass
    raise Invalid("decision_id is malformed, or has been cut short or altered")


def spell(signed: bytes) -> str:
    """The decision id whose claim has these clear and sealed parts, joined."""
    checksum = binascii.crc_hqx(signed, len(signed)).to_bytes(_CHECKSUM_BYTES) if signed[0] else b""
    return _spell(signed + checksum).decode()


def _split(raw: bytes) -> Claim:
    if binascii.crc_hqx(raw, len(raw) - _CHECKSUM_BYTES):
        raise ValueError
    version, codes = divmod(raw[0], 16)
    end = -(_RECORDS[version][codes].size + _TAG_BYTES + _CHECKSUM_BYTES)
    clear, sealed = raw[:end], raw[end:-_CHECKSUM_BYTES]
    if version == _VERSION:
        return Claim(_unpack_name(clear[_BLOCK_AT.stop :]), clear[_EPOCH_AT].hex(), clear, sealed)
    return Claim(clear[_FORMAT_2.size :].decode(), clear[1:4].hex(), clear, sealed)


def _split_format_1(raw: bytes) -> Claim:
    clear, epoch = raw[:-_TAG_BYTES], raw[_FORMAT_1.size - EPOCH_BYTES : _FORMAT_1.size]
    return Claim(clear[_FORMAT_1.size :].decode(), epoch.hex(), clear, raw[-_TAG_BYTES:])


class Sealer:
    """Issues and verifies the decision ids of a placement, under its current settings."""

    def __init__(self, placement: str, head: Head) -> None:
        self._name = _pack_name(placement)
        self._epoch = bytes.fromhex(head.epoch)[: _EPOCH_AT.stop - _EPOCH_AT.start]
        self._secret = head.secret
        self._window_seconds = head.settings.reward_window_seconds
        # The latest block, what its ids have in common, and its cipher.
        self._latest: tuple[int, bytes, AESGCM] | None = None

    def issue(self, decision: Decision, block: int, at: int) -> str:
        """No two ids may have the same block and index."""
        if self._latest is None or self._latest[0] != block:
            common = self._epoch + block.to_bytes(BLOCK_NAME_BYTES) + self._name
            self._latest = block, common, _cipher(self._secret, common)
        _, common, cipher = self._latest
        codes = decision.codes
        record = _RECORDS[_VERSION][len(codes)].pack(
            _HOW[decision.reason][decision.slot] | decision.number,
            decision.day << _TIME_BITS | decision.time_ms,
            self._window_seconds,
            decision.holdout,
            decision.cpm or decision.price,
            decision.zone,
            decision.campaign,
            decision.cpm > 0,
            *codes,
        )
        start = _START.pack(_VERSION << 4 | len(codes), at)
        raw = start + common + cipher.encrypt(start + _NONCE_PADDING, record, None)
        return _spell(raw + binascii.crc_hqx(raw, len(raw)).to_bytes(_CHECKSUM_BYTES)).decode()

    def verify(self, claim: Claim) -> Ticket | None:
        clear, sealed = claim.clear, claim.sealed
        if not clear[0]:
            return self._verify_format_1(claim)
        version, count = divmod(clear[0], 16)
        try:
            if version == _VERSION:
                block, at = int.from_bytes(clear[_BLOCK_AT]), clear[1] << 8 | clear[2]
                cipher = _cipher(self._secret, clear[_NONCE_AT.stop :])
                record = cipher.decrypt(clear[_NONCE_AT] + _NONCE_PADDING, sealed, None)
            else:
                _, _, block, at = _FORMAT_2.unpack_from(clear)
                cipher = _cipher(self._secret, b"decision id")
                record = cipher.decrypt(clear[4 : _FORMAT_2.size], sealed, clear)
        except InvalidTag:
            return None
        fields = _RECORDS[version][count].unpack(record)
        what, when, window_seconds, holdout, price = fields[:5]
        zone, campaign, is_cpm = fields[5:8] if version == _VERSION else (0, 0, False)
        price, cpm = (0.0, price) if is_cpm else (price, 0.0)
        how, number = divmod(what, 1 << _NUMBER_BITS)
        reason, slot = divmod(how, 1 << _SLOT_BITS)
        day, time_ms = divmod(when, 1 << _TIME_BITS)
        decision = Decision(
            number,
            time_ms,
            day,
            slot,
            fields[len(fields) - count :],
            _REASONS[reason],
            holdout,
            price,
            zone,
            campaign,
            cpm,
        )
        return Ticket(decision, time_ms + 1000 * window_seconds, block, at)

    def _verify_format_1(self, claim: Claim) -> Ticket | None:
        mac = blake2b(claim.clear, key=self._secret, digest_size=_TAG_BYTES).digest()
        if not compare_digest(mac, claim.sealed):
            return None
        expires_ms, number, block, at, _ = _FORMAT_1.unpack_from(claim.clear)
        time_ms = expires_ms - 1000 * self._window_seconds
        return Ticket(Decision(number, time_ms, 0, 0, (), "draw", 0, 0.0), expires_ms, block, at)


# Most clicks come soon after their selection, and so from few blocks.
@lru_cache(maxsize=4_096)
def _cipher(secret: bytes, purpose: bytes) -> AESGCM:
    return AESGCM(blake2b(purpose, key=secret, digest_size=32).digest())


def _pack_name(name: str) -> bytes:
    """The digits run from 1, so that no two names are the same number."""
    number = 0
    for letter in reversed(name):
        number = number * len(_NAME_DIGITS) + _NAME_DIGITS.index(letter) + 1
    return number.to_bytes((number.bit_length() + 7) // 8)


@lru_cache(maxsize=limits.MIRRORED_PLACEMENTS)
def _unpack_name(packed: bytes) -> str:
    number, name = int.from_bytes(packed), ""
    while number:
        number, digit = divmod(number - 1, len(_NAME_DIGITS))
        name += _NAME_DIGITS[digit]
    return name


def _spell(raw: bytes) -> bytes:
    return binascii.b2a_base64(raw).translate(_TO_URL, b"=\n")
