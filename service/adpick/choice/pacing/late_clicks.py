"""What a campaign's selections will cost once their clicks have come.

scripts/_campaigns.lua keeps the sums of `Recent`, and ages them as `aged` does.
"""

from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats

DAY_MS = 86_400_000
# Until clicks say otherwise, one selection in ten is clicked, an hour later. Both are on the high
# side, so that a new campaign starts slowly rather than overspends.
_FIRST_SELECTIONS = 10
_FIRST_DELAY_MS = 3_600_000


class Recent(NamedTuple):
    """By campaign: sums in which an event counts for e times less with each day of its age."""

    as_of_ms: Floats
    selections: Floats
    # The selections whose click would not have come yet. They also fade with the usual delay.
    awaited: Floats
    clicks: Floats
    spend: Floats
    delays_ms: Floats

    def aged(self, now_ms: float) -> "Recent":
        passed = np.maximum(now_ms - self.as_of_ms, 0)
        delay = np.full_like(passed, _FIRST_DELAY_MS)
        np.divide(self.delays_ms, self.clicks, out=delay, where=self.clicks > 0)
        selections, awaited, *others = np.array(self[1:]) * np.exp(-passed / DAY_MS)
        awaited *= np.exp(-passed / np.maximum(delay, 1))
        return Recent(self.as_of_ms + passed, selections, awaited, *others)

    def cost(self, cpc: Floats) -> Floats:
        """What a selection is expected to cost. `cpc` may have risen since the clicks so far."""
        spend = np.maximum(self.spend, self.clicks * cpc)
        return (spend + cpc) / (self.selections - self.awaited + _FIRST_SELECTIONS)
