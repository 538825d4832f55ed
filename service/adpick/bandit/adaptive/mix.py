"""The ads' rates in the first slot over the recent mix of audiences, for the statistics.

`columns` are rows, with -1 for an ad that has joined since the review.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import special

from adpick.bandit.adaptive.arrays import sample, sum_by
from adpick.bandit.adaptive.inheritance import prior_variances
from adpick.bandit.adaptive.labels import Membership
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.terms import Term, find_lines
from adpick.bandit.adaptive.vocabulary import RARE, RECENT_SELECTIONS, Attribute
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.model import AttributeSummary, ValueSummary

_LISTED_VALUES = 20
_FAINTEST_TRAFFIC = 0.5
_LEADERS = 3
# Bounds the contexts × ads that are averaged over at once.
_FEWEST_CONTEXTS, _MOST_RATES = 64, 500_000


class Mix:
    def __init__(self, memory: Memory) -> None:
        self._memory, cells, terms = memory, memory.cells, memory.terms
        ads = len(memory.periods.numbers)
        self._membership = Membership(memory.labels)
        self._first_slot = terms[0].shared[0] if terms else 0.0
        self._terms = terms[1:] if len(cells) else []
        self._shares, self._lines = np.ones(1), np.zeros((len(self._terms), 1), np.intp)
        if not self._terms:
            return
        sizes = memory.periods.table[1].sum(axis=1)
        ages = np.minimum(sizes[::-1].cumsum()[::-1] - sizes / 2.0, 30.0 * RECENT_SELECTIONS)
        recent = (cells.counts[1] + 1e-9) * np.exp(-ages / RECENT_SELECTIONS)[cells.periods]
        order = np.lexsort(cells.features[:0:-1])
        features = cells.features.take(order, 1)
        firsts = np.flatnonzero(np.append(True, np.diff(features[1:]).any(axis=0)))
        traffic = np.add.reduceat(recent[order], firsts)
        kept, threshold = sample(traffic, max(_MOST_RATES // ads, _FEWEST_CONTEXTS))
        traffic = np.maximum(traffic[kept], threshold)
        self._shares = traffic / traffic.sum()
        self._lines = find_lines(terms, memory.vocabulary, features.take(firsts[kept], 1))[1:]

    def rates(self, columns: Ints, intercepts: Floats) -> Floats:
        blocks = self._log_odds(columns, intercepts)
        return np.hstack([self._shares @ special.expit(log_odds) for _, log_odds in blocks])

    def variances(self, columns: Ints) -> Floats:
        """The uncertainty from an ad having been shown in other slots, or to another mix."""
        variances = np.zeros(len(self._memory.periods.numbers) + 1)
        for term, lines in zip(self._terms, self._lines, strict=True):
            variances[:-1] += _variances(
                term, sum_by(lines, self._shares, len(term.keys)), self._membership
            )
        if self._memory.terms and len((slots := self._memory.terms[0]).keys) > 1:
            variances[:-1] += _variances(slots, np.eye(len(slots.keys))[0], self._membership)
        return variances[columns]

    def describe(
        self, rows: Ints, columns: Ints, intercepts: Floats, unit: float
    ) -> list[AttributeSummary]:
        """Rates are multiplied by `unit`. Where that is 0, there are no leaders."""
        memory, summaries = self._memory, []
        attributes = memory.vocabulary.attributes if self._terms else []
        ads = len(memory.periods.numbers)
        listed = [_commonest(each, memory.vocabulary.is_full(each, ads)) for each in attributes]
        parts = defaultdict(list)
        for block in self._log_odds(columns, intercepts):
            for at, commonest in enumerate(listed):
                for line, _ in commonest:
                    parts[at, line].append(self._rates_for(at, line, *block))
        for at, attribute in enumerate(attributes):
            shown = np.zeros((len(attribute.codes), ads + 1), bool)
            shown[attribute.indexes(memory.cells.features[1 + at]), memory.cells.rows] = True
            values = []
            for line, share in listed[at]:
                rates = np.hstack(parts[at, line]) * shown[line, columns] * unit
                best = [ad for ad in np.argsort(-rates)[:_LEADERS] if rates[ad] > 0]
                leaders = list(zip(rows[best].tolist(), rates[best].tolist(), strict=True))
                value, selections = attribute.values[line] or None, attribute.traffic.item(line)
                values.append(ValueSummary(value, share, selections, leaders))
            spreads = (term.importance for term in self._terms if attribute.name in term.names)
            traffic, importance = attribute.traffic, math.hypot(*spreads)
            sent = float(traffic[RARE:].sum() / (traffic.sum() or 1))
            distinct = int((traffic[RARE + 1 :] >= _FAINTEST_TRAFFIC).sum())
            summaries.append(AttributeSummary(attribute.name, importance, values, sent, distinct))
        return summaries

    def _rates_for(self, at: int, line: int, columns: Ints, log_odds: Floats) -> Floats:
        """The ads' rates for one value of one attribute."""
        term, lines, shares = self._terms[at], self._lines[at], self._shares
        if (has_it := lines == line).any():
            shares, log_odds = shares[has_it], log_odds[has_it]
        else:
            # The sample of contexts has missed it, so it is put into all of them.
            log_odds = log_odds - _effects(term, lines, columns)
            log_odds += _effects(term, np.array([line]), columns)
        rates: Floats = shares @ special.expit(log_odds) / shares.sum()
        return rates

    def _log_odds(self, columns: Ints, intercepts: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Some of the columns at a time, with their log odds by context and ad."""
        step = max(_MOST_RATES // len(self._shares), 1)
        for first in range(0, len(columns) or 1, step):
            some = slice(first, first + step)
            log_odds = np.tile(intercepts[some] + self._first_slot, (len(self._shares), 1))
            for term, lines in zip(self._terms, self._lines, strict=True):
                log_odds += _effects(term, lines, columns[some])
            yield columns[some], log_odds


def _commonest(attribute: Attribute, is_full: bool) -> list[tuple[int, float]]:
    """The lines of the values to list, each with its share of the traffic."""
    # Every value is rare until a review gives it a code. While there is room for them all, what
    # counts as rare traffic is only a trace of that.
    first, traffic = RARE if is_full else RARE + 1, attribute.traffic
    commonest = RARE + 1 + np.argsort(-traffic[RARE + 1 :])[:_LISTED_VALUES]
    listed = [
        line for line in (*commonest, RARE) if line >= first and traffic[line] >= _FAINTEST_TRAFFIC
    ]
    listed.sort(key=lambda line: -traffic[line])
    return [(line, float(traffic[line] / traffic[first:].sum())) for line in listed]


def _effects(term: Term, lines: Ints, columns: Ints) -> Floats:
    affinities = term.affinities.take(columns, 1) * (columns >= 0)
    return term.shared[lines, None] + affinities[lines]


def _variances(term: Term, shares: Floats, membership: Membership) -> Floats:
    information, (priors, _) = term.information.astype(float), prior_variances(term, membership)
    own_shares = information / (information.sum(axis=0) + 1e-9)
    damping = 1.0 / (1.0 + priors * information)
    of_shared = (damping * information * (1.0 - own_shares)).sum(axis=1, keepdims=True)
    variances = damping * (priors + damping / (of_shared + 1.0 / term.shared_variance))
    variances *= (shares[:, None] - own_shares) ** 2 * own_shares.any(axis=0)
    return np.asarray(variances.sum(axis=0))
