import tracemalloc

import numpy as np

from adpick.bandit.evidence import Evidence
from tests.bandit.placement import CLICKS, SELECTIONS, count


def evidence_of(ads):
    evidence = Evidence()
    evidence.set_ad(ads - 1, ads, 0, 0)
    return evidence


def test_each_ad_keeps_its_own_counts_by_slot():
    rng, evidence = np.random.default_rng(1), evidence_of(200)
    expected = np.zeros((200, 6, 3))
    # Pages grow longer, and the last 50 ads are never shown.
    for longest in (1, 2, 4, 6):
        rows, slots = rng.integers(150, size=120), rng.integers(longest, size=120)
        count(evidence, rows, slots, SELECTIONS)
        count(evidence, rows[:30], slots[:30], CLICKS)
        np.add.at(expected, (rows, slots, 0), 1)
        np.add.at(expected, (rows[:30], slots[:30], 1), 1)

    assert evidence.by_slot(np.arange(200)).tolist() == expected.tolist()


def test_a_cleared_row_starts_afresh_and_leaves_the_others():
    evidence = evidence_of(3)
    evidence.set_counts(0, (10, 3, 0, 0, 0, 0, 0, 4, 1, 0))
    evidence.set_counts(1, (20, 5, 0, 0, 0, 0, 0, 6, 2, 0, 7, 1, 0))
    evidence.clear(0)
    evidence.clear(2)

    assert evidence.by_slot(np.arange(3))[..., 0].tolist() == [[0, 0, 0], [7, 6, 7], [0, 0, 0]]


def test_a_long_page_takes_memory_only_for_the_ads_on_it():
    evidence = evidence_of(100_000)
    tracemalloc.start()
    for row in range(20):
        evidence.set_counts(row, (1, 0, 0, 0, 0, 0, 0, *(0, 0, 0) * 18, 1, 0, 0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 100_000
