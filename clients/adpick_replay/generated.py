"""Made-up clicks for the demo."""

import numpy as np

from adpick_replay.recording import Recording

ROUNDS = 10_000
# The column sums of the tutorial's Ads_CTR_Optimisation.csv.
CLICKS_PER_AD = (1703, 1295, 728, 1196, 2695, 126, 1112, 2091, 952, 489)


def generate_click_file(seed: int | None) -> Recording:
    """Gives each ad exactly the tutorial's number of clicks, in rounds drawn at random."""
    clicks_first = (np.arange(ROUNDS)[:, np.newaxis] < CLICKS_PER_AD).astype(np.uint8)
    return Recording(
        ads=[f"Ad {number}" for number in range(1, len(CLICKS_PER_AD) + 1)],
        clicks=np.random.default_rng(seed).permuted(clicks_first, axis=0),
        notes=[
            f"The data is generated: {ROUNDS:,} random rounds with as many clicks per ad as the "
            "Thompson sampling tutorial's data set."
        ],
    )
