"""Short versions of `python -m benchmarks.faults` and `python -m benchmarks.soak`."""

from itertools import product

import pytest

from benchmarks import soak
from benchmarks.faults import kills
from benchmarks.faults.diary import KINDS
from benchmarks.faults.terms import CAMPAIGNS, ZONES
from harness.shifted_redis import find_libfaketime


@pytest.mark.skipif(not find_libfaketime(), reason="needs libfaketime")
def test_counts_and_reports_equal_the_callers_log_after_kill_9s(needs_redis, tmp_path):
    (first, second), diary = kills.run(tmp_path, decisions=4_000, kills=2, seed=0)
    assert kills.faults_of(first) == kills.faults_of(second) == {}
    assert first.report.unlogged == 0
    # The run met all that it is meant to.
    assert diary.dates("home") == diary.dates("article") == ["2024-04-06", "2024-04-07"]
    assert first.books.degraded > 0 and first.books.retried_rewards > 0 and diary.withdrawn > 0
    assert all(night.events[kind] for night in (first, second) for kind in KINDS)
    earning = {(line.zone, line.campaign) for line, sums in diary.ledger.items() if sums.revenue}
    assert earning == set(product([*ZONES, None], [*CAMPAIGNS, None]))
    assert second.log.events > first.log.events > first.books.decisions and first.log.kills > 1
    assert second.late_rewards > second.erased_rewards > 0


def test_decisions_are_cheap_and_leave_no_key_behind(needs_redis, tmp_path):
    _, before, after, bytes_per_decision = soak.run(tmp_path, decisions=5_000, window_seconds=1)
    assert after.keys == before.keys
    # Only the counts' digits have grown, and the records of ads first chosen since.
    assert after.key_bytes < before.key_bytes + 1_000
    assert 0 < bytes_per_decision <= soak.MOST_BYTES_PER_DECISION
