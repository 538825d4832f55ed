"""A request's context: its codes, and what it adds to each ad's log odds and to its bonus."""

from collections.abc import Mapping, Sequence

import numpy as np

from adpick.bandit.adaptive import constants
from adpick.bandit.adaptive.inheritance import prior_variances
from adpick.bandit.adaptive.labels import Membership
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.terms import Singles, Term
from adpick.bandit.adaptive.vocabulary import RARE, UNKNOWN, ZONE
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.model import Audience, Segment
from adpick.definitions import PlacementSettings


class Audiences:
    def __init__(self, memory: Memory, settings: PlacementSettings) -> None:
        names = (ZONE, *settings.context)
        known = {attribute.name: attribute for attribute in memory.vocabulary.attributes}
        # For each name, its values' codes and the code of the rare ones.
        (_, zones, self._rare_zone), *self._codes = (
            (name, known[name].own_codes(), known[name].codes.item(RARE))
            if name in known
            else (name, {}, 0)
            for name in names
        )
        numbered = enumerate(settings.known_zones, 1)
        self._zones = {0: 0} | {number: zones[zone] for number, zone in numbered if zone in zones}

        # Each term has the places of its two codes in a request, and each key's cell for row 0.
        self._terms: list[tuple[int, int, dict[int, int], int]] = []
        terms, width = memory.terms[1:], len(memory.estimates.bonuses)
        # A line begins with the cell of the ads that have joined since, whose column is -1.
        table = np.zeros((sum(len(term.keys) for term in terms), width, 2), np.float32)
        self._cells = table.reshape(-1, 2)
        start, membership = 0, Membership(memory.labels)
        for term in terms:
            # An attribute is looked up as a pair whose first code is 0.
            pair = ("", *term.names)[-2:]
            first, second = (names.index(name) if name in names else len(names) for name in pair)
            end = start + len(term.keys)
            starts = range(start * width + 1, end * width + 1, width)
            by_key = dict(zip(term.keys.tolist(), starts, strict=True))
            self._terms.append((first, second, by_key, starts[UNKNOWN]))
            _fill(table[start:end], term, memory, membership)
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

    def zone_code(self, zone: int) -> int:
        return self._zones.get(zone, self._rare_zone)

    def look_up(self, segments: Sequence[Segment], columns: Ints) -> Floats:
        """Two lines for these columns: the offsets, and the squares of the bonuses."""
        starts = []
        for segment in segments:
            codes = (self._zones.get(segment.zone, self._rare_zone), *segment.codes, *self._padding)
            starts += [
                by_key.get(codes[first] << 16 | codes[second], unlisted)
                for first, second, by_key, unlisted in self._terms
            ]
        cells = np.fromiter(starts, np.intp, len(starts)).reshape(len(segments), -1).T
        if len(segments) > 1:
            cells = cells.repeat([segment.size for segment in segments], axis=1)
        cells = cells + columns
        sums: Floats = np.add.reduce(self._cells.take(cells, 0)).T.astype(float)
        return sums


def _fill(table: Singles, term: Term, memory: Memory, membership: Membership) -> None:
    offsets, variances = table[..., 0], table[..., 1]
    offsets[:] = term.shared[:, None]
    offsets[:, 1:] += term.affinities
    priors, variances[:, 0] = prior_variances(term, membership)
    variances[:, 1:] = _variances(term, priors, memory.estimates.pool.information)

    # What is learnt about a value pays only in that value's share of the traffic, and nothing is
    # learnt from clicks that come by ad.
    shares = term.information.sum(axis=1) + 1e-3
    traced = 1.0 - memory.periods.untraced.sum() / (memory.periods.counted[0].sum() + 1e-9)
    horizon = memory.estimates.horizon * (1.0 - memory.estimates.pool.rate) * max(traced, 0.0)
    horizons = (horizon * shares / shares.sum()).astype(np.float32)
    variances *= constants.AFFINITY_BOLDNESS**2 * np.log1p(variances * horizons[:, None])
    # A normal overstates how far above its estimate a weight can be after many misses.
    variances[:] = np.arcsinh(np.sqrt(variances)) ** 2


def _variances(term: Term, priors: Singles | float, pooled: float) -> Singles:
    """By line and row, the variance of the ad's log odds there less that of their mean."""
    damping = 1.0 / (1.0 + np.float32(priors) * term.information)
    weights = damping * term.information
    of_intercept = 1.0 / (weights.sum(axis=0) + pooled)
    # A value's leader may suit it well, or the value may be a good one for every ad.
    of_shared = 1.0 / (weights.sum(axis=1, keepdims=True) + 1.0 / priors)
    of_mean = 1.0 / (term.information.sum(axis=0) + pooled)
    variances: Singles = damping * (priors + damping * (of_intercept + of_shared)) - of_mean
    return np.maximum(variances, 0.0)
