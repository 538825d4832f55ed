"""Teaches a review's events to the effects of the slot, the attributes and the pairs."""

import numpy as np
from scipy import special

from adpick.bandit.adaptive.effects import AdTotals, Effects
from adpick.bandit.adaptive.events import Events
from adpick.bandit.adaptive.history import PRIORS
from adpick.bandit.adaptive.levels import Fit
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.slots import fit_slots

# Below this share of clicks by decision id the effects are left alone. With nothing to go by, their
# variance would drift upwards, and ads would be explored for affinities that cannot be learnt.
_FEWEST_TRACED = 0.01


class Lesson:
    """Finds the events' values in each set of effects that is in use, and counts their traffic."""

    def __init__(self, memory: Memory, events: Events) -> None:
        self._memory, self._events, self._placed = memory, events, events.placed
        slots, context = memory.slots, memory.context
        self._terms: list[tuple[Effects, Ints]] = []
        shown_in = np.where(self._placed, events.slots, 0)
        _reach_slot(slots, int(shown_in.max(initial=0)))
        if len(slots.keys) > 1:
            self._terms.append((slots, shown_in))
        if context.attributes:
            keys = context.keys_of(events.codes)
            context.admit_pairs(keys, float(events.clicks.sum()), len(memory.history.numbers))
            for effects, seen in zip(context.all_effects(), keys, strict=True):
                self._terms.append((effects, effects.indexes(seen)))

        # What the effects now add to each event's log odds.
        self.offsets = np.zeros(len(events.rows))
        selections = np.maximum(events.selections, 0.0) * self._placed
        for effects, indexes in self._terms:
            effects.count_traffic(indexes, selections)
            self.offsets += effects.of(indexes, events.rows)
        self.offsets *= self._placed

    def __bool__(self) -> bool:
        return bool(self._terms)

    def teach(self, fit: Fit, log_odds: Floats, traced: Floats) -> None:
        """Each set of effects in turn explains what those before it have left."""
        history, rows = self._memory.history, self._events.rows
        clicks, trials = self._events.clicks * self._placed, self._events.trials * self._placed
        shown = np.maximum(trials, 0.0)
        ads = self._ad_totals(fit, shown * special.expit(log_odds))
        trials, shown = trials * traced[rows], shown * traced[rows]
        terms = self._terms if traced.max() > _FEWEST_TRACED else []
        for effects, indexes in terms:
            rates = special.expit(log_odds)
            log_odds = log_odds - effects.of(indexes, rows)
            merits, offsets = effects.learn(
                indexes * len(history.numbers) + rows,
                clicks - trials * rates,
                shown * rates * (1.0 - rates),
                ads,
            )
            log_odds += effects.of(indexes, rows) + merits[rows]
            ads.residuals[:] -= ads.information * (merits + offsets)
            history.merits += merits
            history.offsets[PRIORS + 1 :] += offsets
        history.taught = history.expected_clicks()

    def _ad_totals(self, fit: Fit, expected_of_events: Floats) -> AdTotals:
        history = self._memory.history
        rates, usual = history.rates(), special.expit(history.merits)
        fresh = np.bincount(self._events.rows, expected_of_events, len(usual))
        older = np.maximum(history.expected_clicks() - fresh, 0.0)
        return AdTotals(
            residuals=fit.clicks - fit.expected.sum(axis=0),
            information=(history.trials * rates * (1.0 - rates)).sum(axis=0),
            pooled=fit.pool.trials * usual * (1.0 - usual),
            rates=((history.trials * rates).sum(axis=0) + usual)
            / (history.trials.sum(axis=0) + 1.0),
            awaited=fit.awaited,
            revisions=(older + 1e-3) / (history.taught + 1e-3),
        )


def start_from_slots(memory: Memory, evidence: Evidence, events: Events) -> None:
    """Takes the slots' effects from the counts that are older than the first review's events."""
    history, slots, factors = memory.history, memory.slots, fit_slots(evidence).factors
    _reach_slot(slots, len(factors) - 1)
    by_slot = evidence.by_slot(np.arange(len(history.numbers)))
    trials = evidence.trials(by_slot) + 1e-9
    exposures = trials * factors
    first_rate = (by_slot[..., 1].sum() + 0.5) / (exposures.sum() + 1.0)
    slots.shared = special.logit(np.minimum(first_rate * factors, 0.99))
    slots.shared -= slots.shared[0]
    shares = exposures / exposures.sum(axis=1, keepdims=True)
    older = np.maximum(by_slot[..., 1].sum(axis=1) - events.totals(evidence.rows)[0], 0.0)
    slots.information = (shares.T * older).astype(np.float32)
    history.offsets[PRIORS + 1 :] = np.log(trials @ np.exp(slots.shared) / trials.sum(axis=1))


def _reach_slot(slots: Effects, slot: int) -> None:
    if len(unseen := np.arange(len(slots.keys), slot + 1)):
        slots.append(unseen, np.zeros(len(unseen)))
