"""A request's context: its codes, and what it adds to each ad's log odds."""

from collections.abc import Mapping

import numpy as np

from adpick.bandit.adaptive.context import RARE, UNKNOWN
from adpick.bandit.adaptive.effects import Effects
from adpick.bandit.adaptive.hope import squared_hopes
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.outlook import Outlook
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.model import Audience


class Audiences:
    """Looks up what a request's context adds to each ad's log odds, and to the hope for it."""

    def __init__(self, memory: Memory, names: tuple[str, ...]) -> None:
        context, outlook = memory.context, memory.outlook
        known = {attribute.name: attribute for attribute in context.attributes}
        # For each name, its values' codes and the code of the rare ones.
        self._codes: list[tuple[str, dict[str, int], int]] = []
        for name in names:
            values = known[name].values if name in known else []
            codes = known[name].effects.keys.tolist() if name in known else [0, 0]
            own = dict(zip(values[RARE + 1 :], codes[RARE + 1 :], strict=True))
            self._codes.append((name, own, codes[RARE]))

        # Each term has the places of its two codes in a request, and each key's cell for row 0.
        self._terms: list[tuple[int, int, dict[int, int], int]] = []
        all_effects = context.all_effects()
        lines, width = sum(len(effects.keys) for effects in all_effects), len(outlook.hopes)
        # A line begins with the cell of the ads that have joined since, whose column is -1.
        table: Floats = np.zeros((lines, width, 2), np.float32)
        self._cells = table.reshape(-1, 2)
        # An attribute is looked up as a pair whose first code is 0.
        all_names = [["", each.name] for each in context.attributes]
        all_names += [pair.names for pair in context.pairs]
        start = 0
        for effects, pair in zip(all_effects, all_names, strict=True):
            first, second = (names.index(name) if name in names else len(names) for name in pair)
            end = start + len(effects.keys)
            starts = range(start * width + 1, end * width + 1, width)
            by_key = dict(zip(effects.keys.tolist(), starts, strict=True))
            self._terms.append((first, second, by_key, starts[UNKNOWN]))
            _fill(table[start:end], effects, outlook)
            start = end
        self._padding = (0,) * (len(names) + 1)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def encode(self, context: Mapping[str, str]) -> Audience:
        codes, new_values = [], []
        for name, own, rare in self._codes:
            value = context.get(name)
            if not value:
                codes.append(0)
            elif value in own:
                codes.append(own[value])
            else:
                codes.append(rare)
                new_values.append((name, value))
        return Audience(tuple(codes), tuple(new_values))

    def look_up(self, codes: tuple[int, ...], columns: Ints) -> Floats:
        """Two lines for these columns: the offsets, and the squares of the hopes."""
        codes += self._padding
        starts = [
            by_key.get(codes[first] << 16 | codes[second], unlisted)
            for first, second, by_key, unlisted in self._terms
        ]
        cells = np.add.outer(starts, columns)
        sums: Floats = np.add.reduce(self._cells.take(cells, 0)).T.astype(float)
        return sums


def _fill(table: Floats, effects: Effects, outlook: Outlook) -> None:
    offsets, variances = table[..., 0], table[..., 1]
    # If the ad has changed, only its mean over the values that it was shown to still holds.
    chances = outlook.chances[:-1].astype(np.float32)
    contrasts = effects.affinities - effects.mean_affinities()
    offsets[:] = effects.shared[:, None]
    offsets[:, 1:] += effects.affinities - chances * contrasts

    pool = outlook.pool
    variances[:, 1:] = effects.doubts(pool.clicks * (1.0 - pool.rate)) + chances * contrasts**2
    variances[:, 0] = effects.variance
    # What is learnt about a value pays only in that value's share of the traffic.
    horizons = outlook.horizon * pool.rate * (1.0 - pool.rate) * effects.shares()
    variances[:] = squared_hopes(variances, horizons[:, None])
