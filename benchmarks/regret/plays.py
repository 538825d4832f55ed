"""One simulated run, with what the regret benchmark judges it by."""

import copy
from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats
from adpick.reporting.rough import rough_attributes, rough_slots
from adpick.simulation.player import MakePlayer, Service
from adpick.simulation.run import Run
from adpick.simulation.scenario import Scenario

# After a trouble, the best ad must have most of the last RECOVERY_STEP of these requests.
RECOVERY, RECOVERY_STEP = 60_000, 5_000
# The dashboard says from here on that an attribute matters.
MATTERS = 0.2
# Some worlds change in their very last round, so the figures are read a little before.
_READ_AT = 0.97


class Figures(NamedTuple):
    """Those that are marked rough are left out."""

    # The share of the ads whose 95% interval holds the true rate.
    covered: float
    # For each later slot, its factor over the true one.
    slots: list[float]
    # For each attribute with no effect, whether it is said to matter.
    false_alarms: list[bool]


class Result(NamedTuple):
    regret: float
    # What the last third earned, over what the best pages would have.
    late_share: float
    # The same after the first week, where there are conversions.
    settled_share: float
    recovered: bool
    figures: Figures | None


def play(scenario: Scenario, make_player: MakePlayer, seed: int, run: int) -> Result:
    game, recovered = Run(scenario, make_player, seed, run), False
    if (trouble := scenario.trouble) and scenario.rates:
        end = trouble.start + trouble.length + RECOVERY
        game.play(end - RECOVERY_STEP)
        before = _selections(game)
        game.play(end)
        recovered = (_selections(game) - before)[game.world.rates.argmax()] > RECOVERY_STEP / 2
    if scenario.conversions:
        game.play(7 * scenario.rounds_per_day)
    settled = game.regret, game.world.possible
    game.play(scenario.rounds * 2 / 3)
    late = game.regret, game.world.possible
    game.play(scenario.rounds * _READ_AT)
    figures = _read_figures(game, game.player) if isinstance(game.player, Service) else None
    game.play(scenario.rounds)
    return Result(game.regret, _share(game, *late), _share(game, *settled), recovered, figures)


def _share(game: Run, regret: float, possible: float) -> float:
    """What was earned since the run stood at these, over the best."""
    return 1.0 - (game.regret - regret) / (game.world.possible - possible)


def _selections(game: Run) -> Floats:
    return game.player.store.evidence.all_counts().selections


def _read_figures(game: Run, player: Service) -> Figures:
    world, scenario = game.world, game.world.scenario
    model, evidence = player.model, player.store.evidence
    rows = np.arange(evidence.rows)
    visitors = copy.deepcopy(world.visitors).draw(20_000) if world.visitors else None
    rates = world.rates_for(visitors)
    if world.shoppers and model.settings.objective == "value":
        rates = rates * world.shoppers.worth(rates)
    rates = rates.mean(axis=0) * scenario.slots[0]
    low, high = model.belief(evidence, rows).quantile(np.array([[0.025], [0.975]]))

    factors = model.slot_factors(evidence)
    errors = factors * scenario.slots[0] / scenario.slots[: len(factors)]
    is_rough = rough_slots(model, evidence)
    matter = {
        name
        for name, attribute in scenario.attributes.items()
        if attribute.affinity or attribute.factors
    }
    matter |= {name for pair in scenario.pairs for name in pair.of}
    matter |= {name for label in scenario.labels.values() for name in label.affinity}
    learnt = model.describe_context(evidence, rows)
    return Figures(
        covered=float(np.mean((low <= rates) & (rates <= high))),
        slots=[errors[slot] for slot in range(1, len(errors)) if not is_rough[slot]],
        false_alarms=[
            attribute.importance >= MATTERS and not rough
            for attribute, rough in zip(
                learnt, rough_attributes(model, evidence, learnt), strict=True
            )
            if attribute.name not in matter
        ],
    )
