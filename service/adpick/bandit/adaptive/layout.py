"""How a memory is stored. The order and the types here are the format; no Python name is.

uint16   the format's version, 4, little-endian as all numbers are
uint16   0
uint32   the CRC-32 of the rest
the rest MessagePack: the nested lists that `encode` writes. An array is [shape, bytes].

Format 3 lacks the lists for labels and for the zones' slots. After those, one follows for
conversions and one for their fit, where the memory has them.
"""

import struct
import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from adpick.bandit.adaptive import older_formats
from adpick.bandit.adaptive.cells import Cells
from adpick.bandit.adaptive.conversions import ConversionFit, Conversions
from adpick.bandit.adaptive.estimates import Estimates
from adpick.bandit.adaptive.labels import Labels
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import Periods
from adpick.bandit.adaptive.pool import Pool
from adpick.bandit.adaptive.terms import Term
from adpick.bandit.adaptive.vocabulary import Attribute, Vocabulary

_VERSION = 4
_HEADER = struct.Struct("<HxxI")
_AS_IS = None

# For each part, its fields in their stored order: the stored type of an array, and its type in use.
_Layout = dict[str, tuple[str, type] | None]
_DOUBLES, _SINGLES, _KEYS = ("<f8", np.float64), ("<f4", np.float32), ("<u4", np.intp)
_HALVED = ("<f4", np.float64)
_TERM: _Layout = {
    "names": _AS_IS,
    "keys": _KEYS,
    "shared": _DOUBLES,
    "affinities": _SINGLES,
    "information": _SINGLES,
    "shared_variance": _AS_IS,
    "variance": _AS_IS,
    "importance": _AS_IS,
}
_ATTRIBUTE: _Layout = {"name": _AS_IS, "values": _AS_IS, "codes": _KEYS, "traffic": _DOUBLES}
_LABELS: _Layout = {"codes": ("<u8", np.uint64), "digest": _AS_IS, "variances": _AS_IS}
_PERIODS: _Layout = {
    "numbers": _DOUBLES,
    "counted": _DOUBLES,
    "table": _DOUBLES,
    "untraced": _HALVED,
    "changes": ("u1", np.bool),
    "starts": _DOUBLES,
    "latest": _AS_IS,
    "delays": _DOUBLES,
}
_CELLS: _Layout = {
    "rows": _KEYS,
    "features": ("<u2", np.uint16),
    "periods": ("u1", np.intp),
    "counts": _HALVED,
    "threshold": _AS_IS,
}
_ESTIMATES: _Layout = {
    "pool": _AS_IS,
    "horizon": _AS_IS,
    "believed": _DOUBLES,
    "optimistic": _DOUBLES,
    "variances": _HALVED,
    "pooled_misses": _HALVED,
    "bonuses": _HALVED,
    "miss_weights": _HALVED,
}
_CONVERSIONS: _Layout = {"counted": _DOUBLES, "delays": _DOUBLES}
_FIT: _Layout = {
    "objective": _AS_IS,
    "reviewed": _AS_IS,
    "slopes": _AS_IS,
    "label_variances": _AS_IS,
}


def encode(memory: Memory) -> bytes:
    parts = [
        _write(memory.periods, _PERIODS),
        _write(memory.cells, _CELLS),
        [_write(attribute, _ATTRIBUTE) for attribute in memory.vocabulary.attributes],
        memory.vocabulary.last_code,
        [_write(term, _TERM) for term in memory.terms],
        _write(memory.estimates, _ESTIMATES),
        [memory.reviews, memory.reviewed, memory.interval, memory.unanswered_are_misses],
        _write(memory.labels, _LABELS),
        _write(memory.zone_slots, _TERM),
    ]
    if conversions := memory.conversions:
        parts.append([_write(conversions.cells, _CELLS), _write(conversions, _CONVERSIONS)])
    if fit := memory.conversion_fit:
        terms = [_write(term, _TERM) for term in (fit.zone_slots, *fit.terms)]
        parts.append([terms, _write(fit.estimates, _ESTIMATES), _write(fit, _FIT)])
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
        Periods(**_read(periods, _PERIODS)),
        Cells(**_read(cells, _CELLS)),
        Vocabulary([Attribute(**_read(each, _ATTRIBUTE)) for each in attributes], last_code),
        terms=list(map(_read_term, terms)),
        estimates=_read_estimates(estimates),
        reviews=reviews,
        reviewed=tuple(reviewed),
        interval=interval,
        unanswered_are_misses=unanswered_are_misses,
    )
    if later:
        labels, zone_slots, *later = later
        memory.labels = Labels(**_read(labels, _LABELS))
        memory.zone_slots = _read_term(zone_slots)
    if later:
        (cells, rest), *later = later
        memory.conversions = Conversions(Cells(**_read(cells, _CELLS)), **_read(rest, _CONVERSIONS))
    if later:
        (zone_slots, *terms), estimates, rest = later[0]
        memory.conversion_fit = ConversionFit(
            terms=list(map(_read_term, terms)),
            zone_slots=_read_term(zone_slots),
            estimates=_read_estimates(estimates),
            **_read(rest, _FIT),
        )
    return memory


def _read_term(values: list[Any]) -> Term:
    term = Term(**_read(values, _TERM))
    term.names = tuple(term.names)
    return term


def _read_estimates(values: list[Any]) -> Estimates:
    estimates = Estimates(**_read(values, _ESTIMATES))
    estimates.pool = Pool(*estimates.pool)
    return estimates


def _write(part: object, layout: _Layout) -> list[Any]:
    def write(array: NDArray[Any], stored: str) -> tuple[tuple[int, ...], memoryview]:
        return array.shape, array.astype(stored, copy=False).ravel().data

    fields = ((getattr(part, name), types) for name, types in layout.items())
    return [write(value, types[0]) if types else value for value, types in fields]


def _read(values: list[Any], layout: _Layout) -> dict[str, Any]:
    def read(array: tuple[list[int], bytes], types: tuple[str, type]) -> NDArray[Any]:
        (shape, data), (stored, used) = array, types
        return np.frombuffer(data, stored).reshape(shape).astype(used)

    fields = zip(layout.items(), values, strict=True)
    return {name: read(value, types) if types else value for (name, types), value in fields}
