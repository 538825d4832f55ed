"""One review: from the last memory and what has happened since, to the next memory."""

import math

import numpy as np
from scipy import special

from adpick.bandit.adaptive.changes import Change, Doubts, weigh_changes
from adpick.bandit.adaptive.delays import arrived_shares, count_delays, sent_share
from adpick.bandit.adaptive.events import Events, read_events, traced_shares
from adpick.bandit.adaptive.history import PRIORS, History
from adpick.bandit.adaptive.lesson import Lesson, start_from_slots
from adpick.bandit.adaptive.levels import Fit, fit_levels
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.mixes import mixed_log_odds
from adpick.bandit.adaptive.outlook import Outlook, look_ahead
from adpick.bandit.counts import Floats
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal

# Reviews come this many times the root of the trials apart, within these bounds.
_PACE = 3.0
_SHORTEST_INTERVAL = 50
_LONGEST_INTERVAL = 5000
# Large tables make them rarer still: a review waits one selection for every so many cells.
# A click teaches more than a miss, so it counts as _CLICK more selections.
_HISTORY_CELLS = 12
_AFFINITY_CELLS = 50
_CLICK = 4


def review(memory: Memory, names: tuple[str, ...], evidence: Evidence, journal: Journal) -> None:
    """Changes `memory` in place. `names` are those of the placement's attributes."""
    memory.context.follow(names)
    numbers = evidence.all_counts().number
    if numbers.any():
        _align(memory, numbers)
        _learn(memory, evidence, read_events(journal, evidence), journal.now_ms)
    else:
        memory.history, memory.outlook = History(), Outlook()
        _align(memory, numbers[:0])
    memory.context.admit_values(journal.new_values, len(numbers))

    trials = memory.history.trials
    interval = min(_PACE * math.sqrt(trials[PRIORS + 1 :].sum()), _LONGEST_INTERVAL)
    affinities = sum(effects.affinities.size for effects in memory.context.all_effects())
    cost = trials.size / _HISTORY_CELLS + affinities / _AFFINITY_CELLS
    cost /= 1.0 + _CLICK * evidence.successes / max(evidence.selections, 1)
    memory.reviewed_at = evidence.selections
    memory.interval = max(interval, _SHORTEST_INTERVAL, cost)


def _learn(memory: Memory, evidence: Evidence, events: Events, now_ms: int) -> None:
    history, counts = memory.history, evidence.all_counts()
    if not history.latest and evidence.slots > 1:
        start_from_slots(memory, evidence, events)
    _take_priors(memory, evidence)

    # The counts have the last word: events can be lost, or come from before the first review.
    totals = np.array((counts.successes, counts.successes + counts.misses)) * (counts.number != 0)
    history.top_up(totals - events.totals(evidence.rows))
    if len(events.times):
        delays = history.advance(events.times, now_ms)
        memory.delays = count_delays(memory.delays, delays[events.clicks > 0])
    if not evidence.unanswered_are_misses:
        # A trial then counts only once it is answered, so no click is ever missing.
        memory.delays = np.zeros_like(memory.delays)

    lesson, epochs = Lesson(memory, events), history.epochs_of(events.times)

    def log_odds() -> Floats:
        merits = history.merits - history.worn()
        return history.levels[epochs] + merits[events.rows] + lesson.offsets

    history.add(epochs, events.rows, events.clicks, events.trials, special.expit(log_odds()))
    history.trim(totals)

    arrived = arrived_shares(memory.delays, history)
    if len(events.times):
        arrived[-1] = sent_share(memory.delays, history, arrived[-1])
    fit = fit_levels(history, arrived, memory.outlook.pool)
    if lesson:
        lesson.teach(fit, log_odds(), traced_shares(events, evidence))
        fit = fit_levels(history, arrived, fit.pool)

    doubts = _weigh(memory, fit)
    if doubts.settled:
        _forget(memory, doubts.settled)
        fit = fit_levels(history, arrived, fit.pool)
        doubts = _weigh(memory, fit)
    memory.outlook = look_ahead(history, fit, doubts)


def _align(memory: Memory, numbers: Floats) -> None:
    if len(numbers) > len(memory.history.numbers):
        memory.context.make_room(len(numbers))
    pool = memory.outlook.pool
    new = memory.history.align(numbers, math.log(pool.clicks / pool.misses))
    for effects in (memory.slots, *memory.context.all_effects()):
        effects.align(len(numbers), new)


def _take_priors(memory: Memory, evidence: Evidence) -> None:
    """They are taken to come from the first slot and the usual mix of audiences."""
    history, counts = memory.history, evidence.all_counts()
    priors = np.array((counts.prior_successes, counts.prior_successes + counts.prior_failures))
    history.set_priors(priors * (counts.number != 0))
    if history.trials[PRIORS].any():
        mixed = mixed_log_odds(memory, np.arange(evidence.rows), history.merits)
        history.offsets[PRIORS] = mixed - history.merits


def _weigh(memory: Memory, fit: Fit) -> Doubts:
    all_effects = memory.context.all_effects()
    suited = sum((effects.mean_affinities() for effects in all_effects), np.zeros(len(fit.clicks)))
    spread = sum(effects.variance for effects in all_effects)
    return weigh_changes(memory.history, fit, suited, spread)


def _forget(memory: Memory, change: Change) -> None:
    history = memory.history
    before = history.expected_clicks()
    history.forget(change.rows, change.epoch)
    kept = (history.expected_clicks() + 1e-9) / (before + 1e-9)
    history.taught *= kept
    # An ad that changes alone, as by wearing out, is likely to suit the same audiences still.
    for effects in (memory.slots, *memory.context.all_effects()):
        history.offsets[PRIORS + 1 :] += effects.forget(kept, anew=change.of_all_ads)
    history.changes_of_all_ads += change.of_all_ads
    history.changes_of_ads += not change.of_all_ads
