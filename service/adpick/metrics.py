"""Prometheus series. No label takes a value that a caller chooses."""

import os
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

REQUESTS = Counter("adpick_requests", "HTTP requests answered.", ["route", "status"])
REQUEST_SECONDS = Histogram(
    "adpick_request_seconds",
    "Time from a request's arrival to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0),
)
DEGRADED_SELECTIONS = Counter("adpick_degraded_selections", "Selections made without Redis.")
DROPPED_SELECTIONS = Counter(
    "adpick_dropped_selections", "Held selections that an outage kept past their reward window."
)
REWARDS = Counter("adpick_rewards", "Rewards, withdrawals and voids, by outcome.", ["status"])
CONVERSIONS = Counter("adpick_conversions", "Conversions and refunds, by outcome.", ["status"])
REDIS_ERRORS = Counter("adpick_redis_errors", "Redis calls that failed or went unanswered.")
DATA_LOSSES = Counter(
    "adpick_data_losses", "Times that a worker found that Redis had lost writes to a placement."
)
REVIEWS = Counter("adpick_reviews", "Reviews of a placement's model, stored or not.")
REFUSED_COMMITS = Counter("adpick_refused_commits", "Groups of selections that were drawn again.")
UNREADABLE_MEMORIES = Counter(
    "adpick_unreadable_memories", "Models' memories that had to be rebuilt from the counts."
)

# A rate needs two samples, so an alert would miss the first error of a series that starts with it.
for _route in ("/select", "/select/batch", "/reward", "/reward/batch"):
    for _status in (200, 500, 503):
        REQUESTS.labels(_route, _status)
_REWARD_SERIES = {
    status: (REWARDS.labels(status), CONVERSIONS.labels(status))
    for status in ("recorded", "duplicate", "expired", "invalid", "unavailable")
}


def note_request(route: str, status: int, seconds: float) -> None:
    requests, latency = _request_series(route, status)
    requests.inc()
    latency.observe(seconds)


def note_reward(status: str, *, is_conversion: bool = False) -> None:
    _REWARD_SERIES[status][is_conversion].inc()


@cache
def _request_series(route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(route, status), REQUEST_SECONDS.labels(route)


def exposition() -> bytes:
    """Every series in Prometheus's text format, summed over this service's workers."""
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
