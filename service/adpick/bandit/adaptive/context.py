"""Which attributes, values and pairs of attributes the model keeps effects for."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from adpick.bandit.adaptive.effects import NONE, Effects
from adpick.bandit.counts import Floats, Ints

# An attribute's first two values: none was sent, and one with no code of its own.
UNKNOWN, RARE = 0, 1
MOST_VALUES = 1024
MOST_PAIRS = 6
MOST_PAIR_VALUES = 256
# Of all attributes together, values × ads. The pairs have a quarter as many.
MOST_CELLS = 4_000_000
_MOST_LISTED = MOST_VALUES + RARE + 1
_CODES = 1 << 16
# A pair keeps its place for at least this many clicks.
_AUDITION_CLICKS = 500.0
_PAIR_VARIANCE = 0.01


@dataclass
class Attribute:
    name: str
    # In the order of the effects' keys, which are their codes. The first two are empty.
    values: list[str]
    effects: Effects


@dataclass
class Pair:
    names: list[str]
    # Each key is one code of each attribute.
    effects: Effects
    # Since it was given its place.
    clicks: float = 0.0


@dataclass
class Context:
    attributes: list[Attribute] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    # The pairs that have lost their place, the earliest first.
    dismissed: list[list[str]] = field(default_factory=list)
    last_code: int = 0

    def all_effects(self) -> list[Effects]:
        return [each.effects for each in self.attributes] + [each.effects for each in self.pairs]

    def follow(self, names: tuple[str, ...]) -> None:
        """Takes the attributes that the settings name now, and gives a new pair its turn."""
        known = {attribute.name: attribute for attribute in self.attributes}
        self.attributes = [known[name] for name in names if name in known]
        for name in names:
            if name not in known:
                effects = Effects()
                effects.append(self._new_codes(1), np.zeros(1))
                self.attributes.append(Attribute(name, ["", ""], effects))
        self.pairs = [pair for pair in self.pairs if set(pair.names) <= set(names)]
        self.dismissed = [pair for pair in self.dismissed if set(pair) <= set(names)]
        self._audition()

    def keys_of(self, codes: Ints) -> list[Ints]:
        """For each of `all_effects`, the events' keys. Codes that are not known count as 0."""
        owners = np.full(_CODES, len(self.attributes), np.int8)
        for index, attribute in enumerate(self.attributes):
            owners[attribute.effects.keys[RARE:]] = index
        columns = np.zeros((len(self.attributes) + 1, len(codes)), np.intp)
        columns[owners[codes], np.arange(len(codes))[:, None]] = codes
        keys = {each.name: column for each, column in zip(self.attributes, columns, strict=False)}
        paired = [pair_key(keys[pair.names[0]], keys[pair.names[1]]) for pair in self.pairs]
        return [*keys.values(), *paired]

    def make_room(self, rows: int) -> None:
        """Drops the rarest values, if there are now too many ads to keep them all."""
        self.admit_values([], rows)
        self.admit_pairs([np.zeros(0, np.intp)] * len(self.all_effects()), 0.0, rows)

    def admit_values(self, new_values: list[tuple[str, str]], rows: int) -> None:
        sightings: dict[str, dict[str, int]] = {each.name: {} for each in self.attributes}
        for (name, value), count in Counter(new_values).items():
            if name in sightings:
                sightings[name][value] = count
        cells = MOST_CELLS // max(rows, 1)
        # Attributes with few values leave their room to the others.
        waiting = sorted(self.attributes, key=lambda a: len(a.values) + len(sightings[a.name]))
        for place, attribute in enumerate(waiting):
            room = min(cells // (len(waiting) - place), _MOST_LISTED)
            self._admit(attribute, sightings[attribute.name], room)
            cells -= len(attribute.values)

    def is_full(self, attribute: Attribute) -> bool:
        """Whether a new value would have to take the place of another."""
        listed = sum(len(each.values) for each in self.attributes)
        no_cells_left = (listed + 1) * attribute.effects.affinities.shape[1] > MOST_CELLS
        is_longest = len(attribute.values) + 1 >= max(len(each.values) for each in self.attributes)
        return len(attribute.values) >= _MOST_LISTED or (no_cells_left and is_longest)

    def admit_pairs(self, keys: list[Ints], clicks: float, rows: int) -> None:
        room = min(MOST_CELLS // (4 * MOST_PAIRS * max(rows, 1)), MOST_PAIR_VALUES)
        for pair, seen in zip(self.pairs, keys[len(self.attributes) :], strict=True):
            pair.clicks += clicks
            unlisted = seen[(pair.effects.indexes(seen) == 0) & (seen != 0)]
            new, counts = np.unique(unlisted, return_counts=True)
            kept, admitted = _commonest(pair.effects.traffic, counts.astype(float), 1, room)
            if len(admitted) or len(kept) < len(pair.effects.keys):
                pair.effects.keep(kept)
                pair.effects.append(new[admitted], np.zeros(len(admitted)))

    def _admit(self, attribute: Attribute, sightings: dict[str, int], room: int) -> None:
        if not sightings and len(attribute.values) <= room:
            return
        effects, new = attribute.effects, list(sightings.keys() - set(attribute.values))
        new.sort()
        counts = np.array([sightings[value] for value in new], float)
        kept, admitted = _commonest(effects.traffic, counts, RARE + 1, room)
        codes = self._new_codes(len(admitted))
        effects.keep(kept)
        effects.append(codes, counts[admitted])
        # These selections were counted as rare ones.
        effects.traffic[RARE] = max(effects.traffic[RARE] - counts[admitted].sum(), 0.0)
        attribute.values = [attribute.values[i] for i in kept] + [new[i] for i in admitted]

    def _new_codes(self, count: int) -> Ints:
        """Codes go round, so that a late click is unlikely to find its code given to another."""
        if not count:
            return np.zeros(0, np.intp)
        taken = np.concatenate([[0], *(each.effects.keys for each in self.attributes)])
        codes = (self.last_code + 1 + np.arange(count + len(taken))) % _CODES
        codes = codes[~np.isin(codes, taken)][:count]
        self.last_code = int(codes[-1])
        return codes

    def _audition(self) -> None:
        """There is room for few pairs, so the one that matters least makes way for another."""
        variances = {each.name: each.effects.variance for each in self.attributes}
        placed = [pair.names for pair in self.pairs]
        waiting = [list(names) for names in combinations(sorted(variances), 2)]
        waiting = [names for names in waiting if names not in placed]
        if not waiting:
            return
        untried = [names for names in waiting if names not in self.dismissed]
        untried.sort(key=lambda names: -variances[names[0]] * variances[names[1]])
        queue = untried + self.dismissed
        heard = [pair for pair in self.pairs if pair.clicks > _AUDITION_CLICKS]
        if len(self.pairs) == MOST_PAIRS and heard:
            weakest = min(heard, key=lambda pair: pair.effects.variance)
            strongest = max(pair.effects.variance for pair in self.pairs)
            if weakest.effects.variance < max(strongest / 4.0, _PAIR_VARIANCE):
                self.pairs = [pair for pair in self.pairs if pair is not weakest]
                self.dismissed.append(weakest.names)
        for names in queue[: MOST_PAIRS - len(self.pairs)]:
            self.pairs.append(Pair(names, Effects(variance=_PAIR_VARIANCE, shared_variance=NONE)))
            self.dismissed = [other for other in self.dismissed if other != names]


def pair_key(first: Ints, second: Ints) -> Ints:
    return first * _CODES + second


def split_key(keys: Ints) -> tuple[Ints, Ints]:
    return keys // _CODES, keys % _CODES


def _commonest(traffic: Floats, counts: Floats, fixed: int, room: int) -> tuple[Ints, Ints]:
    """Which listed values stay, and which new ones join them. The first `fixed` always stay."""
    # One sighting never displaces a value, or user ids would use up the codes.
    claims = np.concatenate((traffic[fixed:] + 1.0, counts))
    chosen = np.sort(np.argsort(-claims, kind="stable")[: max(room - fixed, 0)]) + fixed
    listed = chosen < len(traffic)
    return np.append(np.arange(fixed), chosen[listed]), chosen[~listed] - len(traffic)
