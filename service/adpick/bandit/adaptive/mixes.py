"""Rates over the recent mix of audiences, for reports and for priors.

`columns` are rows, with -1 for an ad that has joined since the review.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from adpick.bandit.adaptive.context import RARE, split_key
from adpick.bandit.adaptive.effects import Effects
from adpick.bandit.adaptive.history import with_columns
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.model import AttributeSummary, ValueSummary

_LISTED_VALUES = 20
_LEADERS = 3


def mixed_log_odds(memory: Memory, columns: Ints, merits: Floats) -> Floats:
    """In the first slot, over the recent mix."""
    return sum(_mean_effects(memory, columns, merits), merits + float(memory.slots.shared[0]))


def mixed_variances(memory: Memory, columns: Ints) -> Floats:
    """The doubt that comes of an ad having been shown in other slots, or to another mix."""
    first_slot = np.eye(len(memory.slots.keys))[0]
    mixes = [(effects, effects.shares()) for effects in memory.context.all_effects()]
    variances = np.zeros(len(columns))
    for effects, shares in [(memory.slots, first_slot), *mixes] if first_slot[1:].size else mixes:
        information = effects.information.astype(float)
        own_shares = information / (information.sum(axis=0) + 1e-9)
        damping = 1.0 / (1.0 + effects.variance * information)
        of_shared = (damping * information * (1.0 - own_shares)).sum(axis=1, keepdims=True)
        doubts = damping * (effects.variance + damping / (of_shared + 1 / effects.shared_variance))
        doubts *= (shares[:, None] - own_shares) ** 2 * (own_shares.any(axis=0))
        variances += np.append(doubts.sum(axis=0), 0.0)[columns]
    return variances


def describe(
    memory: Memory, names: tuple[str, ...], rows: Ints, columns: Ints, merits: Floats
) -> list[AttributeSummary]:
    context = memory.context
    means = list(_mean_effects(memory, columns, merits))
    mixed = merits + memory.slots.shared[0] + sum(means)
    summaries = {name: AttributeSummary(name, 0.0, []) for name in names}
    for attribute, mean in zip(context.attributes, means, strict=False):
        effects, name = attribute.effects, attribute.name
        pairs = [
            (pair.effects, split_key(pair.effects.keys)[pair.names.index(name)], pair_mean)
            for pair, pair_mean in zip(context.pairs, means[len(context.attributes) :], strict=True)
            if name in pair.names
        ]
        commonest = RARE + 1 + np.argsort(-effects.traffic[RARE + 1 :])[:_LISTED_VALUES]
        # Every value is rare until a review gives it a code. While there is room for them all,
        # what counts as rare traffic is only a trace of that.
        first = RARE if context.is_full(attribute) else RARE + 1
        listed = [i for i in (*commonest, RARE) if i >= first and effects.traffic[i] >= 0.5]
        values = []
        for index in sorted(listed, key=lambda index: -effects.traffic[index]):
            log_odds = mixed - mean + _totals(effects, columns, np.array([index]))[0]
            for paired, codes, pair_mean in pairs:
                if len(indexes := np.flatnonzero(codes == effects.keys[index])):
                    log_odds += _mean_effect(paired, columns, log_odds, indexes) - pair_mean
            best = np.argsort(-log_odds)[:_LEADERS]
            leaders = zip(rows[best].tolist(), special.expit(log_odds[best]).tolist(), strict=True)
            selections = float(effects.traffic[index])
            share = selections / float(effects.traffic[first:].sum())
            value = attribute.values[index] or None
            values.append(ValueSummary(value, share, selections, list(leaders)))
        variance = effects.variance + sum(paired.variance for paired, _, _ in pairs)
        summaries[name] = AttributeSummary(name, variance**0.5, values)
    return [summaries[name] for name in names]


def _mean_effects(memory: Memory, columns: Ints, log_odds: Floats) -> Iterator[Floats]:
    """For each set of effects. The attributes are taken to be independent of each other."""
    for effects in memory.context.all_effects():
        mean = _mean_effect(effects, columns, log_odds, np.arange(len(effects.keys)))
        log_odds = log_odds + mean
        yield mean


def _mean_effect(effects: Effects, columns: Ints, log_odds: Floats, indexes: Ints) -> Floats:
    shares = effects.shares()[indexes]
    rates = shares @ special.expit(log_odds + _totals(effects, columns, indexes)) / shares.sum()
    return np.asarray(special.logit(np.clip(rates, 1e-18, 1.0 - 1e-9)) - log_odds)


def _totals(effects: Effects, columns: Ints, indexes: Ints) -> Floats:
    affinities = with_columns(effects.affinities[indexes], effects.affinities.shape[1] + 1)
    return effects.shared[indexes, None] + affinities.take(columns, 1)
