"""What the adaptive policy and an open dashboard cost `/select`, as ratios within one run.

Run `python -m benchmarks.extras` on a quiet machine. It needs Redis, wrk and Chromium.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean

import click
from playwright.sync_api import Browser, sync_playwright

from benchmarks.speed import loads
from benchmarks.speed.loads import Load
from benchmarks.speed.stage import Stage
from harness.servers import CHROMIUM_OFF_THE_NETWORK

_ADAPTIVE_LOADS = (loads.SELECT_10, loads.SELECT_5000, loads.BIDS_500)


@click.command()
def main() -> None:
    """Print `/select`'s rate with each extra over its rate without."""
    chromium = shutil.which("chromium")
    if not (chromium and shutil.which("wrk")):
        raise click.ClickException("Needs wrk and Chromium: sudo apt-get install wrk chromium")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:
        stage = Stage(processes, Path(folder), loads.Setup())
        for load in _ADAPTIVE_LOADS:
            ratio = _ratio(stage, load, partial(_adaptive, stage, load), repeats=4, seconds=2)
            click.echo(f"adaptive over thompson, {load.name}: {ratio:.0%}")
        playwright = processes.enter_context(sync_playwright())
        browser = playwright.chromium.launch(
            executable_path=chromium, args=CHROMIUM_OFF_THE_NETWORK
        )
        load = loads.SELECT_5000
        # Long enough for several polls.
        ratio = _ratio(
            stage, load, partial(_dashboard, stage, load, browser), repeats=8, seconds=12
        )
        click.echo(f"dashboard open over closed, {load.name}: {ratio:.0%}")


def _ratio(
    stage: Stage,
    load: Load,
    extra: Callable[[], AbstractContextManager[None]],
    repeats: int,
    seconds: int,
) -> float:
    stage.measure("adpick", load, 1)  # warm up
    plain_rates, extra_rates = [], []
    for _ in range(repeats):
        plain_rates.append(stage.measure("adpick", load, seconds).rate)
        with extra():
            extra_rates.append(stage.measure("adpick", load, seconds).rate)
    return mean(extra_rates) / mean(plain_rates)


@contextmanager
def _adaptive(stage: Stage, load: Load) -> Iterator[None]:
    stage.set_policy(load, "adaptive")
    yield
    stage.set_policy(load, "thompson")


@contextmanager
def _dashboard(stage: Stage, load: Load, browser: Browser) -> Iterator[None]:
    with browser.new_page() as page:
        page.add_init_script(
            f"sessionStorage.setItem('adpick-admin-key', {json.dumps(stage.admin_key)})"
        )
        page.goto(f"{stage.url}/?placement={load.placements[0].name}")
        page.get_by_role("button", name="Pause").first.wait_for()
        yield


if __name__ == "__main__":
    main()
