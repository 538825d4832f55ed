"""What happened since a model's last review, decision by decision."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpick.limits import ATTRIBUTES

# The slot of a reward by ad. Its context is unknown too, and its time is when it arrived.
NO_SLOT = 255

EVENT = np.dtype(
    [
        # The ad's number. The ad may have been deleted since.
        ("number", ">u8"),
        # When the ad was selected, also for a reward that comes hours later.
        ("time_ms", ">u8"),
        # From 0.
        ("slot", "u1"),
        # Its place in `known_zones` from 1, or 0 for none.
        ("zone", ">u2"),
        # From `Model.encode` at the time of the selection, padded with 0.
        ("codes", ">u2", (ATTRIBUTES,)),
        # What the event added to the ad's counts: -1, 0 or 1 each.
        ("selections", "i1"),
        ("successes", "i1"),
        ("failures", "i1"),
        # A conversion adds to none of those. A refund is no conversion, and has a negative value.
        ("conversions", "i1"),
        ("value", "f4"),
    ]
)


class Journal(NamedTuple):
    # In the order in which they were counted.
    events: NDArray[np.void]
    # An attribute and a value for each time that a request named a value with no code of its own.
    new_values: list[tuple[str, str]]
    now_ms: int
    # Whether more events are waiting, which the counts include already.
    has_more: bool = False
