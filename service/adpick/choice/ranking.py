"""Each request's ads in the order of their scores. A score is a draw × bid, or one of `Scores`."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from adpick.bandit import race
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.posteriors import Posterior
from adpick.bandit.race import Race
from adpick.choice.scores import Scores

# Bounds the requests × ads array that is drawn at once.
_MOST_DRAWS = 1 << 20
_DEEPEST_RACE = 32
# Above this many ads, it pays to find the best before sorting them.
_FEW_TO_SORT = 200
LEADERS = 5
_NOBODY_LEFT_OUT = (np.zeros(0, np.intp), np.zeros(0, np.intp))


class Tier(Struct):
    """Some of a bucket's candidates, such as the priced ones or the fill, and their posteriors."""

    rows: Ints
    bids: Floats | None
    posterior: Posterior
    requests: int
    # How many ads each request gets.
    places: int
    # Empty, or for each request the rows that it cannot be given. `rows` must then be sorted.
    left_out: Sequence[list[int]] = ()

    def eligible(self, request: int) -> Ints:
        """The indexes of the ads that one request can be given."""
        indexes = np.arange(len(self.rows))
        if not self.left_out:
            return indexes
        return np.delete(indexes, self.rows.searchsorted(self.left_out[request]))


class Waterfall(Struct):
    """All the candidates of a bucket, with `rows` and `left_out` as in a tier."""

    rows: Ints
    left_out: Sequence[list[int]]
    # Those that get a place. All the ads of one rank above those of the next.
    tiers: list[Tier]
    # Whether any candidate has a price, so that those without one are fill.
    has_prices: bool = False

    def admits(self, request: int, row: int) -> bool:
        return row in self.rows and not (self.left_out and row in self.left_out[request])


class Leaderboard(NamedTuple):
    """Collects the leading rows and draws of the requests that are keys of `leaders`."""

    # For draws that the ranking itself does not need.
    rng: np.random.Generator
    leaders: dict[int, list[tuple[int, float]]]

    def note(self, tier: Tier, request: int, scores: Floats) -> None:
        eligible = tier.eligible(request)
        best = eligible[_highest(scores[None, eligible], min(LEADERS, len(eligible)))[0]]
        draws = scores[best] if tier.bids is None else scores[best] / tier.bids[best]
        if isinstance(scored := tier.posterior, Scores):
            draws = (draws - scored.levels[best]) / scored.slopes[best]
        self.leaders[request] += zip(tier.rows[best].tolist(), draws.tolist(), strict=True)


def rank_all(rng: np.random.Generator, tier: Tier, board: Leaderboard | None) -> Ints:
    """Makes every draw. Returns the rows of the best ads, by request and rank."""
    rows, requests, left_out = tier.rows, tier.requests, tier.left_out
    step = _MOST_DRAWS // len(rows) + 1
    parts = []
    for first in range(0, requests, step):
        scores = tier.posterior.draw(rng, min(step, requests - first))
        if tier.bids is not None:
            scores *= tier.bids
        if left_out:
            scores[_pairs(rows, left_out[first : first + step])] = -np.inf
        if board:
            for request in board.leaders.keys() & range(first, first + len(scores)):
                board.note(tier, request, scores[request - first])
        parts.append(_highest(scores, tier.places))
    return rows[parts[0] if requests <= step else np.concatenate(parts)]


class Races:
    """Ranks as `rank_all` does, and faster, among many ads that change little between calls."""

    def __init__(self) -> None:
        self._by_depth: dict[int, Race] = {}

    def rank(self, rng: np.random.Generator, tier: Tier, board: Leaderboard | None) -> Ints:
        rows, requests = tier.rows, tier.requests
        places, left_out = tier.places, tier.left_out
        if places > _DEEPEST_RACE or not race.is_worthwhile(len(rows), requests):
            return rank_all(rng, tier, board)
        pairs = _pairs(rows, left_out) if left_out else _NOBODY_LEFT_OUT
        ready = self._prepared(rng, tier, places)
        if ready and ready.rates[pairs[1]].sum() > requests / 2:
            # Likely winners are left out, so more ads have to clear the bar.
            ready = self._prepared(rng, tier, places + max(map(len, left_out)))
        if not ready:
            return rank_all(rng, tier, board)

        heats, each = ready.run(rng, requests, pairs), np.arange(requests)[:, None]
        best = _highest(heats.scores, places)
        ranking = heats.ads[each, best]
        undecided = np.flatnonzero(heats.scores[each, best][:, -1] <= ready.bar).tolist()
        for request in undecided:
            scores, eligible = ready.complete(rng, heats, request), tier.eligible(request)
            ranking[request] = eligible[_highest(scores[None, eligible], places)[0]]
            if board and request in board.leaders:
                board.note(tier, request, scores)
        if board:
            for request in board.leaders.keys() - undecided:
                board.note(tier, request, ready.complete(board.rng, heats, request))
        return rows.take(ranking)

    def _prepared(self, rng: np.random.Generator, tier: Tier, depth: int) -> Race | None:
        # Each depth needs a bar of its own, so depths are rounded up to powers of two.
        depth = min(1 << (depth - 1).bit_length(), _DEEPEST_RACE)
        if depth not in self._by_depth:
            self._by_depth[depth] = Race(depth)
        kept = self._by_depth[depth]
        return kept if kept.prepare(rng, tier.posterior, tier.bids) else None


def _pairs(rows: Ints, left_out: Sequence[list[int]]) -> tuple[Ints, Ints]:
    """A request and an index for each ad that is left out."""
    requests = np.arange(len(left_out)).repeat(list(map(len, left_out)))
    return requests, rows.searchsorted(np.fromiter(chain.from_iterable(left_out), np.intp))


def _highest(scores: Floats, places: int) -> Ints:
    """The columns of each line's highest scores, in order. Continuous draws do not tie."""
    if places == 1:
        winners: Ints = scores.argmax(1)[:, None]
        return winners
    if scores.shape[1] <= _FEW_TO_SORT:
        return scores.argsort(axis=1)[:, : -places - 1 : -1]
    best = scores.argpartition(-places, axis=1)[:, -places:]
    each = np.arange(len(scores))[:, None]
    return best[each, scores[each, best].argsort(axis=1)[:, ::-1]]
