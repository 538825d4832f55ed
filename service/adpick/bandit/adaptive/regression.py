"""Fits the weights of slots and audiences to all the cells, given the levels.

It is a logistic regression with a normal prior on each group of weights. Each step is Newton's,
solved by conjugate gradients, with a line search.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import solve, sum_by, tabulate
from adpick.bandit.adaptive.inheritance import inherit, intercept_priors
from adpick.bandit.adaptive.labels import Membership
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import Periods
from adpick.bandit.adaptive.pool import Pool
from adpick.bandit.adaptive.terms import Term, find_lines, list_keys, list_zone_slots
from adpick.bandit.adaptive.variances import (
    Derivatives,
    Group,
    Inherited,
    fit_variances,
    shared_variance,
)
from adpick.bandit.adaptive.vocabulary import ZONE
from adpick.bandit.counts import Floats, Ints

_SOLVER_TOLERANCE = 0.05
# Two steps that end this close together have reached the same fit.
_STANDSTILL = 0.025
_STEP_SIZES = 0.5 ** np.arange(12)
# The precision of a weight that must stay 0.
_PINNED = 1e18


class _Objective(NamedTuple):
    # By cell, weighted.
    clicks: Floats
    trials: Floats
    # By weight: the log prior's gradient at 0, and its curvature.
    pull: Floats
    precisions: Floats

    def log_posterior(self, weights: Floats, log_odds: Floats) -> float:
        prior = weights @ (self.pull - self.precisions * weights / 2.0)
        return float(self.clicks @ log_odds + self.trials @ special.log_expit(-log_odds) + prior)

    def derivatives(self, log_odds: Floats) -> Derivatives:
        """By cell."""
        rates = special.expit(log_odds)
        curvatures = self.trials * rates * (1.0 - rates)
        residuals = self.clicks - self.trials * rates
        return Derivatives(residuals, curvatures, curvatures * (1.0 - 2.0 * rates))


class Regression:
    """The weights are one vector: the intercepts, each term's weights, and the zones' slots.

    Cells that differ only in their period are one line of the design matrix, called a profile.
    """

    def __init__(self, memory: Memory, membership: Membership) -> None:
        cells, terms, vocabulary = memory.cells, memory.terms, memory.vocabulary
        self._cells, self._terms, self._ads = cells, terms, terms[0].affinities.shape[1]
        self._membership = membership
        # Zones and labels come with very many weights that have a click or none.
        self._is_sparse = ZONE in vocabulary.names or bool(membership)
        # Each cell's place in a table by period and row.
        self._at = cells.periods * self._ads + cells.rows
        self._counts = cells.counts / cells.dispersions()
        is_first = cells.firsts(cells.rows)
        self._profile_of, firsts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        self._rows, features = cells.rows[firsts], cells.features.take(firsts, 1)
        trials = sum_by(self._profile_of, cells.counts[1])
        list_keys(terms, vocabulary, features, trials)
        self._lines = find_lines(terms, vocabulary, features)
        self._traffic = [
            sum_by(lines, trials, len(term.keys))
            for term, lines in zip(terms, self._lines, strict=True)
        ]

        self._groups, entries = _lay_out(terms, self._lines, self._rows)
        self._zone_slots, end = memory.zone_slots, self._groups[-1].own.stop
        if ZONE in vocabulary.names and features[0].any():
            entries.append(end + list_zone_slots(self._zone_slots, features))
        else:
            self._zone_slots.rekey(self._rows[:0])
        self._of_zones = slice(end, None)
        self._weights = np.append(np.zeros(end), self._zone_slots.shared)
        for group in self._groups:
            self._weights[group.shared] = group.term.shared
            self._weights[group.own] = group.term.affinities[group.lines, group.rows]
        columns = np.array(entries, np.int32).T.ravel()
        starts = np.arange(0, len(columns) + 1, len(entries), dtype=np.int32)
        shape = len(firsts), len(self._weights)
        self._design = sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
        self._transposed = self._design.T
        # By cell, what the weights add to the log odds.
        self._effects = self._by_cell(self._weights)
        # By cell, the log odds at the end of the last step.
        self._reached: Floats | None = None

    def offsets(self, log_odds: Floats) -> Floats:
        """By period and row, what the weights add to these log odds where the ad was shown."""
        rates = special.expit(log_odds.take(self._at) + self._effects)
        expected, missed = (
            sum_by(self._at, self._cells.counts[1] * each, log_odds.size).reshape(log_odds.shape)
            for each in (rates, 1.0 - rates)
        )
        offsets = np.log((expected + 1e-30) / (missed + 1e-30)) - log_odds
        # What has no cells, such as a prior, is taken to be from the first slot and the usual mix.
        usual = self._terms[0].shared[0]
        for term, trials in zip(self._terms[1:], self._traffic[1:], strict=True):
            usual += trials @ (term.shared[:, None] + term.affinities) / (trials.sum() + 1e-9)
        return np.where(expected * missed > 0, offsets, usual)

    def improve(self, periods: Periods, fit: Fit) -> float:
        """Takes one step, and fits the variances. Returns about how far the fit has moved."""
        priors = intercept_priors(self._membership, fit)[:, :-1]
        objective = self._objective(periods, fit, priors)
        from_labels = fit.intercepts_under(priors) - fit.intercepts[: self._ads]
        log_odds = (fit.log_odds + from_labels).take(self._at) + self._effects
        inherited = self._set_affinity_priors(objective, log_odds)
        step = self._newton_step(objective, log_odds)

        moves, start = self._by_cell(step), objective.log_posterior(self._weights, log_odds)
        for size in _STEP_SIZES:
            if (
                objective.log_posterior(self._weights + size * step, log_odds + size * moves)
                >= start
            ):
                self._weights += size * step
                log_odds += size * moves
                break

        by_cell = objective.derivatives(log_odds)
        moved = _distance(moves, by_cell.information)
        # The intercepts' moves are thrown away. Where ads have evidence that is in no cell, such
        # as a prior, every step makes them again, though the fit stands still.
        before, self._reached = self._reached, log_odds
        if before is not None and _distance(log_odds - before, by_cell.information) < _STANDSTILL:
            moved = 0.0
        return max(moved, self._conclude(by_cell, inherited, fit.pool))

    def _objective(self, periods: Periods, fit: Fit, priors: Floats) -> _Objective:
        weights = fit.weights[:, None] * np.where(fit.is_current, 1.0, constants.FORMER_WEIGHT)
        clicks, trials = self._counts * weights.take(self._at)
        # Untraced clicks are in no cell, so the cells may expect only the others.
        traced = (periods.table[0].sum(axis=1) + 1e-9) / (periods.clicks().sum(axis=1) + 1e-9)
        # With more clicks than trials, a cell's likelihood would have no maximum.
        trials = np.maximum(trials * traced.take(self._cells.periods), clicks)

        # The intercepts here are moves from those of `fit`, and are thrown away after the step.
        # Without them, the affinities could take over from those only a little at a time.
        sizes, rates = priors.sum(axis=0), special.expit(fit.intercepts_under(priors))
        pull, precisions = np.zeros((2, len(self._weights)))
        pull[: self._ads] = priors[0] - sizes * rates
        precisions[: self._ads] = sizes * rates * (1.0 - rates) + 1e-9
        # One more, for all ads, is free. It keeps what they have in common out of the affinities.
        precisions[self._ads] = 1e-3
        for group in self._groups:
            precisions[group.shared] = 1.0 / group.term.shared_variance
        zones = self._zone_slots
        precisions[self._of_zones] = np.where(zones.keys, 1.0 / zones.shared_variance, _PINNED)
        return _Objective(clicks, trials, pull, precisions)

    def _set_affinity_priors(self, objective: _Objective, log_odds: Floats) -> list[Inherited]:
        """Completes the objective. Returns what the labels have added to it, by term."""
        inherited = [Inherited()] * len(self._terms)
        if self._membership:
            by_profile = (sum_by(self._profile_of, t) for t in objective.derivatives(log_odds))
            derivatives = Derivatives(*by_profile)
            inherited = inherit(self._membership, self._terms, self._lines, self._rows, derivatives)
        for group, each in zip(self._groups[1:], inherited[1:], strict=True):
            prior = each.of(group)
            objective.precisions[group.own] = 1.0 / (group.term.variance + prior.alone)
            objective.pull[group.own] = prior.means * objective.precisions[group.own]
        return inherited

    def _newton_step(self, objective: _Objective, log_odds: Floats) -> Floats:
        by_cell, precisions = objective.derivatives(log_odds), objective.precisions
        gradient = self._by_weight(by_cell.gradient) + objective.pull - precisions * self._weights
        curvatures = sum_by(self._profile_of, by_cell.information)

        def times_hessian(vector: Floats) -> Floats:
            product = self._transposed @ (curvatures * (self._design @ vector))
            return np.asarray(product + precisions * vector)

        diagonal = self._transposed @ curvatures + precisions
        return solve(times_hessian, diagonal, gradient, _SOLVER_TOLERANCE)

    def _conclude(self, by_cell: Derivatives, inherited: list[Inherited], pool: Pool) -> float:
        """Hands the weights to their terms. Returns how far the variances have moved."""
        derivatives = Derivatives(*map(self._by_weight, by_cell))
        information = derivatives.information
        self._weights[: self._ads + 1], moved = 0.0, 0.0
        for group, prior in zip(self._groups, inherited, strict=True):
            term = group.term
            term.shared = self._weights[group.shared].copy()
            term.affinities, term.information = np.zeros((2, *term.affinities.shape), np.float32)
            term.affinities[:] = prior.means
            term.affinities[group.lines, group.rows] = self._weights[group.own]
            term.information[group.lines, group.rows] = information[group.own]
            own, used = Derivatives(*(each[group.own] for each in derivatives)), prior.of(group)
            if self._is_sparse:
                own = own.at_cavity(term.variance + used.unknown)
            moved = max(moved, fit_variances(group, used, information[group.shared], own, pool))
            self._weights[group.shared] = term.shared
        zones, of_zones = self._zone_slots, information[self._of_zones]
        zones.shared = self._weights[self._of_zones].copy()
        known = of_zones / (of_zones + 1.0 / zones.shared_variance) * (zones.keys != 0)
        zones.shared_variance = shared_variance(zones.shared, known)
        slots, by_profile = self._terms[0], sum_by(self._profile_of, by_cell.information)
        slots.information[:] = tabulate(
            self._lines[0], self._rows, by_profile, slots.information.shape
        )
        self._effects = self._by_cell(self._weights)
        return moved

    def _by_cell(self, weights: Floats) -> Floats:
        by_profile = np.asarray(self._design @ weights)
        return np.asarray(by_profile.take(self._profile_of))

    def _by_weight(self, of_cells: Floats) -> Floats:
        return np.asarray(self._transposed @ sum_by(self._profile_of, of_cells))


def _distance(moves: Floats, information: Floats) -> float:
    return float(2.0 * np.sqrt(information @ moves**2 / (information.sum() + 1e-9)))


def _lay_out(terms: list[Term], lines: Ints, rows: Ints) -> tuple[list[Group], list[Ints]]:
    """Gives the weights their places in the vector. Also returns each profile's places."""
    ads = terms[0].affinities.shape[1]
    groups, entries, end = [], [rows, np.full(len(rows), ads)], ads + 1
    for term, line in zip(terms, lines, strict=True):
        shared = slice(end, end + len(term.keys))
        entries.append(shared.start + line)
        # Only the affinities that have evidence get a place. The others are 0.
        used = rows[:0]
        if term.names:
            cells, place_of = line * ads + rows, np.zeros(term.affinities.size, np.intp)
            place_of[cells] = 1
            used = np.flatnonzero(place_of)
            place_of[used] = shared.stop + np.arange(len(used))
            entries.append(place_of[cells])
        end = shared.stop + len(used)
        groups.append(Group(term, shared, slice(shared.stop, end), *np.divmod(used, ads)))
    return groups, entries
