"""Sets conversions up as the regression that clicks are, with the clicks' weights as offsets.

An offset multiplies the trials. Each selection is TRIALS of them, which makes the regression a
Poisson one, so a selection may have several conversions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import tabulate
from adpick.bandit.adaptive.cells import Cells
from adpick.bandit.adaptive.conversions import Conversions
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import DELAY_EDGES, PRIORS, Periods
from adpick.bandit.adaptive.terms import find_lines
from adpick.bandit.counts import Bools, Floats

TRIALS = 1000.0
_STEPS = 3
# A period is taken to have at least the conversions that come within this share of its age.
_EARLY = 0.25
_LEAST_ARRIVED = 1e-3


class Exposure(NamedTuple):
    periods: Periods
    cells: Cells
    slopes: list[float]
    # By period, the conversions that are still to come for each that has.
    to_come: Floats
    # By row, the trials that one more selection is.
    latest: Floats


def expose(
    memory: Memory,
    conversions: Conversions,
    successes: Floats,
    fit: Fit,
    now_ms: int,
    closed_ms: int,
) -> Exposure:
    """Takes the successes by cell of `conversions`, and the clicks' fit."""
    periods, own = memory.periods, conversions.cells
    selections = _selections(periods, closed_ms)
    converted = tabulate(own.periods, own.rows, successes, selections.shape)
    traced = successes * _have_trials(conversions, memory.cells)
    cells = _joined(memory.cells, conversions, traced)

    def arrived(exposures: Floats) -> Floats:
        ages = now_ms - np.append(periods.starts[1:], periods.latest)
        return _arrived(converted, selections * exposures, ages, conversions.delays)

    slopes: list[float] = []
    by_cell, by_period = np.ones(len(cells)), np.ones_like(selections)
    if periods.totals()[1] > successes.sum():
        # The ads' log odds of a click in each period, over an unknown ad's.
        history = fit.log_odds - fit.levels[:, None]
        history += click_intercepts(memory)[:-1] - history[-1]
        ripe = arrived(np.exp(history))[:, None]
        slopes, by_cell = _follow_terms(memory, cells, (ripe * np.exp(history)))
        by_period = _means(cells, by_cell, selections.shape)
        exposures = (selections * ripe * by_period * np.exp(history - history[-1])).sum(axis=0)
        tables = (each[None] for each in (history[-1], converted.sum(axis=0), exposures))
        slopes.insert(0, _slope(*tables, axes=(1,)))
        by_period *= np.exp(slopes[0] * history)
        by_cell *= np.exp(slopes[0] * history)[cells.periods, cells.rows]

    shares = arrived(by_period)
    cells.counts[1] *= TRIALS * by_cell * shares[cells.periods]
    trials = TRIALS * selections * by_period * shares[:, None]
    in_cells = (
        tabulate(own.periods, own.rows, traced, selections.shape) if len(cells) else converted
    )
    exposed = Periods(
        numbers=periods.numbers,
        counted=np.array((converted.sum(axis=0), trials.sum(axis=0))),
        table=np.array((in_cells, trials)),
        untraced=converted - in_cells,
        changes=np.zeros_like(periods.changes),
        starts=periods.starts,
        latest=periods.latest,
    )
    return Exposure(
        exposed, cells, slopes, np.maximum(1.0 / shares - 1.0, 0.0), TRIALS * by_period[-1]
    )


def click_intercepts(memory: Memory) -> Floats:
    """The ads' log odds of a click, over those of an unknown ad, whose column is the last."""
    log_odds = np.log(np.divide(*memory.estimates.believed))
    return np.asarray(log_odds - log_odds[-1])


def _selections(periods: Periods, closed_ms: int) -> Floats:
    """By period and row. Puts back those that merging took from periods with few clicks."""
    table: Floats = periods.table[1].copy()
    table[PRIORS] = 0.0
    closed = table * (periods.starts < closed_ms)[:, None]
    dropped = np.maximum(periods.counted[1] - table.sum(axis=0), 0.0)
    return np.asarray(table + closed * dropped / (closed.sum(axis=0) + 1e-9))


def _have_trials(conversions: Conversions, cells: Cells) -> Bools:
    """Selections from before there was a journal, a context or a second slot are in no cell."""
    own = conversions.cells
    wanted = own.rows << 16 | np.vstack((own.periods, conversions.slots, own.features[1:]))
    known = cells.rows << 16 | np.vstack((cells.periods, cells.features))
    return np.asarray(np.all(list(map(np.isin, wanted, known)), axis=0))


