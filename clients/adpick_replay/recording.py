"""What a replay plays: the rows of a click file or of an impression log."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from adpick_replay.context import ContextColumns


@dataclass(frozen=True)
class Recording:
    # In order of first appearance.
    ads: list[str]
    # A click file's rounds by ads, or for each of a log's rows whether it was clicked.
    clicks: NDArray[np.uint8]
    notes: list[str]
    context: ContextColumns = field(default_factory=ContextColumns)
    # For each of a log's rows, the shown ad's index in `ads`. None for a click file.
    shown: NDArray[np.uint16] | None = None

    def __len__(self) -> int:
        return len(self.clicks)

    def reward(self, row: int, ad: int) -> int | None:
        """None where a log showed another ad, and so cannot tell."""
        if self.shown is None:
            return int(self.clicks[row, ad])
        return int(self.clicks[row]) if self.shown[row] == ad else None
