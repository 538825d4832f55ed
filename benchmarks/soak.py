"""Makes a million decisions with a short reward window, and sees what they leave behind."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple, cast

import click
from redis import Redis

from benchmarks.faults.traffic import Traffic, Visitors, call, create
from harness.servers import RedisServer, Service, resident_bytes, wait_for

_PLACEMENTS = ["home"]
_REWARD_SHARE = 0.1
_REPORT_KEY = re.compile(rb":(day:.*|days|lift)$")
MOST_BYTES_PER_DECISION = 2
# The allocator keeps some of what it has freed. A leak of one pointer a decision is 8 MB.
_MOST_WORKER_GROWTH = 4e6


class Footprint(NamedTuple):
    keys: frozenset[bytes]
    # Apart from the history and the reports, which grow with time until they are full.
    key_bytes: int
    history_bytes: int
    report_bytes: int
    worker_bytes: int


class Soak(NamedTuple):
    decisions: int
    before: Footprint
    after: Footprint
    bytes_per_decision: float


def run(folder: Path, decisions: int, window_seconds: int) -> Soak:
    with (
        RedisServer(folder / "redis", "--appendonly", "no") as server,
        server.client() as redis,
        Service(folder, "--redis-url", server.url) as service,
    ):

        def decide(count: int, window: int) -> int:
            create(service.url, _PLACEMENTS, reward_window_seconds=window, holdout=0.05)
            with Traffic(service.url, _PLACEMENTS, visitors=Visitors(_REWARD_SHARE)) as traffic:
                traffic.wait_for_decisions(count)
            return traffic.books.decisions

        def at_rest() -> Footprint:
            wait_for(lambda: not _expiring_keys(redis), "the reward window to pass")
            # Blocks that have expired stay listed until the next one is begun.
            call(service.url, "POST", "/select", {"placement": _PLACEMENTS[0]})
            wait_for(lambda: not _expiring_keys(redis), "the last window to pass")
            return _footprint(redis, service)

        # A warm-up, so that buffers and each ad's counts exist before the first measurement.
        decide(decisions // 50, window_seconds)
        before = at_rest()
        made = decide(decisions, window_seconds)
        after = at_rest()
        # A long window, so that all of these are still open when they are weighed.
        still_open = decide(min(decisions, 50_000), 3_600)
        cost = (_footprint(redis, service).key_bytes - after.key_bytes) / still_open
        return Soak(made, before, after, cost)


def _expiring_keys(redis: Redis) -> int:
    return int(redis.info("keyspace")["db0"]["expires"])


def _footprint(redis: Redis, service: Service) -> Footprint:
    sizes = {key: cast(int, redis.memory_usage(key, samples=0)) for key in redis.scan_iter()}
    history = sum(sizes.pop(key) for key in list(sizes) if key.endswith(b":history"))
    reports = sum(sizes.pop(key) for key in list(sizes) if _REPORT_KEY.search(key))
    worker = resident_bytes(service.pid)
    return Footprint(frozenset(sizes), sum(sizes.values()), history, reports, worker)


@click.command(help=__doc__)
@click.option("--decisions", type=click.IntRange(min=1), default=1_000_000, show_default=True)
@click.option("--window", type=click.IntRange(1, 30), default=5, help="In seconds.")
def main(decisions: int, window: int) -> None:
    with tempfile.TemporaryDirectory(prefix="adpick-soak-") as folder:
        made, before, after, cost = run(Path(folder), decisions, window)
    click.echo(
        f"decisions            {made:,}\n"
        f"Redis keys           {len(before.keys)} -> {len(after.keys)}\n"
        f"bytes of history     {before.history_bytes:,} -> {after.history_bytes:,}\n"
        f"bytes of reports     {before.report_bytes:,} -> {after.report_bytes:,}\n"
        f"bytes of the rest    {before.key_bytes:,} -> {after.key_bytes:,}\n"
        f"worker's memory, MB  {before.worker_bytes / 1e6:.1f} -> {after.worker_bytes / 1e6:.1f}\n"
        f"an open decision     {cost:.2f} bytes"
    )
    if after.keys != before.keys or after.worker_bytes > before.worker_bytes + _MOST_WORKER_GROWTH:
        raise click.ClickException("The decisions left something behind.")
    if cost > MOST_BYTES_PER_DECISION:
        raise click.ClickException(f"A decision costs over {MOST_BYTES_PER_DECISION} bytes.")


if __name__ == "__main__":
    main()