def _joined(of_clicks: Cells, conversions: Conversions, successes: Floats) -> Cells:
    """The clicks' cells, with these successes in place of the clicks."""
    cells = replace(of_clicks, counts=of_clicks.counts * [[0.0], [1.0]])
    own, kept = conversions.cells, np.flatnonzero(successes)
    features = np.vstack((conversions.slots, own.features[1:])).take(kept, 1)
    cells.add(own.rows[kept], features, own.periods[kept], np.outer((1.0, 0.0), successes[kept]))
    return cells


def _means(cells: Cells, by_cell: Floats, shape: tuple[int, ...]) -> Floats:
    """By period and row, over the trials. What has no cells gets the mean of all."""
    trials = cells.counts[1]
    usual = (trials @ by_cell + 1e-9) / (trials.sum() + 1e-9)
    sums, sizes = (
        tabulate(cells.periods, cells.rows, t, shape) for t in (trials * by_cell, trials)
    )
    return np.asarray((sums + 1e-9 * usual) / (sizes + 1e-9))


def _follow_terms(memory: Memory, cells: Cells, weights: Floats) -> tuple[list[float], Floats]:
    """Each later term's slope, and what all terms multiply each cell's trials by.

    `weights` has what else multiplies them, by period and row.
    """
    terms, rows = memory.terms, cells.rows
    all_lines = list(zip(terms, find_lines(terms, memory.vocabulary, cells.features), strict=True))
    logs = np.zeros(len(cells))
    for term, lines in all_lines:
        logs += term.shared[lines] + term.affinities[lines, rows]
    slopes, trials = [], cells.counts[1] * weights[cells.periods, rows]
    for term, lines in all_lines[1:]:
        logs -= (affinities := term.affinities[lines, rows])
        counts = cells.counts[0], trials * np.exp(logs)
        tables = (tabulate(lines, rows, each, term.affinities.shape) for each in counts)
        slopes.append(_slope(term.affinities.astype(float), *tables, axes=(0, 1)))
        logs += slopes[-1] * affinities
    return slopes, np.exp(logs)


def _slope(
    effects: Floats, conversions: Floats, exposures: Floats, *, axes: tuple[int, ...]
) -> float:
    """How far the conversions follow these effects on clicks, from 0 to 1.

    It is a Poisson regression by line and row, with a free weight for each sum over one of `axes`.
    """
    slope, precision = constants.SLOPE, constants.SLOPE_SD**-2
    for _ in range(_STEPS):
        expected, contrasts = exposures * np.exp(slope * effects), effects
        for axis in axes:
            totals = expected.sum(axis, keepdims=True) + 1e-30
            expected *= conversions.sum(axis, keepdims=True) / totals
        damping = 1.0 / (1.0 + constants.AFFINITY_SD**2 * expected)
        weights = expected * damping + 1e-30
        for axis in axes:
            contrasts = contrasts - np.average(contrasts, axis, weights, keepdims=True)
        score = np.vdot(contrasts * damping, conversions - expected)
        score += precision * (constants.SLOPE - slope)
        slope = float(np.clip(slope + score / (np.vdot(weights, contrasts**2) + precision), 0, 1))
    return slope


def _arrived(conversions: Floats, exposures: Floats, ages: Floats, delays: Floats) -> Floats:
    """By period, the share of its conversions that it has had, taking the middle one's as 1.

    Later periods can only have had less, so it is an isotonic regression, given the ads' rates.
    The delays only bound it, since they say little once conversions come in lumps.
    """
    if not conversions.any():
        return np.ones(len(ages))
    by_period, by_ad, levels = conversions.sum(axis=1), conversions.sum(axis=0), np.ones(len(ages))
    least = np.interp(_EARLY * ages, DELAY_EDGES, delays.cumsum()) / (delays.sum() + 1e-9)
    least = np.maximum(least, _LEAST_ARRIVED)
    middle = by_period.cumsum().searchsorted(by_period.sum() / 2.0)
    for _ in range(_STEPS):
        exposed = levels @ exposures + 1e-30
        prior = constants.POOL_CLICKS / 4.0
        rates = (by_ad + prior) / (exposed + prior * exposed.sum() / by_ad.sum())
        expected = (exposures @ rates)[PRIORS + 1 :] + 1e-9
        levels[PRIORS + 1 :] = isotonic_regression(
            by_period[PRIORS + 1 :] / expected, weights=expected, increasing=False
        ).x
        levels = np.clip(levels / levels[middle], least, 1.0 / least[middle])
    return levels
