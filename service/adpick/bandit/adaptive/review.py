"""One review: add the journal to the evidence, and fit the whole model to all of it again."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from adpick.bandit.adaptive.changes import weigh_changes
from adpick.bandit.adaptive.conversions import ConversionFit
from adpick.bandit.adaptive.estimates import estimate
from adpick.bandit.adaptive.exposure import expose
from adpick.bandit.adaptive.inheritance import intercept_priors
from adpick.bandit.adaptive.intake import conversions_of, follow, take_in
from adpick.bandit.adaptive.labels import Membership
from adpick.bandit.adaptive.levels import Fit, fit_levels
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import LONGEST_INTERVAL, PRIORS
from adpick.bandit.adaptive.regression import Regression
from adpick.bandit.adaptive.terms import Term, choose_terms, list_keys
from adpick.bandit.adaptive.vocabulary import attribute_names
from adpick.bandit.counts import Floats
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal
from adpick.definitions import PlacementSettings

# The room for cells grows with the affinities that they have to tell of.
_FEWEST_CELLS, _CELLS_AN_AFFINITY, _MOST_CELLS = 100_000, 2, 500_000
_MOST_ROUNDS = 12
_TOLERANCE = 0.25
_MOST_REVISIONS = 4
# Reviews come this many times the root of the trials apart. Large tables make them rarer, so that
# their cost for each selection stays small, and a click counts as _CLICK more selections.
_PACE, _SHORTEST_INTERVAL = 3.0, 50
_CELLS_A_SELECTION, _AFFINITIES_A_SELECTION, _CLICK = 20, 100, 10


def review(
    memory: Memory, settings: PlacementSettings, evidence: Evidence, journal: Journal
) -> Memory:
    """May change `memory`."""
    memory = follow(memory, attribute_names(settings), evidence)
    if not (memory.periods.numbers.any() or memory.periods.counted.any()):
        memory = Memory.knowing_only(memory.vocabulary)
        _aim(memory, settings, evidence)
    else:
        take_in(memory, evidence, journal, settings.known_zones)
        fit = refit(memory)
        closed_ms = journal.now_ms - 1000 * settings.reward_window_seconds
        if own := _aim(memory, settings, evidence):
            _refit_conversions(memory, own, fit, journal.now_ms, closed_ms)
        merged, scales = memory.periods.merge(fit.levels, fit.weights, closed_ms)
        memory.cells.counts *= scales.take(memory.cells.periods, 1)
        for cells in memory.all_cells:
            cells.periods = merged[cells.periods]
    memory.reviews += 1
    memory.labels.digest = evidence.label_digest
    memory.unanswered_are_misses = evidence.unanswered_are_misses
    memory.reviewed = evidence.selections, evidence.successes
    if journal.has_more:
        memory.reviewed = memory.periods.totals()
    memory.interval = _interval(memory, evidence)
    return memory


def refit(memory: Memory) -> Fit:
    """Replaces the conclusions about clicks with those that the evidence leads to."""
    rows = len(memory.periods.numbers)
    memory.terms = choose_terms(memory.terms, memory.vocabulary.names, rows, memory.reviews)
    return _conclude(memory, 0.0)


def _aim(memory: Memory, settings: PlacementSettings, evidence: Evidence) -> ConversionFit | None:
    """Gives the memory a fit for the placement's objective, if that needs one."""
    if settings.objective == "clicks":
        memory.conversion_fit = None
    else:
        conversions_of(memory)
        memory.conversion_fit = replace(
            memory.conversion_fit or ConversionFit(settings.objective),
            objective=settings.objective,
            reviewed=(evidence.conversions, evidence.value),
        )
    return memory.conversion_fit


