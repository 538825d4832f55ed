"""The regression's groups of weights: the slot, each attribute, and a few pairs of attributes."""

from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.arrays import Keys, moved
from adpick.bandit.adaptive.cells import Codes
from adpick.bandit.adaptive.vocabulary import MOST_CELLS, Vocabulary
from adpick.bandit.counts import Floats, Ints

Singles: TypeAlias = NDArray[np.float32]

MOST_PAIRS = 6
_MOST_PAIR_VALUES = 256
# Before any evidence, the variance of what a value adds for all ads alike.
SHARED_VARIANCE = 0.3


@dataclass
class Term:
    # Its attributes. The slot's term has none, and no affinities: a slot suits all ads alike.
    names: tuple[str, ...]
    # By line: the slot, the value's code, or two codes as `pair_key` joins them. A pair's first
    # line stands for every combination that is not listed.
    keys: Keys
    # By line, what it adds to every ad's log odds.
    shared: Floats
    # By line and row: what it adds to that ad's, and the curvature of the likelihood there.
    affinities: Singles
    information: Singles
    shared_variance: float
    variance: float
    # The affinities' standard deviation as it is reported: near 0 until the clicks show more.
    importance: float

    @classmethod
    def new(cls, names: tuple[str, ...], rows: int) -> "Term":
        blank, sd = np.zeros((0, rows), np.float32), prior_sd(names)
        return cls(
            names, np.zeros(0, np.intp), np.zeros(0), blank, blank, SHARED_VARIANCE, sd**2, 0.0
        )

    def move_rows(self, sources: Ints) -> None:
        self.affinities = moved(self.affinities, sources)
        self.information = moved(self.information, sources)

    def rekey(self, keys: Ints) -> None:
        """Takes the lines that it has now. Those that it had keep their weights."""
        if np.array_equal(keys, self.keys):
            return
        _, old, new = np.intersect1d(self.keys, keys, assume_unique=True, return_indices=True)
        shared = np.zeros(len(keys))
        tables = np.zeros((2, len(keys), self.affinities.shape[1]), np.float32)
        shared[new] = self.shared[old]
        tables[:, new] = self.affinities[old], self.information[old]
        self.keys, self.shared, (self.affinities, self.information) = keys, shared, tables


def prior_sd(names: tuple[str, ...]) -> float:
    return constants.AFFINITY_SD / len(names) if names else 0.0


def pair_key(first: Ints, second: Ints) -> Ints:
    return first << 16 | second


def choose_terms(terms: list[Term], names: list[str], rows: int, turn: int) -> list[Term]:
    """The slot's, each attribute's and the pairs', in that order.

    Where not all pairs fit, a weak one makes way for the pair whose turn it is.
    """
    known = {term.names: term for term in terms}
    possible = list(combinations(sorted(names), 2))
    pairs = [pair for pair in known if pair in possible]
    waiting = [pair for pair in possible if pair not in pairs]
    if waiting and len(pairs) == MOST_PAIRS:
        weakest, *_, strongest = sorted(pairs, key=lambda pair: known[pair].variance)
        if known[weakest].variance < max(known[strongest].variance / 4.0, prior_sd(weakest) ** 2):
            pairs.remove(weakest)
    first = turn % max(len(waiting), 1)
    pairs += (waiting[first:] + waiting[:first])[: MOST_PAIRS - len(pairs)]
    chosen = [(), *((name,) for name in names), *pairs]
    return [known.get(each) or Term.new(each, rows) for each in chosen]


def list_keys(terms: list[Term], vocabulary: Vocabulary, features: Codes, trials: Floats) -> None:
    """Gives each term a line for each slot, each listed value, or each common combination."""
    indexes = _indexes(vocabulary, features)
    codes = {attribute.name: attribute.codes for attribute in vocabulary.attributes}
    for term in terms:
        if not term.names:
            term.rekey(np.arange(max(int(features[0].max(initial=0)) + 1, len(term.keys))))
        elif len(term.names) == 1:
            term.rekey(codes[term.names[0]])
        else:
            first, second = term.names
            traffic = np.bincount(indexes[first] * len(codes[second]) + indexes[second], trials, 1)
            seen = 1 + np.flatnonzero(traffic[1:])
            room = MOST_CELLS // (4 * MOST_PAIRS * max(term.affinities.shape[1], 1))
            room = max(min(room, _MOST_PAIR_VALUES) - 1, 0)
            commonest = np.sort(seen[np.argsort(-traffic[seen], kind="stable")[:room]])
            firsts, seconds = np.divmod(commonest, len(codes[second]))
            term.rekey(np.append(0, pair_key(codes[first][firsts], codes[second][seconds])))


def list_zone_slots(term: Term, features: Codes) -> Ints:
    """Gives the term a line for each later slot of each zone. Returns each column's line."""
    slots, zones = features[:2].astype(np.intp)
    keys = pair_key(zones, slots) * (slots > 0) * (zones > 0)
    term.rekey(np.union1d(0, keys))
    return np.asarray(term.keys.searchsorted(keys))


def find_lines(terms: list[Term], vocabulary: Vocabulary, features: Codes) -> Ints:
    """By term, the line of each column of `features`."""
    indexes = _indexes(vocabulary, features)
    attributes = {attribute.name: attribute for attribute in vocabulary.attributes}
    lines = [features[0].astype(np.intp), *indexes.values()]
    for term in terms[len(lines) :]:
        first, second = (attributes[name] for name in term.names)
        line_of = np.zeros((len(first.codes), len(second.codes)), np.uint8)
        listed = first.indexes(term.keys >> 16), second.indexes(term.keys & 0xFFFF)
        line_of[listed] = np.arange(len(term.keys))
        lines.append(line_of.take(indexes[first.name] * len(second.codes) + indexes[second.name]))
    return np.array(lines)


def _indexes(vocabulary: Vocabulary, features: Codes) -> dict[str, Ints]:
    lines = zip(vocabulary.attributes, features[1:], strict=True)
    return {attribute.name: attribute.indexes(codes) for attribute, codes in lines}
