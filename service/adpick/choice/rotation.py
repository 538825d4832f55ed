"""The holdout's even rotation: how it fills a page, and the exact chance of each ad on it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Ints
from adpick.choice.waterfall import Step


class Rotation(Struct, gc=False):
    """For one request. Each tier gives its places to ads that are drawn evenly from it."""

    tiers: Sequence[Step]
    # For each slot, the rank of the ad that takes it, unless the page is shuffled.
    ranks: Sequence[int]
    # The share of pages that are.
    shuffled: float
    is_separated: bool

    def draw(self, rng: np.random.Generator) -> Ints:
        """Rows by rank."""
        pools = zip(self.pools(), self.tiers, strict=True)
        return np.concatenate(
            [rng.choice(pool, tier.places, replace=False) for pool, tier in pools]
        )

    def pools(self) -> list[Ints]:
        """For each tier, the rows that are in rotation."""
        return [tier.pool() for tier in self.tiers]

    def chances(self, page: Sequence[int]) -> list[float | None]:
        """For each slot, the probability of the row that it has. Separation has no formula."""
        if self.is_separated:
            return [None] * len(page)
        chances: list[float | None] = [None] * len(page)
        first = 0
        for pool, tier in zip(self.pools(), self.tiers, strict=True):
            by_shuffle = self.shuffled * tier.places / len(page)
            for slot, row in enumerate(page):
                if row in pool:
                    by_rank = (1 - self.shuffled) * (0 <= self.ranks[slot] - first < tier.places)
                    chances[slot] = (by_rank + by_shuffle) / len(pool)
            first += tier.places
        return chances
