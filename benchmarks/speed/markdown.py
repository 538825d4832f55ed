"""The benchmark's results as Markdown."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

from benchmarks.speed.rows import WORKER_MEGABYTES_LIMIT, Goal, Row, Run, Samples

_COLUMNS = ["", "adpick", "baseline", "ratio", "range", "must reach", "aim", "Redis CPU a request"]


def table(results: Mapping[Row, Samples]) -> str:
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(list(_cells(*each)) for each in results.items())]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def notes(results: Mapping[Row, Samples], worker_megabytes: float | None) -> Iterator[str]:
    runs = [each for samples in results.values() for each in samples.items()]
    if ceilings := [each.rate for run, made in runs if run.target == "ceiling" for each in made]:
        yield f"The ceiling is {median(ceilings):,.0f} requests a second."
    if worker_megabytes is not None:
        verdict = _verdict(worker_megabytes < WORKER_MEGABYTES_LIMIT)
        yield (
            f"With 100,000 ads, a worker holds {worker_megabytes:.0f} MB "
            f"(under {WORKER_MEGABYTES_LIMIT} MB: {verdict})."
        )


def machine(redis_program: str) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    redis = subprocess.check_output([redis_program, "--version"], text=True).partition(" sha")[0]
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), "
        f"Python {platform.python_version()}, {redis.replace(' server v=', ' ')}"
    )


def _cells(row: Row, samples: Samples) -> Iterator[str]:
    def figure(run: Run) -> str:
        value = median(row.figures(run, samples))
        return f"{value:,.0f}/s" if row.figure == "rate" else f"{value:.2f} ms"

    def goal_cell(goal: Goal | None) -> str:
        if goal is None:
            return ""
        verdict = _verdict(row.meets(goal, samples))
        if goal.of == row.baseline:
            return f"{'≥' if row.figure == 'rate' else '≤'} {goal.multiple:g} ×: {verdict}"
        reached = median(row.multiples_of(goal.of, samples))
        return f"{goal.multiple:.0%} of the {goal.of.target}: {verdict} ({reached:.0%})"

    yield row.title
    yield figure(row.adpick)
    baseline = row.baseline.load.name if row.baseline.target == "adpick" else row.baseline.target
    yield f"{figure(row.baseline)} ({baseline.replace('-', ' ')})"
    multiples = row.multiples_of(row.baseline, samples)
    yield f"{median(multiples):.2f} ×"
    yield f"{min(multiples):.2f} to {max(multiples):.2f}"
    yield goal_cell(row.must)
    yield goal_cell(row.aim)
    yield f"{median(each.redis_cpu_us for each in samples[row.adpick]):.0f} µs"


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
