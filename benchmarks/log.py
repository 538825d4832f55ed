"""What the decision log costs: Redis's memory, and `/select`'s rate while a reader follows.

Run `python -m benchmarks.log` on a quiet machine. It needs Redis and wrk.
"""

import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean

import click
from tqdm import tqdm

from adpick.cli.log import PAUSE_SECONDS, Copier
from adpick.transfer.log_folder import LogFolder
from adpick.transfer.log_formats import JsonLines
from adpick_client import Client
from adpick_client.messages import SelectRequest
from benchmarks.speed import loads
from benchmarks.speed.stage import Stage
from harness.servers import PATIENCE_SECONDS, RedisServer, Service

_LOADS = {load.name: load for load in (loads.REAL_MIX, loads.SELECT_10, loads.BATCH)}
_VALUES = {
    "device": ["phone", "desktop", "tablet"],
    "country": ["us", "de", "fr", "gb", "br", "jp"],
    "section": ["sports", "politics", "culture", "technology"],
    "daypart": ["morning", "afternoon", "evening", "night"],
}
_MEGABYTE = 1 << 20


def memory(folder: Path, batch: int, megabytes: int) -> str:
    """Sends ten times what the log holds, with four attributes and a click for each fiftieth."""
    rng, options = random.Random(0), ("--appendonly", "no", "--lazyfree-lazy-user-del", "no")
    with (
        RedisServer(folder, *options) as redis,
        redis.client() as store,
        Service(folder, "--redis-url", redis.url) as service,
        Client(service.url, timeout=PATIENCE_SECONDS) as client,
    ):
        ads = [{"id": f"ad-{number}", "bid": rng.uniform(0.1, 2)} for number in range(300)]
        client.put_placement("home", ads=ads, context=[*_VALUES], log_megabytes=megabytes)  # type: ignore[arg-type]
        sent = kept = 0
        while sent <= 10 * kept:
            for _ in range(max(1_000 // batch, 5)):
                requests: list[SelectRequest] = [
                    {"placement": "home", "context": {k: rng.choice(v) for k, v in _VALUES.items()}}
                    for _ in range(batch)
                ]
                for selection in client.select_batch(requests):
                    sent += 1
                    if rng.random() < 0.02:
                        sent += 1
                        client.reward(selection.decision_id, 1)  # type: ignore[union-attr, arg-type]
            kept = 1 + client.get_log("home", limit=1)["remaining"]
        # What Redis gets back is the truth, where MEMORY USAGE is an estimate.
        before = store.info("memory")["used_memory"]
        store.delete("adpick:{home}:log", "adpick:{home}:log:marks")
        taken = before - store.info("memory")["used_memory"]
    return f"{taken / kept:.0f} bytes an event, {taken / megabytes / _MEGABYTE:.0%} of its setting"


def rate(stage: Stage, load: loads.Load, folder: Path, repeats: int, seconds: int) -> str:
    stage.measure("adpick", load, 1)  # warm up
    names, off, on, lags = [each.name for each in load.placements], [], [], []
    for _ in range(repeats):
        off.append(stage.measure("adpick", load, seconds).rate)
        with _logging(stage, names), _reader(stage, names, folder) as reader:
            on.append(stage.measure("adpick", load, seconds).rate)
            ended = time.monotonic()
            reader.send("finish")
            if missed := reader.recv():
                raise click.ClickException(f"The reader missed {missed:,} events")
            lags.append(time.monotonic() - ended)
    return (
        f"{fmean(on):,.0f} a second against {fmean(off):,.0f}, {fmean(on) / fmean(off):.0%}; "
        f"the files were complete {max(lags):.1f} s after the run"
    )


@contextmanager
def _logging(stage: Stage, names: Sequence[str]) -> Iterator[None]:
    with Client(stage.url, key=stage.admin_key, timeout=PATIENCE_SECONDS) as client:
        for name in names:
            client.put_placement(name, log_megabytes=64)
        yield
        for name in names:
            client.put_placement(name, log_megabytes=0)


@contextmanager
def _reader(stage: Stage, names: Sequence[str], folder: Path) -> Iterator[Connection]:
    ours, its = multiprocessing.Pipe()
    arguments = stage.url, stage.admin_key, names, folder, its
    process = multiprocessing.get_context("spawn").Process(target=_follow, args=arguments)
    process.start()
    its.close()
    try:
        ours.recv()
        yield ours
        process.join(PATIENCE_SECONDS)
    finally:
        process.kill()
        process.join()


def _follow(url: str, key: str, names: Sequence[str], folder: Path, parent: Connection) -> None:
    """As `adpick log --follow`, but for all the placements in one process."""
    with Client(url, key=key, timeout=PATIENCE_SECONDS) as client, ExitStack() as opened:
        folders = [opened.enter_context(LogFolder.opened(folder, n, JsonLines())) for n in names]
        copiers = [
            Copier(client, name, files, 5, tqdm(disable=True))
            for name, files in zip(names, folders, strict=True)
        ]
        parent.send("ready")
        is_last_round = False
        while not is_last_round:
            is_last_round = parent.poll(PAUSE_SECONDS)
            for copier in copiers:
                copier.catch_up()
        parent.send(sum(files.take_missed() for files in folders))


@click.command(help=__doc__)
@click.argument("parts", type=click.Choice(["memory", *_LOADS]), nargs=-1)
@click.option("--repeats", default=5, show_default=True, help="Of each run, off and on in turn.")
@click.option("--seconds", default=5, show_default=True, help="The length of a run.")
def main(parts: tuple[str, ...], repeats: int, seconds: int) -> None:
    for part in parts or ("memory", *_LOADS):
        with tempfile.TemporaryDirectory() as name, ExitStack() as processes:
            folder = Path(name)
            if part == "memory":
                for batch in (1, 100):
                    click.echo(f"memory, {batch} at a time: {memory(folder, batch, 1)}")
            else:
                stage = Stage(processes, folder, loads.Setup())
                click.echo(f"{part}: {rate(stage, _LOADS[part], folder / 'log', repeats, seconds)}")


if __name__ == "__main__":
    main()
