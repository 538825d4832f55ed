"""How the journal's events are stored."""

import struct

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.journal import EVENT
from adpick.limits import ATTRIBUTES

_TIME_BITS = 48
_STORED = np.dtype(
    [
        ("number", ">u8"),
        # The zone is in the bits above the time's.
        ("time_ms", ">u8"),
        ("slot", "u1"),
        ("codes", ">u2", (ATTRIBUTES,)),
        # Lua adds these to a description.
        ("selections", "i1"),
        ("successes", "i1"),
        ("failures", "i1"),
    ]
)
EVENT_BYTES = _STORED.itemsize
_DESCRIPTION = struct.Struct(f">QQB{ATTRIBUTES}H")
_NO_CODES = (0,) * ATTRIBUTES


def describe(
    number: int, time_ms: int, slot: int, codes: tuple[int, ...] = (), zone: int = 0
) -> bytes:
    when = zone << _TIME_BITS | time_ms
    return _DESCRIPTION.pack(number, when, slot, *codes, *_NO_CODES[len(codes) :])


def parse_events(data: bytes) -> NDArray[np.void]:
    stored = np.frombuffer(data, _STORED)
    events = np.zeros(len(stored), EVENT)
    for name in _STORED.names or ():
        events[name] = stored[name]
    events["zone"], events["time_ms"] = np.divmod(stored["time_ms"], 1 << _TIME_BITS)
    return events
