"""`adpick log --follow` on each placement in turn, killed again and again, and its files' sums."""

import random
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, Popen, run
from typing import Any, NamedTuple

import orjson

from benchmarks.faults.traffic import call
from harness.logged import SPLITS, added_up
from harness.servers import ADPICK, PATIENCE_SECONDS, clean_environment

# From about the time that it takes to start.
_LIFE_SECONDS = 0.3, 2.0


class Audit(NamedTuple):
    events: int
    kills: int
    # By placement and row: what the files add up to, and what the report has.
    wrong: dict[tuple[Any, ...], object]


class Readers:
    def __init__(self, folder: Path, placements: Sequence[str], seed: int) -> None:
        self._folder, self._placements, self._random = folder, placements, random.Random(seed)
        self._kills = 0

    @contextmanager
    def following(self, url: str) -> Iterator[None]:
        done = threading.Event()

        def follow() -> None:
            while not done.is_set():
                name = self._placements[self._kills % len(self._placements)]
                command = [*self._command(url, name), "--follow", "--every", "0"]
                with Popen(command, env=clean_environment(), stderr=DEVNULL) as reader:
                    done.wait(self._random.uniform(*_LIFE_SECONDS))
                    reader.kill()
                self._kills += 1

        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(follow)
            try:
                yield
            finally:
                done.set()
            running.result()

    def audit(self, url: str) -> Audit:
        """Lets each read to the end, and holds all its files against the report."""
        events, wrong = 0, dict[tuple[Any, ...], object]()
        for name in self._placements:
            command, environment = self._command(url, name), clean_environment()
            run(command, env=environment, check=True, capture_output=True, timeout=PATIENCE_SECONDS)
            files = self._folder.glob(f"{name}-*.jsonl")
            read = [orjson.loads(line) for file in files for line in file.read_bytes().splitlines()]
            path = f"/placements/{name}/report?by={','.join(SPLITS)}&limit=100000"
            logged, reported = added_up(read), added_up(call(url, "GET", path)["rows"])
            events += len(read)
            for row in logged.keys() | reported.keys():
                if logged.get(row) != reported.get(row):
                    wrong[name, *row] = logged.get(row), reported.get(row)
        return Audit(events, self._kills, wrong)

    def _command(self, url: str, name: str) -> list[str]:
        return [*ADPICK, "log", "--url", url, "--placement", name, "--out", str(self._folder)]
