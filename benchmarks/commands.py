"""Times each command on a small and a large input, in CPU seconds."""

import compileall
import random
import resource
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click
import httpx

from benchmarks.calls import call, day_record, play
from harness.servers import ADPICK, RedisServer, Service, clean_environment, cpu_seconds
from harness.stored_days import plant_day, today

# Each row's arguments. `serve` is timed until it answers.
_ROWS = {
    "help": "--help",
    "ready": "ready --url {url}",
    "serve": "serve",
    "import-small": "import {inputs}/small.csv --placement small --url {url}",
    "import-large": "import {inputs}/large.csv --placement large --url {url}",
    "export-small": "export small --url {url}",
    "export-large": "export large --url {url}",
    "report-small": "report --placement small --url {url}",
    "report-large": "report --placement large --url {url}",
    "log-small": "log --placement small --out {out} --url {url}",
    "log-large": "log --placement large --out {out} --url {url}",
    "replay-small": "replay {inputs}/clicks.csv --rounds 100 --seed 0",
    "replay-large": "replay {inputs}/clicks.csv --seed 0",
    "simulate-small": "simulate tutorial --policy thompson --runs 3 --jobs 1",
    "simulate-large": "simulate audiences --policy adaptive --runs 1 --jobs 1",
}
# Of each placement: its ads, their days in the file and in the reports, and its logged selections.
_SIZES = {"small": (10, 1, 100), "large": (10_000, 30, 100_000)}


def _write_inputs(folder: Path) -> None:
    rng = random.Random(0)
    for name, (ads, days, _) in _SIZES.items():
        rows = (
            f"2027-01-{day + 1:02},Campaign {ad // 10},Ad {ad},{rng.randint(99, 9999)},{ad % 50}\n"
            for day in range(days)
            for ad in range(ads)
        )
        (folder / f"{name}.csv").write_text("Day,Campaign,Ad,Impressions,Clicks\n" + "".join(rows))
    lines = [[f"Ad {ad}" for ad in range(10)]]
    lines += ([str(int(rng.random() < ad / 40)) for ad in range(10)] for _ in range(10_000))
    (folder / "clicks.csv").write_text("".join(",".join(line) + "\n" for line in lines))


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class _Version:
    """One checkout's commands, with a service of its own for them to call."""

    def __init__(self, checkout: Path, inputs: Path, stack: ExitStack) -> None:
        self._inputs, self._folder = inputs, Path(tempfile.mkdtemp(dir=inputs))
        self._env = {"PYTHONPATH": f"{checkout}/service:{checkout}/clients"}
        # As an installation does, or each start might compile them again.
        for package in ("service", "clients"):
            compileall.compile_dir(checkout / package, quiet=2)
        self._redis = stack.enter_context(RedisServer(self._folder, "--appendonly", "no"))
        self._service = stack.enter_context(self._serve())
        self._http = stack.enter_context(httpx.Client(base_url=self._service.url, trust_env=False))
        self._commands = checkout / "service/adpick/cli"

    def has(self, row: str) -> bool:
        return row == "help" or any(self._commands.glob(f"{row.partition('-')[0]}*.py"))

    def prepare(self, row: str) -> None:
        """Gives the service what the row's command reads."""
        command, _, name = row.partition("-")
        if command not in ("export", "report", "log"):
            return
        ads, days, selections = _SIZES[name]
        ids, rng = [f"Ad {ad}" for ad in range(ads)], random.Random(0)
        settings = {"log_megabytes": 100} if command == "log" else {}
        call(self._http, "PUT", f"/placements/{name}", {"ads": ids} | settings)
        if command == "log":
            play(self._http, [{"placement": name, "ads": ids[:10]}] * selections)
        with self._redis.client() as redis:
            for age in range(days if command == "report" else 0):
                plant_day(redis, name, today() - age, {ad: day_record(rng) for ad in ids})

    def seconds(self, row: str) -> float:
        """The command's, and the service's meanwhile."""
        if row == "serve":
            with self._serve() as service:
                return cpu_seconds(service.pid)
        out = tempfile.mkdtemp(dir=self._folder)
        words = _ROWS[row].format(inputs=self._inputs, out=out, url=self._service.url).split()
        before = _cpu_of_children() + cpu_seconds(self._service.pid)
        environment = clean_environment(self._env)
        subprocess.run([*ADPICK, *words], cwd=out, env=environment, capture_output=True, check=True)
        return _cpu_of_children() + cpu_seconds(self._service.pid) - before

    def _serve(self) -> Service:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        return Service(folder, "--redis-url", self._redis.url, env=self._env)


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(_ROWS)))
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A checkout of another version, to take turns with.",
)
@click.option("--repeats", type=click.IntRange(min=1), default=3, show_default=True)
def main(rows: tuple[str, ...], against: Path | None, repeats: int) -> None:
    with ExitStack() as stack:
        inputs = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="adpick-commands-")))
        _write_inputs(inputs)
        checkouts = filter(None, (Path(__file__).parents[1], against))
        versions = [_Version(checkout, inputs, stack) for checkout in checkouts]
        for row in rows or _ROWS:
            able = [each for each in versions if each.has(row)]
            for version in able:
                version.prepare(row)
            runs = [[version.seconds(row) for version in able] for _ in range(repeats)]
            line = "".join(f"{median(each):8.2f} s" for each in zip(*runs, strict=True))
            if len(able) > 1:
                line += f"{median(ours / theirs for ours, theirs in runs):8.2f} ×"
            click.echo(f"{row:16}{line}")


if __name__ == "__main__":
    main()
