"""What a campaign's selections will cost once their clicks have come.

A selection counts at its expected cost until the usual delay has passed and clicks have confirmed
it. Silence alone makes no misses, since the clicks may be held up, but see `trusting`.

scripts/_campaigns.lua keeps the sums of `Recent`, and ages them as `aged` does.
"""

from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats
from adpick.bandit.evidence import Evidence

DAY_MS = 86_400_000
_MEMORY_MS = 3 * DAY_MS
# Until its clicks say otherwise, a campaign has five times the placement's rate, up to a tenth, and
# they come an hour late. Both are on the high side, so that it starts slowly and safely.
_FIRST_FACTOR, _FIRST_RATE, _FIRST_DELAY_MS = 5, 0.1, 3_600_000
# With fewer clicks, the placement's own may still be on their way.
_CLICKS_FOR_A_RATE = 20
# A click confirms twice its share of the selections, so a rate may halve and still be believed.
SHARES_CONFIRMED = 2
# Chance alone can leave so many clicks' worth of selections unconfirmed.
_CLICKS_BY_CHANCE = 5
# That many clicks' worth at a rate of 0.1%, for a campaign whose own rate is not known yet.
_TRIAL_SELECTIONS = 5_000


class Recent(NamedTuple):
    """By campaign: sums that fade by e in `_MEMORY_MS`, except for unconfirmed selections."""

    as_of_ms: Floats
    selections: Floats
    # The selections whose click would not have come yet. They also fade with the usual delay.
    awaited: Floats
    clicks: Floats
    spend: Floats
    delays_ms: Floats
    unconfirmed: Floats

    def aged(self, now_ms: float) -> "Recent":
        passed = np.maximum(now_ms - self.as_of_ms, 0)
        delay = np.full_like(passed, _FIRST_DELAY_MS)
        np.divide(self.delays_ms, self.clicks, out=delay, where=self.clicks > 0)
        selections, awaited, *others, faded = np.array(self[1:]) * np.exp(-passed / _MEMORY_MS)
        selections += self.unconfirmed - faded
        awaited *= np.exp(-passed / np.maximum(delay, 1))
        return Recent._make(
            (self.as_of_ms + passed, selections, awaited, *others, self.unconfirmed)
        )

    def trusting(self, in_doubt: Floats, today: Floats) -> "Recent":
        """Confirms all but the selections `in_doubt`, unless `today` has had too long a silence.

        Otherwise a low rate on a small budget would get too few selections to earn its next click.
        """
        longest = 2 * _CLICKS_BY_CHANCE * (self.selections - self.unconfirmed) / (self.clicks + 1)
        longest = np.maximum(longest, _TRIAL_SELECTIONS * (self.clicks < _CLICKS_FOR_A_RATE))
        most = np.where(np.minimum(self.unconfirmed, today) < longest, in_doubt, np.inf)
        return self._replace(unconfirmed=np.minimum(self.unconfirmed, most))

    def costs(self, cpc: Floats, chargeable: Floats, placement: Evidence) -> tuple[Floats, Floats]:
        """What a selection is expected to cost, and the money to hold back for clicks to come.

        `chargeable` has a line for each budget: the selections whose clicks it may yet pay for.
        """
        first_rate = _FIRST_RATE
        if placement.selections >= placement.successes >= _CLICKS_FOR_A_RATE:
            first_rate = min(first_rate, _FIRST_FACTOR * placement.successes / placement.selections)
        settled = self.selections - np.maximum(self.awaited, self.unconfirmed) + 1 / first_rate
        # `cpc` may have risen since the clicks so far.
        cost = (np.maximum(self.spend, self.clicks * cpc) + cpc) / settled * (cpc > 0)

        by_chance = _CLICKS_BY_CHANCE * settled / (self.clicks + 1)
        overdue = np.minimum(self.unconfirmed, chargeable) - by_chance
        to_come = cost * np.maximum(np.minimum(self.awaited, chargeable), overdue)
        # Two standard deviations more, of the clicks and of their rate, since overspending is
        # worse than underspending.
        variance = to_come * cpc + self.clicks * (to_come / (self.clicks + 1)) ** 2
        return cost, to_come + 2 * np.sqrt(variance)
