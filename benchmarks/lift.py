"""Looks at the lift 100 times in each of many simulated runs, and counts how often it misleads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import click
import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.reporting.ratio import Amounts, NoEstimate, Ratio, ratio
from adpick.store.reports import Stratum

LOOKS = 100
_LOOKS_A_DAY = 20
Strata = Mapping[Stratum, Amounts]
Estimator = Callable[[Strata], Ratio]


class World(NamedTuple):
    # The policy's true mean over the holdout's.
    gain: float = 1.0
    requests: int = 400_000
    rate: float = 0.01
    # The holdout's share, and a factor on all rates, in the first and second half of a run.
    holdout: tuple[float, float] = (0.05, 0.05)
    level: tuple[float, float] = (1.0, 1.0)
    # Three audiences, each with candidates of its own, in a mix that changes from night to day.
    targeted: bool = False
    # A click's mean delay, in looks.
    delay: float = 0.0
    # A visitor who clicks, clicks every slot, which is the worst case.
    slots: int = 1
    # Draws the sizes of rewards. With these, the gain is in their size and not in their rate.
    amounts: Callable[[np.random.Generator, int], Floats] | None = None
    # The mean number of conversions of a selection that has any, and the share that are refunded.
    repeats: float = 1.0
    refunds: float = 0.0


EVERYTHING = World(holdout=(0.3, 0.05), level=(0.5, 1.5), targeted=True, delay=3, slots=3)
SHOP = World(
    holdout=(0.3, 0.3),
    targeted=True,
    delay=_LOOKS_A_DAY,
    amounts=lambda rng, size: rng.lognormal(0, 1, size),
    repeats=2,
    refunds=0.3,
)
WORLDS = {
    "plain": World(),
    "targeted, nights, late clicks": World(targeted=True, delay=3),
    "the same, holdout and level changed": EVERYTHING._replace(slots=1),
    "the same, three slots": EVERYTHING,
    "a holdout of 0.5%": World(holdout=(0.005, 0.005)),
    "a rate of 60%": World(rate=0.6, requests=10_000),
    "prices from 0.1 to 2": World(amounts=lambda rng, size: rng.uniform(0.1, 2, size)),
    "log-normal amounts": World(amounts=lambda rng, size: rng.lognormal(0, 1.5, size)),
    "Pareto amounts, no variance": World(amounts=lambda rng, size: 1 + rng.pareto(1.5, size)),
    "amounts of either sign": World(amounts=lambda rng, size: rng.normal(1, 2, size)),
    "late conversions, five a selection": World(targeted=True, delay=_LOOKS_A_DAY, repeats=5),
    "late, uneven orders, and refunds": SHOP,
    "those orders, holdout and level changed": SHOP._replace(holdout=(0.3, 0.05), level=(0.5, 1.5)),
}


def arrivals(
    world: World, selected_at: Ints, gain: float, rng: np.random.Generator
) -> list[Floats]:
    """What arrives before each look: first rewards, amounts, and growth in selections' squares."""
    owners = np.arange(len(selected_at))
    if world.repeats > 1:
        owners = owners.repeat(rng.geometric(1 / world.repeats, len(owners)))
    times = selected_at[owners] + rng.exponential(world.delay, len(owners))
    amounts = gain * world.amounts(rng, len(owners)) if world.amounts else np.ones(len(owners))
    if world.refunds:
        back = np.flatnonzero(rng.random(len(owners)) < world.refunds)
        times = np.append(times, times[back] + rng.exponential(world.delay, len(back)))
        owners, amounts = np.append(owners, owners[back]), np.append(amounts, -amounts[back])
    order = np.lexsort((times, owners))
    owners, times, amounts = owners[order], times[order].astype(int), amounts[order]
    firsts, before = owners.searchsorted(owners), amounts.cumsum() - amounts
    columns = firsts == np.arange(len(owners)), amounts, squared(amounts, before - before[firsts])
    return [np.bincount(times, column, LOOKS)[:LOOKS].astype(float) for column in columns]


def squared(amounts: Floats, earlier: Floats) -> Floats:
    """What each amount adds to the square of its selection's total, which was `earlier`."""
    return amounts * (amounts + 2 * earlier)


def looks(world: World, rng: np.random.Generator) -> Iterator[Strata]:
    """The sums that the service would hold at each look."""
    daylight = np.sin(np.pi * np.arange(LOOKS) / _LOOKS_A_DAY) ** 2
    traffic, factors = np.ones((1, LOOKS)), np.ones((1, 1))
    if world.targeted:
        traffic = np.stack([0.1 + 0 * daylight, daylight, daylight**4])
        factors = np.array([[0.1], [1.0], [2.0]])
    second_half = (np.arange(LOOKS) >= LOOKS // 2).astype(int)
    shares = np.take(world.holdout, second_half)
    rates = world.rate * factors * np.take(world.level, second_half)
    requests = rng.multinomial(world.requests, traffic.ravel() / traffic.sum()).reshape(-1, LOOKS)
    held_out = rng.binomial(requests, shares)

    running = {}
    for group, served, gain in (
        ("policy", requests - held_out, world.gain),
        ("holdout", held_out, 1),
    ):
        clicks = rng.binomial(served, rates * (1 if world.amounts else gain)).sum(axis=0)
        for share in dict.fromkeys(world.holdout):
            selected_at = np.repeat(np.arange(LOOKS), clicks * (shares == share))
            sums = arrivals(world, selected_at, gain, rng)
            table = np.cumsum([served.sum(axis=0) * (shares == share), *sums], axis=1)
            for slot in range(world.slots):
                running[Stratum(group, share, slot)] = table.T.tolist()
    for look in range(LOOKS):
        yield {stratum: Amounts(*table[look]) for stratum, table in running.items()}


def share_of_runs(
    world: World,
    happens: Callable[[Ratio], bool],
    runs: int,
    seed: int,
    estimator: Estimator = ratio,
) -> float:
    """The share of runs in which it `happens` at any look."""

    def ever(run: int) -> bool:
        for strata in looks(world, np.random.default_rng([seed, run])):
            with suppress(NoEstimate):
                if happens(estimator(strata)):
                    return True
        return False

    return sum(map(ever, range(runs))) / runs


def misses(gain: float) -> Callable[[Ratio], bool]:
    return lambda found: not found.low <= gain <= found.high


def is_positive(found: Ratio) -> bool:
    return found.low > 1


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(WORLDS)))
@click.option("--runs", type=click.IntRange(min=1), default=400, show_default=True)
@click.option("--seed", default=0)
def main(names: tuple[str, ...], runs: int, seed: int) -> None:
    click.echo(f"{'':40}{'no lift: missed':>16}{'+50%: missed':>14}{'called positive':>17}")
    for name in names or WORLDS:
        world = WORLDS[name]
        better = world._replace(gain=1.5)
        click.echo(
            f"{name:40}{share_of_runs(world, misses(1), runs, seed):16.1%}"
            f"{share_of_runs(better, misses(1.5), runs, seed):14.1%}"
            f"{share_of_runs(better, is_positive, runs, seed):17.1%}"
        )


if __name__ == "__main__":
    main()