def _refit_conversions(
    memory: Memory, own: ConversionFit, fit: Fit, now_ms: int, closed_ms: int
) -> None:
    """The same fit again, with the same terms, of what the clicks' `fit` leaves unexplained."""
    conversions, rows = conversions_of(memory), len(memory.periods.numbers)
    successes = conversions.successes(own.objective)
    exposure = expose(memory, conversions, successes, fit, now_ms, closed_ms)
    known = {term.names: term for term in own.terms}
    own.terms = [known.get(term.names) or Term.new(term.names, rows) for term in memory.terms]
    labels = replace(memory.labels, variances=own.label_variances)
    second = Memory(
        exposure.periods, exposure.cells, memory.vocabulary, labels, own.terms, own.zone_slots
    )
    _conclude(second, exposure.to_come[:, None])
    for term, of_clicks in zip(own.terms, memory.terms, strict=True):
        term.rekey(of_clicks.keys)
    own.slopes, own.estimates = exposure.slopes, second.estimates
    own.label_variances = labels.variances
    own.estimates.miss_weights *= np.append(exposure.latest, exposure.latest.mean())


def _conclude(memory: Memory, to_come: Floats | float) -> Fit:
    """`to_come` is the successes that are known to be awaited, for each that is expected."""
    periods, membership = memory.periods, Membership(memory.labels)
    names, known = ("", *memory.vocabulary.names), memory.labels.variances
    memory.labels.variances = {name: known[name] for name in names if membership and name in known}
    fit, offsets = _fit_weights(memory, membership)
    verdict = weigh_changes(periods, fit)
    for _ in range(_MOST_REVISIONS):
        if np.array_equal(verdict.changes, periods.changes):
            break
        periods.changes = verdict.changes
        fit = fit_levels(periods, offsets)
        verdict = weigh_changes(periods, fit)
    fit = fit._replace(awaited=fit.awaited + fit.expected * to_come)
    priors = intercept_priors(membership, fit)
    memory.estimates = estimate(periods, fit, priors, verdict, offsets)
    _thin(memory, membership, fit, offsets)
    return fit


def _fit_weights(memory: Memory, membership: Membership) -> tuple[Fit, Floats]:
    """Fits the levels and the terms in turn. Returns the levels' fit, and its offsets."""
    periods, cells, vocabulary = memory.periods, memory.cells, memory.vocabulary
    shape = periods.table.shape[1:]
    if not len(cells):
        list_keys(memory.terms, vocabulary, cells.features, cells.counts[1])
        return fit_levels(periods, np.zeros(shape)), np.zeros(shape)

    regression = Regression(memory, membership)
    fit = fit_levels(periods, regression.offsets(np.full(shape, special.logit(cells.rate()))))
    for _ in range(_MOST_ROUNDS):
        moved = regression.improve(periods, fit)
        offsets = regression.offsets(fit.log_odds)
        fit = fit_levels(periods, offsets)
        if moved < _TOLERANCE:
            break
    return fit, offsets


def _thin(memory: Memory, membership: Membership, fit: Fit, offsets: Floats) -> None:
    room = min(max(_CELLS_AN_AFFINITY * _affinities(memory), _FEWEST_CELLS), _MOST_CELLS)
    if len(memory.cells) > room:
        memory.cells.thin(room)
        # The sample's offsets differ by chance, which must not look like a change in an ad.
        sampled = Regression(memory, membership).offsets(fit.log_odds)
        before, after = (special.expit(fit.log_odds + each) for each in (offsets, sampled))
        memory.periods.table[1] *= before / after


def _interval(memory: Memory, evidence: Evidence) -> float:
    trials = memory.periods.table[1]
    interval = min(_PACE * math.sqrt(max(trials[PRIORS + 1 :].sum(), 0.0)), LONGEST_INTERVAL)
    cost = (2 * trials.size + len(memory.cells)) / _CELLS_A_SELECTION
    keys = len(memory.labels.variances.get("", ()))
    of_labels = keys * sum(term.affinities.size for term in memory.terms if len(term.names) == 1)
    cost += (_affinities(memory) + of_labels) / _AFFINITIES_A_SELECTION
    cost /= 1.0 + _CLICK * evidence.successes / max(evidence.selections, 1)
    return max(interval, _SHORTEST_INTERVAL, cost)


def _affinities(memory: Memory) -> int:
    return sum(term.affinities.size for term in memory.terms if term.names)
