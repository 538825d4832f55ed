"""Runs a new `cpc` campaign for five days in each of a grid of worlds, and gives spend ÷ budget."""

from collections.abc import Callable
from itertools import product

import click
import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.simulation.sales.run import STEPS_A_DAY, SaleRun
from adpick.simulation.sales.spec import AdSpec, CampaignSpec, Sale
from adpick.simulation.store import Events, Late
from benchmarks.pacing import CLICKS

# The method was tuned with seeds below 100.
SEED = 100
RATES, BUDGETS_IN_CLICKS = (0.001, 0.005, 0.02), (10, 100)
# The shares of a day's requests, by four hours.
_TRAFFIC = np.array((1, 2, 9, 8, 7, 3)) / 30


class Upload(Late):
    """Sends the clicks of so many whole `days`, so many `hours` after they have ended."""

    def __init__(self, days: int, hours: int = 0) -> None:
        super().__init__()
        self._steps, self._wait = days * STEPS_A_DAY, hours * STEPS_A_DAY // 24

    def add(self, events: Events, arrivals: Ints) -> None:
        super().add(events, (arrivals // self._steps + 1) * self._steps - 1 + self._wait)


PIPES: dict[str, tuple[int, Callable[[], Late]]] = {
    **{name: CLICKS[name] for name in ("prompt", "hour-late", "nightly")},
    "noon": (0, lambda: Upload(1, 12)),
    "second-day": (0, lambda: Upload(2)),
    "weekend": (0, lambda: Upload(3, 9)),
    "resent": CLICKS["resent"],
}


def spent(pipe: str, rate: float, budget: int, is_alone: bool, seed: int, days: int = 5) -> Floats:
    """By day. There are requests enough to spend the budget twice, and at least 10,000 a day."""
    delay, late = PIPES[pipe]
    sale = Sale(
        days=days,
        traffic=tuple(_TRAFFIC * max(2 * budget / rate, 10_000)),
        traffic_minutes=240,
        campaigns=(CampaignSpec(id="new", rate=rate, cpc=1, daily_budget=budget),),
        ads=() if is_alone else (AdSpec(rate=0.01),),
        click_delay_minutes=delay,
    )
    game = SaleRun(sale, "thompson", seed, 0)
    game.clicks = late()
    game.play()
    return np.asarray(game.accounts.spend[:, 0] / budget)


@click.command(help=__doc__)
@click.argument("pipes", nargs=-1, type=click.Choice([*PIPES]))
@click.option("--runs", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--seed", default=SEED, show_default=True)
@click.option("--rate", "rates", default=RATES, type=float, multiple=True, show_default=True)
def main(pipes: tuple[str, ...], runs: int, seed: int, rates: tuple[float, ...]) -> None:
    for pipe, budget in product(pipes or PIPES, BUDGETS_IN_CLICKS):
        worlds = product(rates, (True, False), range(seed, seed + runs))
        days = np.array([spent(pipe, rate, budget, alone, its) for rate, alone, its in worlds])
        means = " ".join(f"{mean:.2f}" for mean in days.mean(axis=0))
        click.echo(f"{pipe:11}{budget:4} clicks  mean by day {means}  worst day {days.max():.2f}")


if __name__ == "__main__":
    main()
