"""How a memory is stored.

uint16   the format's version, 4, little-endian as all numbers are
uint16   0
uint32   the CRC-32 of the rest
the rest MessagePack: the nested lists that `encode` writes. An array is [shape, bytes].

A part is the list of its dataclass's fields, so their order and types are the format too.
Format 3 lacks the lists for labels and for the zones' slots. After those, one follows for
conversions and one for their fit, where the memory has them.
"""

import struct
import zlib
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from adpick.bandit.adaptive import older_formats
from adpick.bandit.adaptive.arrays import Halved, Keys, PeriodIndexes
from adpick.bandit.adaptive.cells import Cells, Codes
from adpick.bandit.adaptive.conversions import ConversionFit, Conversions
from adpick.bandit.adaptive.estimates import Estimates
from adpick.bandit.adaptive.labels import Labels
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import Periods
from adpick.bandit.adaptive.terms import Singles, Term
from adpick.bandit.adaptive.vocabulary import Attribute, Vocabulary
from adpick.bandit.counts import Bools, Floats
from adpick.bandit.evidence import LabelCodes

_VERSION = 4
_HEADER = struct.Struct("<HxxI")
# For each kind of array, its stored type and its type in use.
_ARRAYS: dict[Any, tuple[str, type]] = {
    Floats: ("<f8", np.float64),
    Halved: ("<f4", np.float64),
    Singles: ("<f4", np.float32),
    Keys: ("<u4", np.intp),
    PeriodIndexes: ("u1", np.intp),
    Codes: ("<u2", np.uint16),
    LabelCodes: ("<u8", np.uint64),
    Bools: ("u1", np.bool),
}


def encode(memory: Memory) -> bytes:
    parts = [
        _write(memory.periods),
        _write(memory.cells),
        [_write(attribute) for attribute in memory.vocabulary.attributes],
        memory.vocabulary.last_code,
        [_write(term) for term in memory.terms],
        _write(memory.estimates),
        [memory.reviews, memory.reviewed, memory.interval, memory.unanswered_are_misses],
        _write(memory.labels),
        _write(memory.zone_slots),
    ]
    if conversions := memory.conversions:
        parts.append([_write(conversions.cells), _write(conversions, "cells")])
    if fit := memory.conversion_fit:
        terms = [_write(term) for term in (fit.zone_slots, *fit.terms)]
        rest = _write(fit, "terms", "zone_slots", "estimates")
        parts.append([terms, _write(fit.estimates), rest])
    body = msgspec.msgpack.encode(parts, enc_hook=np.generic.item)
    return _HEADER.pack(_VERSION, zlib.crc32(body)) + body


def decode(data: bytes) -> Memory:
    """Raises ValueError if `data` is in none of the formats."""
    try:
        version, checksum = _HEADER.unpack_from(data)
        if version in older_formats.READERS:
            return older_formats.READERS[version](data)
        body = memoryview(data)[_HEADER.size :]
        if version not in (3, _VERSION) or zlib.crc32(body) != checksum:
            raise ValueError(f"it is damaged, or its format ({version}) is unknown")
        return _read_parts(*msgspec.msgpack.decode(body))
    except (ValueError, LookupError, TypeError, struct.error) as error:
        raise ValueError(f"not a memory of the adaptive model: {error}") from error


def _read_parts(*parts: Any) -> Memory:
    periods, cells, attributes, last_code, terms, estimates, progress, *later = parts
    reviews, reviewed, interval, unanswered_are_misses = progress
    memory = Memory(
        _read(Periods, periods),
        _read(Cells, cells),
        Vocabulary([_read(Attribute, each) for each in attributes], last_code),
        terms=[_read(Term, each) for each in terms],
        estimates=_read(Estimates, estimates),
        reviews=reviews,
        reviewed=tuple(reviewed),
        interval=interval,
        unanswered_are_misses=unanswered_are_misses,
    )
    if later:
        labels, zone_slots, *later = later
        memory.labels = _read(Labels, labels)
        memory.zone_slots = _read(Term, zone_slots)
    if later:
        (cells, rest), *later = later
        memory.conversions = _read(Conversions, rest, cells=_read(Cells, cells))
    if later:
        (zone_slots, *terms), estimates, rest = later[0]
        memory.conversion_fit = _read(
            ConversionFit,
            rest,
            terms=[_read(Term, each) for each in terms],
            zone_slots=_read(Term, zone_slots),
            estimates=_read(Estimates, estimates),
        )
    return memory


def _write(part: Any, *stored_apart: str) -> list[Any]:
    def write(value: Any, kind: Any) -> Any:
        if kind not in _ARRAYS:
            return value
        return value.shape, value.astype(_ARRAYS[kind][0], copy=False).ravel().data

    own = [each for each in fields(part) if each.name not in stored_apart]
    return [write(getattr(part, each.name), each.type) for each in own]


def _read(part: Any, values: list[Any], **stored_apart: Any) -> Any:
    def read(value: Any, kind: Any) -> Any:
        if kind not in _ARRAYS:
            return msgspec.convert(value, kind)
        (shape, data), (stored, used) = value, _ARRAYS[kind]
        return np.frombuffer(data, stored).reshape(shape).astype(used)

    own = [each for each in fields(part) if each.name not in stored_apart]
    pairs = zip(own, values, strict=True)
    return part(**{each.name: read(value, each.type) for each, value in pairs}, **stored_apart)
