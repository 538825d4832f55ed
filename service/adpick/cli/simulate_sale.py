"""`adpick simulate`, for a scenario with campaigns."""

import json
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import cast, get_args

import click

from adpick.definitions import Policy
from adpick.simulation.comparison import play_runs
from adpick.simulation.sales.run import Outcome, outcomes
from adpick.simulation.sales.spec import Sale

_HEADINGS = ("goal", "delivered", "at worst", "clicks", "spend", "behind from")


def simulate_sale(
    sale: Sale, policies: Sequence[str], runs: int, seed: int, jobs: int, *, as_json: bool
) -> str:
    default = "adaptive" if sale.context else "thompson"
    chosen = cast(Sequence[Policy], policies or [default])
    if not {*chosen} <= {*get_args(Policy)}:
        raise click.UsageError("campaigns run only under the policies thompson and adaptive")
    results = play_runs({each: partial(outcomes, sale, seed, each) for each in chosen}, runs, jobs)
    if as_json:
        named = {
            policy: [{its_id: it._asdict() for its_id, it in run.items()} for run in its_runs]
            for policy, its_runs in results.items()
        }
        return json.dumps({"policies": named})
    return "\n\n".join(_table(policy, its_runs) for policy, its_runs in results.items())


def _table(policy: str, runs: list[dict[str, Outcome]]) -> str:
    rows = [(policy, _HEADINGS), *((name, _row([run[name] for run in runs])) for name in runs[0])]
    width = max(len(name) for name, _ in rows)
    return "\n".join(
        name.ljust(width) + "".join(cell.rjust(13) for cell in cells) for name, cells in rows
    )


def _row(runs: list[Outcome]) -> tuple[str, ...]:
    goal, days = runs[0].goal, [run.behind_since for run in runs if run.behind_since]
    return (
        "-" if goal is None else f"{goal:,}",
        f"{fmean(run.delivered for run in runs):,.0f}",
        f"{min(run.delivered for run in runs) / goal:.1%}" if goal else "-",
        f"{fmean(run.clicks for run in runs):,.0f}",
        f"{fmean(run.spend for run in runs):,.2f}",
        f"day {min(days)}" if days else "-",
    )
