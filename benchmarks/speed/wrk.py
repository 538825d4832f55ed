"""One run of wrk."""

import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

_SCRIPT = Path(__file__).with_name("load.lua")


class BenchmarkFailed(Exception):
    """A server answered wrongly, so its speed means nothing."""


@dataclass(frozen=True)
class WrkResult:
    replies: int
    # Up to the last reply, since a run may use up its bodies early.
    seconds: float
    median_ms: float
    p99_ms: float


def run_wrk(
    url: str,
    key: str,
    bodies: Iterable[object],
    *,
    seconds: int,
    connections: int,
    each_once: bool = False,
    save_decision_ids: Path | None = None,
) -> WrkResult:
    with tempfile.NamedTemporaryFile() as lines:
        lines.writelines(orjson.dumps(body) + b"\n" for body in bodies)
        lines.flush()
        command = [
            *("wrk", "--threads", "1", "--connections", str(connections)),
            *("--duration", f"{seconds}s", "--timeout", "30s", "--script", str(_SCRIPT)),
            *("--header", "Content-Type: application/json"),
            *("--header", f"Authorization: Bearer {key}"),
            *(url, "--", lines.name, "once" if each_once else "cycle"),
            *([str(save_decision_ids)] if save_decision_ids else []),
        ]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    _, found, figures = finished.stdout.partition("RESULT ")
    if finished.returncode or not found:
        raise BenchmarkFailed(f"wrk failed on {url}: {finished.stdout}{finished.stderr}")
    replies, elapsed, median_us, p99_us, lost, bad, first_bad = figures.split(" ", 6)
    if int(bad):
        raise BenchmarkFailed(f"{url}: {bad} bad replies of {replies}, first {first_bad.strip()}")
    if int(lost) or not int(replies):
        raise BenchmarkFailed(f"{url} gave {replies} replies, with {lost} socket errors")
    return WrkResult(int(replies), float(elapsed), int(median_us) / 1000, int(p99_us) / 1000)
