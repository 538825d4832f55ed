"""`adpick simulate`."""

import json
import math
import os
from pathlib import Path

import click
import numpy as np

from adpick.bandit.counts import Floats
from adpick.cli.simulate_sale import simulate_sale
from adpick.errors import Invalid
from adpick.simulation.built_in import NAMED
from adpick.simulation.comparison import compare
from adpick.simulation.policies import POLICIES
from adpick.simulation.reader import load
from adpick.simulation.run import curve_rounds
from adpick.simulation.sales.spec import Sale

MAX_RUNS = 100_000
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _check_plot_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Refuses a bad path before the runs, which can take minutes."""
    if path is not None and path.suffix.lower() not in _PLOT_SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(_PLOT_SUFFIXES)}")
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"the directory {path.parent} does not exist")
    return path


@click.command(epilog=f"Built-in scenarios: {', '.join(NAMED)}.")
@click.argument("name", metavar="SCENARIO")
@click.option(
    "--policy",
    "policies",
    type=click.Choice(list(POLICIES)),
    multiple=True,
    help="A policy to run; repeat it for several.  [default: all, or thompson with --json]",
)
@click.option(
    "--runs", type=click.IntRange(1, MAX_RUNS), default=10, show_default=True, help="Per policy."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same figures.",
)
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes.  [default: one per CPU]")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_check_plot_path,
    help="Draw the regret curves in this file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each run's regret as JSON.")
def simulate(
    name: str,
    policies: tuple[str, ...],
    runs: int,
    seed: int,
    jobs: int | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Compare the clicks that policies lose on SCENARIO, a built-in name or a TOML file.

    If it has campaigns, show what each of them would get.
    """
    try:
        scenario = load(name)
    except Invalid as error:
        raise click.ClickException(str(error)) from None
    jobs = jobs or os.cpu_count() or 1
    if isinstance(scenario, Sale):
        if plot is not None:
            raise click.UsageError("--plot draws regret, which is not measured for campaigns")
        click.echo(simulate_sale(scenario, policies, runs, seed, jobs, as_json=as_json))
        return
    chosen = policies or (["thompson"] if as_json else [*POLICIES])
    results = compare(scenario, chosen, runs, seed, jobs)

    title = f"{name}: rounds {scenario.rounds:,}, batch {scenario.batch:,}, runs {runs:,}"
    if as_json:
        regrets = {policy: curves[:, -1].tolist() for policy, curves in results.items()}
        click.echo(json.dumps({"regret": regrets[chosen[0]], "policies": regrets}))
    else:
        click.echo(f"{title}\n\n{_table(results)}")
    if plot is not None:
        # Matplotlib takes longer to import than a small scenario takes to run.
        from adpick.simulation.plot import save_regret_plot

        unit = "revenue" if scenario.bids or scenario.bid_spread else "clicks"
        unit = "value" if scenario.conversions else unit
        try:
            save_regret_plot(plot, title, unit, curve_rounds(scenario), results)
        except OSError as error:
            raise click.ClickException(f"cannot write {plot}: {error.strerror}") from None


def _table(results: dict[str, Floats]) -> str:
    lines = [f"{'policy':<15}{'mean regret':>13}{'standard error':>16}{'99th percentile':>17}"]
    for policy, curves in results.items():
        regrets, runs = curves[:, -1], len(curves)
        error = f"{regrets.std(ddof=1) / math.sqrt(runs):,.1f}" if runs > 1 else "-"
        worst = np.percentile(regrets, 99)
        lines.append(f"{policy:<15}{regrets.mean():>13,.1f}{error:>16}{worst:>17,.1f}")
    return "\n".join(lines)
