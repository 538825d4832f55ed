"""`make bench`: adpick's speed beside a plain service's and uvicorn's own."""

import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from adpick.serving.child_redis import find_redis_server
from benchmarks.speed import markdown
from benchmarks.speed.loads import AMONG_100000, Setup
from benchmarks.speed.rows import ROWS, Run, sittings
from benchmarks.speed.stage import Figures, Stage
from benchmarks.speed.wrk import BenchmarkFailed

# Not the temporary folder, which may be in memory, where an fsync is free.
_SCRATCH = Path(__file__).resolve().parents[1] / "build"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([row.name for row in ROWS]))
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--seconds", type=click.IntRange(min=1), default=1, show_default=True)
def main(names: tuple[str, ...], repeats: int, seconds: int) -> None:
    """Measure the rows named, or all, and print a Markdown table. Use a quiet machine."""
    redis_program = find_redis_server()
    if redis_program is None or shutil.which("wrk") is None:
        raise click.ClickException("Needs Redis and wrk: sudo apt-get install redis-server wrk")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = [row for row in ROWS if not names or row.name in names]
    _SCRATCH.mkdir(exist_ok=True)
    samples: dict[Run, list[Figures]] = {}
    megabytes = None
    try:
        for runs in sittings(rows):
            samples |= _measure(runs, repeats, seconds)
        if any(row.load == AMONG_100000 for row in rows):
            with _stage(AMONG_100000.setup) as stage:
                megabytes = stage.worker_megabytes(*AMONG_100000.placements)
    except BenchmarkFailed as error:
        raise click.ClickException(str(error)) from None
    click.echo(markdown.table(rows, samples) + "\n")
    for note in markdown.notes(samples, megabytes):
        click.echo(note)
    click.echo(f"Medians of {repeats} × {seconds} s on {markdown.machine(redis_program)}.")


@contextmanager
def _stage(setup: Setup) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(dir=_SCRATCH) as folder, ExitStack() as processes:
        yield Stage(processes, Path(folder), setup)


def _measure(runs: list[Run], repeats: int, seconds: int) -> dict[Run, list[Figures]]:
    """Takes the runs in turn, so that a change in the machine's speed falls on all alike."""
    samples: dict[Run, list[Figures]] = {run: [] for run in runs}
    with ExitStack() as servers:
        setups = {run.load.setup for run in samples}
        stages = {setup: servers.enter_context(_stage(setup)) for setup in setups}
        for target, load in samples:  # warm up
            stages[load.setup].measure(target, load, 1)
        for repeat in range(repeats):
            for (target, load), made in samples.items():
                figures = stages[load.setup].measure(target, load, seconds * load.stretch)
                made.append(figures)
                click.echo(
                    f"{repeat + 1}/{repeats} {load.name:<16} {target:<7} "
                    f"{figures.rate:>7,.0f}/s  median {figures.median_ms:.2f} ms  "
                    f"p99 {figures.p99_ms:.2f} ms  Redis {figures.redis_cpu_us:.0f} µs",
                    err=True,
                )
    return samples


if __name__ == "__main__":
    main()
