"""Runs campaigns through weeks of real traffic, and compares them with the best allocation.

TRAFFIC is a CSV file with a heading, and a row of time and count for each half hour from a
midnight on, such as realKnownCause/nyc_taxi.csv of github.com/numenta/NAB.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.optimize import linprog

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.choice.decision import EMPTY
from adpick.definitions import Policy
from adpick.reporting.ratio import Amounts, NoEstimate, ratio
from adpick.simulation.built_in import BUDGETS, SOLD
from adpick.simulation.sales.run import STEPS_A_DAY, SaleRun
from adpick.simulation.sales.spec import AdSpec, CampaignSpec, Change, Sale
from adpick.simulation.scenario import AttributeSpec
from adpick.simulation.store import Events, Late
from adpick.store.reports import Stratum

# The method was tuned on the first 7 weeks, with seeds below 100.
FIRST_WEEK, SEED = 8, 100
_HALF_HOURS_A_WEEK, _REQUESTS = 336, 280_000
_LEARNING_DAYS = 4


def _with(sale: Sale, *changes: dict[str, Any], **others: Any) -> Sale:
    """Changes the first campaigns, in order."""
    changed = [each.model_copy(update=its) for each, its in zip(sale.campaigns, changes)]  # noqa: B905
    campaigns = (*changed, *sale.campaigns[len(changes) :])
    return sale.model_copy(update={"campaigns": campaigns} | others)


def _scaled(sale: Sale, factor: float, days: slice = slice(None)) -> Sale:
    traffic = np.reshape(sale.traffic, (sale.days, -1))
    traffic[days] *= factor
    return sale.model_copy(update={"traffic": tuple(traffic.ravel().tolist())})


def _quiet(sale: Sale) -> Sale:
    return _with(_scaled(sale, 0.012), *({"goal": goal} for goal in (672, 336, 100)))


def _beside_priced(sale: Sale) -> Sale:
    """The goals have no price, so all the revenue is what the allocation leaves to the others."""
    remnant = CampaignSpec(id="remnant", rate=0.02, cpm=8.0)
    ads = tuple(AdSpec(rate=0.02, bid=bid) for bid in (0.3, 0.4, 0.5))
    return sale.model_copy(update={"campaigns": (*sale.campaigns, remnant), "ads": ads})


_PAUSE = Change(day=5, status="paused"), Change(day=8, status="active")
VARIANTS: dict[str, Callable[[Sale], Sale]] = {
    "sold": lambda sale: sale,
    "priced": lambda sale: _with(sale, {"cpm": 4.0}, {"cpc": 0.4}, {"cpm": 9.0}),
    "targeted": lambda sale: _with(sale, {}, {"only": {"audience": (2,)}}),
    "late-start": lambda sale: _with(sale, {}, {"first_day": 8}),
    "pause": lambda sale: _with(sale, {"changes": _PAUSE}),
    "changed-goal": lambda sale: _with(
        sale, *({"changes": (Change(day=8, goal=goal),)} for goal in (42_000, 42_000))
    ),
    "halved": partial(_scaled, factor=0.5, days=slice(7, None)),
    "overbooked": lambda sale: _with(sale, *({"goal": n} for n in (196_000, 126_000, 28_000))),
    "ten-an-hour": _quiet,
    "beside-priced": _beside_priced,
}


class Pipe(Late):
    """Sends clicks on `every` so many hours. On each third day it has an `outage` from noon.

    The clicks of those hours are `resent` so many hours after it is mended.
    """

    def __init__(self, every: float = 0, outage: int = 0, resent: float = 0) -> None:
        super().__init__()
        self._every, self._outage, self._resent = (
            hours * STEPS_A_DAY / 24 for hours in (every, outage, resent)
        )

    def add(self, events: Events, arrivals: Ints) -> None:
        steps = np.ceil((arrivals + 1) / (self._every or 1)) * (self._every or 1) - 1
        broken_for = (steps - 2.5 * STEPS_A_DAY) % (3 * STEPS_A_DAY)
        steps += np.where(broken_for < self._outage, self._outage - broken_for + self._resent, 0)
        super().add(events[steps < np.inf], steps[steps < np.inf].astype(np.intp))


# How clicks come: their own mean delay in minutes, and the pipe that they then go through.
CLICKS: dict[str, tuple[int, Callable[[], Late]]] = {
    "prompt": (0, Late),
    "hour-late": (60, Late),
    "six-hourly": (0, partial(Pipe, every=6)),
    "nightly": (0, partial(Pipe, every=24)),
    "held-up": (60, partial(Pipe, outage=8)),
    "resent": (60, partial(Pipe, outage=8, resent=6)),
    "lost": (60, partial(Pipe, outage=8, resent=np.inf)),
}
# The ads beside a small budget with a low rate, whose clicks are prompt.
RARE = {"rare": (AdSpec(rate=0.02),), "rare-alone": ()}
_RARE = CampaignSpec(id="rare", rate=0.001, cpc=0.5, daily_budget=5)


class Figures(NamedTuple):
    # The least and the greatest share of a goal that was delivered.
    least: float
    most: float
    # The furthest that any campaign was from its even line at a midnight, as a share of its goal.
    off_line: float
    # Expected clicks, or revenue, over the best allocation's; and the same for a random throttle.
    earned: float
    throttle: float
    # The last day on which a campaign was first found behind, or 0 if none was.
    behind: int


def weeks_of(path: Path, sale: Sale, run: int) -> Sale:
    """Each run has a fortnight of its own, as far as they go."""
    counts = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    fortnights = (len(counts) // _HALF_HOURS_A_WEEK - FIRST_WEEK) // 2
    first = (FIRST_WEEK + 2 * (run % fortnights)) * _HALF_HOURS_A_WEEK
    counts = counts[first : first + 2 * _HALF_HOURS_A_WEEK]
    traffic = tuple((counts * _REQUESTS / counts.sum()).tolist())
    return sale.model_copy(update={"traffic": traffic, "traffic_minutes": 30})


def best_allocation(requests: Floats, worth: Floats, eligible: Bools, owed: Floats) -> float:
    """A linear program. Tables are by kind of request and row, and the first rows are `owed`."""
    kinds, ads = worth.shape
    best = linprog(
        -worth.ravel(),
        np.kron(np.eye(kinds), np.ones(ads)),
        requests,
        np.kron(np.ones(kinds), np.eye(ads))[: len(owed)],
        owed,
        [(0, None if allowed else 0) for allowed in eligible.ravel()],
    )
    assert best.fun is not None, best.message
    return -best.fun


def random_throttle(requests: Floats, worth: Floats, eligible: Bools, owed: Floats) -> float:
    """Each goal takes just enough of its requests at random, and the best other ad the rest."""
    goals = len(owed)
    shares = eligible[:, :goals] * owed / (requests @ eligible[:, :goals])
    others = (worth * eligible)[:, goals:].max(axis=1) * (1 - shares.sum(axis=1))
    return float(requests @ ((shares * worth[:, :goals]).sum(axis=1) + others))


def off_line(spec: CampaignSpec, delivered: Floats) -> float:
    """After a change, the line runs from where the campaign stood."""
    goal, is_active, on_line, furthest = spec.goal or 0, True, 0.0, 0.0
    for day, so_far in enumerate(delivered.cumsum(), 1):
        for change in (each for each in spec.changes if each.day == day):
            goal, is_active = change.goal or goal, change.status != "paused"
            on_line = so_far - delivered[day - 1]
        if is_active and day >= spec.first_day:
            on_line += (goal - on_line) / (len(delivered) - day + 1)
            furthest = max(furthest, abs(so_far - on_line) / goal)
    return furthest


class Batch(NamedTuple):
    step: int
    # By request and row: the true rates, and whether the ad is targeted at it and in its flight.
    rates: Floats
    eligible: Bools
    # By request.
    rows: Ints
    clicked: Bools
    held_out: Bools


class WatchedRun(SaleRun):
    def batches(self) -> list[Batch]:
        """Plays the run."""
        self._batches: list[Batch] = []
        self.play()
        return self._batches

    def serve(self, step: int, now_ms: int, contexts: Ints, kinds: Ints) -> tuple[Ints, Bools]:
        rows, clicked = super().serve(step, now_ms, contexts, kinds)
        held_out = [
            choice.overrides is not None and request in choice.overrides.held_out
            for choice in self.service.choices
            for request in range(len(choice.entries))
        ]
        states = [self.catalogue.state(row, now_ms) for row in range(len(self.prices))]
        eligible = self.targeted(contexts)[kinds] & np.isin(states, ("serving", "capped"))
        rates = self.rates(contexts)[kinds]
        self._batches.append(Batch(step, rates, eligible, rows, clicked, np.array(held_out)))
        return rows, clicked


def play_goals(sale: Sale, policy: Policy, seed: int, run: int) -> Figures:
    game, ads = WatchedRun(sale, policy, seed, run), len(sale.all_ads)
    goals = sum(each.goal is not None for each in sale.campaigns)
    for_revenue = any(ad.bid for ad in sale.ads)
    kinds, earned = Counter[tuple[float, ...]](), 0.0
    for batch in game.batches():
        if batch.step >= _LEARNING_DAYS * STEPS_A_DAY:
            worth = batch.rates * game.click_prices + game.prices if for_revenue else batch.rates
            served = np.flatnonzero(batch.rows != EMPTY)
            earned += worth[served, batch.rows[served]].sum()
            kinds.update(map(tuple, np.hstack((worth, batch.eligible)).tolist()))

    table, daily = np.array([*kinds]), game.accounts.selections[:, :goals]
    owed = daily[_LEARNING_DAYS:].sum(axis=0)
    problem = np.array([*kinds.values()], float), table[:, :ads], table[:, ads:] > 0, owed
    best = best_allocation(*problem)
    shares = daily.sum(axis=0) / [each.goal for each in game.catalogue.settings.campaigns[:goals]]
    return Figures(
        shares.min(),
        shares.max(),
        max(map(off_line, sale.campaigns, daily.T)),
        earned / best,
        random_throttle(*problem) / best,
        max(game.behind_since.values(), default=0),
    )


def play_budgets(
    sale: Sale, policy: Policy, seed: int, run: int, pipe: Callable[[], Late] = Late
) -> tuple[Floats, Floats]:
    """By day and campaign: its spend over its budget, and how far it strayed from the traffic.

    That is the widest gap between the shares of the day's spend and of its requests so far.
    """
    game, count = WatchedRun(sale, policy, seed, run), len(sale.campaigns)
    game.clicks = pipe()
    # By step: each campaign's clicks, and then the requests.
    steps = np.zeros((sale.days * STEPS_A_DAY, count + 1))
    for batch in game.batches():
        clicks = np.bincount(batch.rows[batch.clicked], minlength=count)[:count]
        steps[batch.step] += *clicks, len(batch.rows)
    so_far = steps.reshape(sale.days, STEPS_A_DAY, -1).cumsum(axis=1)
    shares = so_far / so_far[:, -1:].clip(1)
    spent = game.accounts.spend[:, :count] / [each.daily_budget or 0.0 for each in sale.campaigns]
    return spent.astype(float), abs(shares[..., :count] - shares[..., count:]).max(axis=1)


# No ad is better than another for anyone, but audiences differ, and one goal wants the best.
IDENTICAL = Sale(
    days=2,
    traffic=(100, 400, 2_400, 2_000, 3_000, 2_100),
    traffic_minutes=240,
    campaigns=(
        CampaignSpec(id="large", rate=0.05, goal=8_000, cpm=4.0),
        CampaignSpec(id="targeted", rate=0.05, goal=2_000, only={"audience": (2,)}),
        CampaignSpec(id="clicks", rate=0.05, cpc=0.5, daily_budget=20),
    ),
    ads=(AdSpec(rate=0.05),) * 2,
    context={"audience": AttributeSpec(values=2, level=0.8)},
    holdout=0.2,
)


def finds_lift(policy: Policy, seed: int, run: int) -> bool:
    """Whether the interval leaves out no lift at any of a look an hour."""
    sums = np.zeros((2, 2), int)
    for batch in WatchedRun(IDENTICAL, policy, seed, run).batches():
        np.add.at(sums, (batch.held_out.astype(int), batch.clicked.astype(int)), 1)
        if batch.step % 6 == 5:
            strata = {
                Stratum(group, IDENTICAL.holdout, 0): Amounts(misses + clicks, *[clicks] * 3)
                for group, (misses, clicks) in zip(
                    ("policy", "holdout"), sums.tolist(), strict=True
                )
            }
            try:
                _, low, high = ratio(strata)
            except NoEstimate:
                continue
            if not low <= 1 <= high:
                return True
    return False


@click.command(help=__doc__)
@click.argument("traffic", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice([*VARIANTS, *CLICKS, *RARE, "lift"]))
@click.option("--policy", "policies", type=click.Choice(["adaptive", "thompson"]), multiple=True)
@click.option("--runs", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--lift-runs", type=click.IntRange(min=1), default=40, show_default=True)
@click.option("--seed", default=SEED, show_default=True)
def main(
    traffic: Path,
    names: tuple[str, ...],
    policies: tuple[Policy, ...],
    runs: int,
    lift_runs: int,
    seed: int,
) -> None:
    for policy in policies or ("adaptive", "thompson"):
        for name in names or (*VARIANTS, *CLICKS, *RARE, "lift"):
            if name == "lift":
                found = sum(finds_lift(policy, seed, run) for run in range(lift_runs))
                line = f"found in {found} of {lift_runs} runs"
            elif name not in VARIANTS:
                delay, pipe = CLICKS.get(name, CLICKS["prompt"])
                late = BUDGETS.model_copy(update={"click_delay_minutes": delay})
                if name in RARE:
                    late = late.model_copy(update={"campaigns": (_RARE,), "ads": RARE[name]})
                sales = [weeks_of(traffic, late, run) for run in range(runs)]
                days = [play_budgets(it, policy, seed, run, pipe) for run, it in enumerate(sales)]
                spent, strayed = np.concatenate(days, axis=2)
                line = (
                    f"spent on the first day {_spread(spent[0])}, later {_spread(spent[1:])}  "
                    f"off the traffic {strayed.mean():.1%} (at most {strayed.max():.1%})"
                )
            else:
                sales = [VARIANTS[name](weeks_of(traffic, SOLD, run)) for run in range(runs)]
                each = [play_goals(sale, policy, seed, run) for run, sale in enumerate(sales)]
                line = _summary(*np.array(each).T)
            click.echo(f"{policy:10}{name:15}{line}")


def _spread(shares: Floats) -> str:
    return f"{shares.mean():.3f} ({shares.min():.3f} to {shares.max():.3f})"


def _summary(*columns: Floats) -> str:
    least, most, off, earned, throttle, behind = columns
    return (
        f"delivered {least.min():.2%} to {most.max():.2%}  apart {(most - least).max():.1%}  "
        f"off the line {off.max():.1%}  "
        f"of the best {earned.mean():.3f} (least {earned.min():.3f})  "
        f"throttle {throttle.mean():.3f}  behind on days {behind.astype(int).tolist()}"
    )


if __name__ == "__main__":
    main()
