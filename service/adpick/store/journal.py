"""How the journal's events are stored."""

import struct

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.journal import EVENT
from adpick.limits import ATTRIBUTES

_ZONE_SHIFT = 48
# A conversion has this bit set beside its time. Its value is a float32 in the bytes that it has no
# other use for: the first of its number, and its three counts.
_CONVERSION_BIT = 1 << 47
_VALUE_BYTES = np.array([0, -3, -2, -1])
_STORED = np.dtype(
    [
        ("number", ">u8"),
        # The zone is in the bits above the time's.
        ("time_ms", ">u8"),
        ("slot", "u1"),
        ("codes", ">u2", (ATTRIBUTES,)),
        # These follow a description.
        ("selections", "i1"),
        ("successes", "i1"),
        ("failures", "i1"),
    ]
)
EVENT_BYTES = _STORED.itemsize
# By the number of codes. Zeros stand for the rest.
_DESCRIPTIONS = [
    struct.Struct(f">QQB{codes}H{2 * (ATTRIBUTES - codes)}x") for codes in range(ATTRIBUTES + 1)
]
# What follows the description of a selection.
SELECTED = bytes((1, 0, 0))


def describe(
    number: int, time_ms: int, slot: int, codes: tuple[int, ...] = (), zone: int = 0
) -> bytes:
    return _DESCRIPTIONS[len(codes)].pack(number, zone << _ZONE_SHIFT | time_ms, slot, *codes)


def taken_back(selections: bytearray) -> bytes:
    """The events that cancel these."""
    events = np.frombuffer(selections, _STORED).copy()
    events["selections"] = -1
    return events.tobytes()


def describe_conversion(
    value: float, number: int, time_ms: int, slot: int, codes: tuple[int, ...], zone: int
) -> tuple[bytes, bytes]:
    """A description, and the three bytes that follow it."""
    packed = struct.pack(">f", value)
    description = describe(number, time_ms | _CONVERSION_BIT, slot, codes, zone)
    return packed[:1] + description[1:], packed[1:]


def parse_events(data: bytes) -> NDArray[np.void]:
    raw = np.frombuffer(data, np.uint8).reshape(-1, EVENT_BYTES).copy()
    stored = raw.reshape(-1).view(_STORED)
    events = np.zeros(len(stored), EVENT)
    converted = np.flatnonzero(stored["time_ms"] & _CONVERSION_BIT)
    value_bytes = np.ix_(converted, _VALUE_BYTES)
    values = raw[value_bytes].reshape(-1).view(">f4")
    raw[value_bytes] = 0
    for name in _STORED.names or ():
        events[name] = stored[name]
    events["zone"] = stored["time_ms"] >> _ZONE_SHIFT
    events["time_ms"] %= _CONVERSION_BIT
    events["conversions"][converted], events["value"][converted] = ~np.signbit(values), values
    return events
