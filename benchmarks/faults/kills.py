"""Kills workers and Redis under load, then holds counts, reports and spend to the callers' log.

The run has two nights. On the first only Redis is killed, so no selection can be in doubt. On
the second, after a reset, the deletion of an ad and a change of campaigns, workers are killed too.
A reader of the decision log is killed throughout, and its files must add up to the reports.
"""

import random
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import click
import httpx
import psutil

from benchmarks.faults.diary import KINDS, Comparison, Diary
from benchmarks.faults.ledger import Tally, stored_tallies
from benchmarks.faults.readers import Audit, Readers
from benchmarks.faults.terms import FIRST_TERMS, LATER_TERMS
from benchmarks.faults.traffic import ADS, Books, Reward, Traffic, call
from harness.servers import Service, kill_all, wait_for
from harness.shifted_redis import ShiftedRedis, find_libfaketime

_TIME_ZONES = {"home": "America/Santiago", "article": "America/Sao_Paulo", "sidebar": "UTC"}
_POLICIES = {"home": "adaptive", "article": "thompson", "sidebar": "thompson"}
_RESET, _DELETED = "sidebar", ("article", ADS[-1])
# First it is midnight in São Paulo, while Santiago's clocks go back to 23:00. An hour later,
# Santiago's day of 25 hours ends.
_MIDNIGHTS = datetime(2024, 4, 7, 3, tzinfo=UTC), datetime(2024, 4, 7, 4, tzinfo=UTC)
_LEAD = timedelta(seconds=3)
_WORKERS = 2


class Night(NamedTuple):
    books: Books
    # Acknowledged events, by kind.
    events: Counter[str]
    # The ads' statistics, against what was acknowledged.
    lost: Counter[Tally]
    extra: Counter[Tally]
    report: Comparison
    log: Audit
    late_rewards: int
    # Of those, the ones for the placement that was reset or the ad that was deleted.
    erased_rewards: int


