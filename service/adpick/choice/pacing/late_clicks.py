"""What a campaign's selections will cost once their clicks have come.

Silence may mean a low rate, or clicks that are held up. So a selection counts at its expected cost
until clicks from about its time have confirmed it, and silence is believed only for a short trial.

scripts/_delivery.lua keeps the sums of `Recent`, and ages them as `aged` does.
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
# With fewer clicks, a rate is not known yet.
_CLICKS_FOR_A_RATE = 20
# Chance alone can make a silence of so many clicks' worth of selections, but hardly twice as long.
CLICKS_BY_CHANCE = 5
# The rate that a trial assumes at first, and a day's selections in the first and the longest trial.
_TRIAL_RATE, _FIRST_TRIAL, _LONGEST_TRIAL = 0.02, 500, 5_000


class Vouching:
    """A click on any ad shows that clicks get through. Each replica notes them for itself.

    A lump may be behind the times, so it vouches only for the selections before the previous one.
    Clicks within an hour count as one lump.
    """

    def __init__(self, campaigns: int) -> None:
        self._clicks = self._lump_ms = 0
        self._vouched, self._before_lump = np.zeros((2, campaigns))

    def in_doubt(self, now_ms: int, clicks: int, delivered: Floats) -> Floats:
        """By campaign, its latest selections, which nothing vouches for yet."""
        if clicks > self._clicks and now_ms - self._lump_ms >= _FIRST_DELAY_MS:
            self._vouched, self._before_lump = self._before_lump, delivered.copy()
            self._lump_ms = now_ms
        self._clicks = clicks
        return delivered - self._vouched


class Forecast(NamedTuple):
    # By campaign: what a selection is expected to cost, and what is left of today's trial if it
    # has had no click.
    costs: Floats
    trial_left: Floats
    # By budget and campaign: the money to hold back for clicks to come.
    to_come: Floats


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
    # The selections of a silence too long for chance, and when it ended. Their clicks may be in a
    # backlog, so clicks on later selections do not confirm them.
    gap: Floats
    gap_end_ms: Floats

    def aged(self, now_ms: float) -> "Recent":
        passed = np.maximum(now_ms - self.as_of_ms, 0)
        delay = np.full_like(passed, _FIRST_DELAY_MS)
        np.divide(self.delays_ms, self.clicks, out=delay, where=self.clicks > 0)
        selections, awaited, *sums, faded, gap = np.array(self[1:-1]) * np.exp(-passed / _MEMORY_MS)
        selections += self.unconfirmed - faded
        awaited *= np.exp(-passed / np.maximum(delay, 1))
        aged = self.as_of_ms + passed, selections, awaited, *sums
        return Recent._make((*aged, self.unconfirmed, gap, self.gap_end_ms))

    def doubting(self, latest: Floats) -> "Recent":
        """With at least so many of the `latest` selections unconfirmed."""
        more = np.maximum(latest - self.unconfirmed, 0)
        return self._replace(
            unconfirmed=self.unconfirmed + more, gap=np.maximum(self.gap - more, 0)
        )

    def forecast(
        self,
        cpc: Floats,
        chargeable: Floats,
        since_ms: Floats,
        in_doubt: Floats,
        placement: Evidence,
    ) -> Forecast:
        """`chargeable` has a line for each budget, the daily one last.

        They are the selections whose clicks it may yet pay for, which were made `since_ms`.
        """
        first_rate, trial_rate = _FIRST_RATE, _TRIAL_RATE
        if placement.selections >= placement.successes >= _CLICKS_FOR_A_RATE:
            rate = placement.successes / placement.selections
            first_rate, trial_rate = min(first_rate, _FIRST_FACTOR * rate), max(trial_rate, rate)
        left, misses = self._trial(chargeable[-1], in_doubt, first_rate, trial_rate)
        unconfirmed = self.unconfirmed - misses
        unsettled = np.maximum(self.awaited, unconfirmed + self.gap)
        settled = np.maximum(self.selections - unsettled, 0) + 1 / first_rate
        # `cpc` may have risen since the clicks so far.
        cost = (np.maximum(self.spend, self.clicks * cpc) + cpc) / settled * (cpc > 0)

        by_chance = CLICKS_BY_CHANCE * settled / (self.clicks + 1)
        overdue = np.minimum(unconfirmed, chargeable) - by_chance
        pending = np.maximum(np.minimum(self.awaited, chargeable), overdue)
        to_come = cost * pending
        # Two standard deviations more, of the clicks and of their rate, since overspending is
        # worse than underspending. A gap gets none, as its clicks may well be lost.
        variance = to_come * cpc + self.clicks * (to_come / (self.clicks + 1)) ** 2
        gap = np.minimum(self.gap * (self.gap_end_ms > since_ms) - by_chance, chargeable - pending)
        to_come += 2 * np.sqrt(variance) + cost * np.maximum(gap, 0)
        return Forecast(cost, left * (self.clicks == 0), to_come)

    def _trial(
        self, today: Floats, in_doubt: Floats, first_rate: float, trial_rate: float
    ) -> tuple[Floats, Floats]:
        """The selections left in today's trial, and how many count as misses while it lasts.

        Without one, a low rate on a small budget would get too few selections to earn a click.
        """
        earlier = np.maximum(self.unconfirmed - today, 0)
        vouched = np.maximum(self.unconfirmed - in_doubt, 0)
        trial = np.minimum(_FIRST_TRIAL + earlier + vouched, _LONGEST_TRIAL)
        trial *= 1 - self.clicks / _CLICKS_FOR_A_RATE
        left = np.maximum(trial - (self.unconfirmed - earlier), 0)
        # By the root, a small budget's trial grows by about the same amount each day.
        growth = np.sqrt(np.maximum(earlier / _FIRST_TRIAL, 1))
        return left, (left > 0) * (vouched + np.maximum(growth / trial_rate - 1 / first_rate, 0))
