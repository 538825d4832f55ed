"""Fails a Sentinel primary over under load, and counts the acknowledged rewards that are lost."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.faults.traffic import Books, Outcome, Traffic, create, stored_rewards
from harness.servers import Service, wait_for
from harness.topologies import Sentinels

_PLACEMENTS = ["default", "home"]
_WAYS = {
    "kill": "kill -9 of the primary",
    "freeze": "the primary stops answering",
    "lag": "kill -9 of a primary that has carried on without its replica",
    "order": "SENTINEL FAILOVER of a healthy primary",
    "order-two": "the same with two replicas",
}


class Failover(NamedTuple):
    books: Books
    stored: Counter[Outcome]


def run(service_url: str, sentinels: Sentinels, way: str, rewards: int) -> Failover:
    """Has `rewards` rewards acknowledged before the failover, and as many after it."""
    primary, replica = sentinels.primary, sentinels.replica
    create(service_url, _PLACEMENTS)
    sentinels.wait_until_copied(primary, replica)
    # With room for all its rewards, so that selecting goes on throughout.
    with Traffic(service_url, _PLACEMENTS, most_waiting=1_000_000) as traffic:
        traffic.wait_for_rewards(rewards)
        if way.startswith("order"):
            sentinels.ask("FAILOVER")
            wait_for(lambda: sentinels.call(primary, "ROLE")[0] == b"slave", "the demotion")
        elif way == "freeze":
            primary.freeze()
        elif way == "lag":
            replica.freeze()
            sentinels.call(primary, "CLIENT", "KILL", "TYPE", "replica")
            traffic.wait_for_rewards(rewards // 5)
            primary.kill()
            replica.thaw()
        else:
            primary.kill()
        wait_for(sentinels.has_failed_over, "the failover")
        traffic.wait_for_rewards(rewards)
    return Failover(traffic.books, stored_rewards(service_url, _PLACEMENTS))


@click.command(help=__doc__)
@click.argument("ways", nargs=-1, type=click.Choice(list(_WAYS)))
@click.option("--rewards", type=click.IntRange(min=5), default=5_000, show_default=True)
@click.option("--repeats", type=click.IntRange(min=1), default=3, show_default=True)
def main(ways: tuple[str, ...], rewards: int, repeats: int) -> None:
    for way in ways or _WAYS:
        click.echo(_WAYS[way])
        for _ in range(repeats):
            with (
                tempfile.TemporaryDirectory(prefix="adpick-failover-") as folder,
                Sentinels(Path(folder), replicas=2 if way == "order-two" else 1) as sentinels,
                Service(Path(folder), "--redis-url", sentinels.url) as service,
            ):
                books, stored = run(service.url, sentinels, way, rewards)
            click.echo(
                f"  {books.decisions:,} decisions, {books.degraded:,} degraded, "
                f"{books.failed_selects} failed, slowest {books.longest_select_seconds:.2f} s; "
                f"rewards lost {(books.acknowledged - stored).total():,}, "
                f"counted twice {(stored - books.acknowledged).total():,}"
            )


if __name__ == "__main__":
    main()