class _Run:
    def __init__(self, folder: Path, redis: ShiftedRedis, seed: int) -> None:
        self.diary = Diary(_TIME_ZONES, lambda: redis.ahead, seed)
        self._folder, self._redis, self._random = folder, redis, random.Random(seed)
        self._readers = Readers(folder / "log", [*_TIME_ZONES], seed)

    def night(self, midnight: datetime, decisions: int, victims: list[str]) -> Night:
        redis, diary, is_first = self._redis, self.diary, midnight == _MIDNIGHTS[0]
        overdue, diary.late, diary.events = diary.late, [], Counter()
        with Service(self._folder, "--redis-url", redis.url, "--workers", str(_WORKERS)) as service:
            redis.set_clock(midnight - _LEAD)
            diary.terms = FIRST_TERMS if is_first else LATER_TERMS
            for name, zone in _TIME_ZONES.items():
                body = diary.terms.body() | {"timezone": zone, "policy": _POLICIES[name]}
                call(service.url, "PUT", f"/placements/{name}", body | {"log_megabytes": 1_000})
            # Only the first night has another after it, to send late rewards in.
            diary.keeps_some_back = is_first
            seed = self._random.getrandbits(32)
            traffic = Traffic(
                service.url, [*_TIME_ZONES], visitors=diary, overdue=overdue, seed=seed
            )
            with self._readers.following(service.url), traffic:
                self._strike(service, traffic, midnight, decisions, victims)
        # The service has stored what it held. What counts is what is on disk.
        redis.restart()
        with Service(self._folder, "--redis-url", redis.url) as service:
            stored = stored_tallies(service.url, [*_TIME_ZONES])
            counts = diary.tallies - stored, stored - diary.tallies
            if is_first:
                self._erase(service.url)
            report, log = diary.compare(service.url), self._readers.audit(service.url)
        erased = sum(map(_is_erased, overdue))
        return Night(traffic.books, diary.events, *counts, report, log, len(overdue), erased)

    def _strike(
        self,
        service: Service,
        traffic: Traffic,
        midnight: datetime,
        decisions: int,
        victims: list[str],
    ) -> None:
        redis = self._redis
        # Redis is away at midnight, so selections of one day are held into the next.
        traffic.wait_for_rewards(100)
        time.sleep(redis.seconds_until(midnight - timedelta(seconds=0.5)))
        redis.kill()
        time.sleep(redis.seconds_until(midnight))
        redis.start()
        self._random.shuffle(victims)
        for number, victim in enumerate(victims, 1):
            traffic.wait_for_decisions(decisions * number // (len(victims) + 1))
            # So that each kill strikes while rewards are being written.
            traffic.wait_for_rewards(100)
            if victim == "redis":
                redis.kill()
                time.sleep(self._random.uniform(0, 0.5))
                redis.start()
            else:
                kill_all([wait_for(lambda: _busiest_worker(service), "a worker to serve")])
        time.sleep(redis.seconds_until(midnight + timedelta(seconds=2)))
        traffic.wait_for_decisions(max(decisions, traffic.books.decisions + 500))

    def _erase(self, url: str) -> None:
        call(url, "POST", f"/placements/{_RESET}/reset")
        path = "/placements/{}/ads?id={}".format(*_DELETED)
        httpx.delete(url + path, trust_env=False, timeout=60).raise_for_status()
        for tally in [*filter(_is_erased, self.diary.tallies)]:
            del self.diary.tallies[tally]


def run(folder: Path, decisions: int, kills: int, seed: int) -> tuple[list[Night], Diary]:
    """Kills Redis `kills` times, and a worker as often. Two of Redis's kills are at midnight."""
    first = ["redis"] * (kills // 2 - 1)
    second = ["redis"] * (kills - kills // 2 - 1) + ["worker"] * kills
    with ShiftedRedis(folder / "redis", _MIDNIGHTS[0] - timedelta(hours=1)) as redis:
        faults = _Run(folder, redis, seed)
        plan = zip(_MIDNIGHTS, (first, second), strict=True)
        return [faults.night(at, decisions // 2, victims) for at, victims in plan], faults.diary


def _is_erased(event: Tally | Reward) -> bool:
    return event.placement == _RESET or (event.placement, event.ad) == _DELETED


def _busiest_worker(service: Service) -> psutil.Process | None:
    def callers(worker: psutil.Process) -> int:
        connections = worker.net_connections("tcp4")
        return sum(bool(each.raddr) and service.port in each.laddr for each in connections)

    busiest = max(service.workers(), key=callers)
    return busiest if callers(busiest) else None


def faults_of(night: Night) -> dict[str, object]:
    found = {
        "lost": night.lost,
        "extra": night.extra,
        "wrong rows or accounts": night.report.wrong,
        "rows that the log's files contradict": night.log.wrong,
        "recorded twice": night.books.recorded_twice,
        "wrongly expired": night.books.expired_rewards - night.erased_rewards,
    }
    return {name: what for name, what in found.items() if what}


def _figures(night: Night) -> dict[str, int]:
    books, report = night.books, night.report
    return {
        "decisions": books.decisions,
        "of them degraded": books.degraded,
        "selects sent again": books.failed_selects,
        "rewards sent again": books.retried_rewards,
        "rewards an hour late": night.late_rewards,
        **{f"{kind} acknowledged": night.events[kind] for kind in KINDS},
        "lost, ad by ad": night.lost.total(),
        "counted twice": night.extra.total(),
        "rows of the finest split": report.rows,
        "wrong rows or accounts": len(report.wrong),
        "stored, never answered": report.unlogged,
        "events in files so far": night.log.events,
        "readers killed so far": night.log.kills,
        "rows that they contradict": len(night.log.wrong),
    }


@click.command(help=__doc__)
@click.option("--decisions", type=click.IntRange(min=1), default=200_000, show_default=True)
@click.option("--kills", type=click.IntRange(min=2), default=20, help="Of each kind.")
@click.option("--seed", default=0, help="Orders the kills.")
def main(decisions: int, kills: int, seed: int) -> None:
    if not find_libfaketime():
        raise click.ClickException("This needs libfaketime, to take Redis past a midnight.")
    with tempfile.TemporaryDirectory(prefix="adpick-faults-") as folder:
        nights, diary = run(Path(folder), decisions, kills, seed)
    click.echo(f"kill -9: {kills} of Redis, {kills} of workers; {diary.withdrawn:,} withdrawals")
    click.echo(f"{'':26}{'first night':>14}{'second night':>14}")
    first, second = map(_figures, nights)
    for name in first:
        click.echo(f"{name:26}{first[name]:14,}{second[name]:14,}")
    if any(faults := [*map(faults_of, nights)]):
        raise click.ClickException(f"The books differ: {faults}")
