"""The benchmark's results as Markdown."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from scipy.stats import binom

from benchmarks.speed.loads import SITE_MIX, SITE_TWO_WORKERS
from benchmarks.speed.rows import WORKER_MEGABYTES_LIMIT, Goal, Row, Run, Samples
from benchmarks.speed.stage import Figures

_COLUMNS = ["", "adpick", "baseline", "ratio", "range", "must reach", "aim", "Redis CPU a request"]


def table(rows: Sequence[Row], samples: Samples) -> str:
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(list(_cells(row, samples)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def notes(samples: Samples, worker_megabytes: float | None) -> Iterator[str]:
    if site := samples.get(Run("adpick", SITE_MIX)):
        carried = 1e6 / median(each.redis_cpu_us for each in site)
        yield f"One shard can carry {round(carried, -3):,.0f} requests a second of the site mix."
        if on_two := samples.get(Run("adpick", SITE_TWO_WORKERS)):
            yield from (_growth(count, site, on_two) for count in ("reviews", "refused_commits"))
    runs = samples.items()
    if ceilings := [each.rate for run, made in runs if run.target == "ceiling" for each in made]:
        yield f"The ceiling is {median(ceilings):,.0f} requests a second."
    if worker_megabytes is not None:
        verdict = _verdict(worker_megabytes < WORKER_MEGABYTES_LIMIT)
        yield (
            f"With 100,000 ads, a worker holds {worker_megabytes:.0f} MB "
            f"(under {WORKER_MEGABYTES_LIMIT} MB: {verdict})."
        )


def _growth(count: str, on_one: Sequence[Figures], on_two: Sequence[Figures]) -> str:
    """It has grown if two workers have more than their share of it, beyond chance."""
    counts = [round(sum(getattr(each, count) for each in runs)) for runs in (on_one, on_two)]
    requests = [sum(each.requests for each in runs) for runs in (on_one, on_two)]
    chance = binom.sf(counts[1] - 1, sum(counts), requests[1] / sum(requests))
    one, two = (f"{each:,} in {among:,}" for each, among in zip(counts, requests, strict=True))
    return (
        f"{count.replace('_', ' ').capitalize()}: {one} requests on one worker, and {two} on two "
        f"(no growth: {_verdict(chance > 0.05)})."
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
