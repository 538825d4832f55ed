"""Each request's ads in the order of their scores. A score is a draw × bid, or one of `Scores`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from adpick.bandit import race
from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.posteriors import Posterior
from adpick.bandit.race import Race

# Bounds the requests × ads array that is drawn at once.
_MOST_DRAWS = 1 << 20
_DEEPEST_RACE = 32
# Above this many ads, it pays to find the best before sorting them.
_FEW_TO_SORT = 200
_NOBODY_LEFT_OUT = (np.zeros(0, np.intp), np.zeros(0, np.intp))


class Tier(Struct):
    """Some requests' candidates, such as the priced ones or the fill, and their posteriors."""

    rows: Ints
    bids: Floats | None
    posterior: Posterior
    requests: int
    # How many ads each request gets.
    places: int
    # Empty, or for each request the indexes, among its own ads, of those that it cannot be given.
    left_out: Sequence[list[int]] = ()
    # For each request, which of the ads are its own. Otherwise they all are.
    spans: Sequence[slice] | None = None

    def eligible(self, request: int) -> Ints:
        """The indexes, among its own ads, of those that one request can be given."""
        span = self.spans[request] if self.spans else slice(None)
        indexes = np.arange(len(self.rows[span]))
        return np.delete(indexes, self.left_out[request]) if self.left_out else indexes

    def for_one(self, request: int) -> "Tier":
        """With only the ads that it can be given."""
        if not (self.spans or self.left_out):
            return self
        ads = self.eligible(request) + (self.spans[request].start if self.spans else 0)
        bids = None if self.bids is None else self.bids[ads]
        return Tier(self.rows[ads], bids, self.posterior.take(ads), 1, self.places)


class Leaderboard(NamedTuple):
    """Collects all the scores of some requests."""

    # For draws that the ranking itself does not need.
    rng: np.random.Generator
    # By request, where to put its own tier and their scores.
    notes: dict[int, Callable[[Tier, Floats], None]]

    def note(self, tier: Tier, request: int, scores: Floats) -> None:
        self.notes[request](tier.for_one(request), scores[tier.eligible(request)])


def rank_all(rng: np.random.Generator, tier: Tier, board: Leaderboard | None) -> Ints:
    """Makes every draw. Returns the rows of the best ads, by request and rank."""
    rows, requests, left_out = tier.rows, tier.requests, tier.left_out
    step = requests if tier.spans else _MOST_DRAWS // len(rows) + 1
    parts = []
    for first in range(0, requests, step):
        if tier.spans:
            scores, starts = _ragged_scores(rng, tier, tier.spans)
        else:
            scores = _scores(rng, tier.posterior, tier.bids, min(step, requests - first))
        if left_out:
            scores[_pairs(left_out[first : first + step])] = -np.inf
        if board:
            for request in board.notes.keys() & range(first, first + len(scores)):
                board.note(tier, request, scores[request - first])
        parts.append(highest(scores, tier.places))
    best = parts[0] if requests <= step else np.concatenate(parts)
    return rows[best + starts if tier.spans else best]


def _scores(
    rng: np.random.Generator, posterior: Posterior, bids: Floats | None, requests: int
) -> Floats:
    scores = posterior.draw(rng, requests)
    if bids is not None:
        scores *= bids
    return scores


def _ragged_scores(
    rng: np.random.Generator, tier: Tier, spans: Sequence[slice]
) -> tuple[Floats, Ints]:
    """Lines that are shorter than the longest end in -inf. Also returns the spans' starts."""
    sizes = [span.stop - span.start for span in spans]
    starts, longest = np.array([span.start for span in spans])[:, None], max(sizes)
    posterior, bids = tier.posterior, tier.bids
    if sum(sizes) > len(tier.rows):
        # Some requests have the same ads, and each needs draws of its own.
        ads = (starts + np.arange(longest))[_is_ad(sizes)]
        posterior, bids = posterior.take(ads), None if bids is None else bids[ads]
    draws = _scores(rng, posterior, bids, 1)
    if min(sizes) == longest:
        return draws.reshape(-1, longest), starts
    scores = np.full((len(sizes), longest), -np.inf)
    scores[_is_ad(sizes)] = draws[0]
    return scores, starts


def _is_ad(sizes: list[int]) -> Bools:
    return np.arange(max(sizes)) < np.array(sizes)[:, None]


class Races:
    """Ranks as `rank_all` does, and faster, among many ads that change little between calls."""

    def __init__(self) -> None:
        self._by_depth: dict[int, Race] = {}

    def rank(self, rng: np.random.Generator, tier: Tier, board: Leaderboard | None) -> Ints:
        rows, requests = tier.rows, tier.requests
        places, left_out = tier.places, tier.left_out
        if places > _DEEPEST_RACE or not race.is_worthwhile(len(rows), requests):
            return rank_all(rng, tier, board)
        pairs = _pairs(left_out) if left_out else _NOBODY_LEFT_OUT
        ready = self._prepared(rng, tier, places)
        if ready and ready.rates[pairs[1]].sum() > requests / 2:
            # Likely winners are left out, so more ads have to clear the bar.
            ready = self._prepared(rng, tier, places + max(map(len, left_out)))
        if not ready:
            return rank_all(rng, tier, board)

        heats, each = ready.run(rng, requests, pairs), np.arange(requests)[:, None]
        best = highest(heats.scores, places)
        ranking = heats.ads[each, best]
        undecided = np.flatnonzero(heats.scores[each, best][:, -1] <= ready.bar).tolist()
        for request in undecided:
            scores, eligible = ready.complete(rng, heats, request), tier.eligible(request)
            ranking[request] = eligible[highest(scores[None, eligible], places)[0]]
            if board and request in board.notes:
                board.note(tier, request, scores)
        if board:
            for request in board.notes.keys() - undecided:
                board.note(tier, request, ready.complete(board.rng, heats, request))
        return rows.take(ranking)

    def _prepared(self, rng: np.random.Generator, tier: Tier, depth: int) -> Race | None:
        # Each depth needs a bar of its own, so depths are rounded up to powers of two.
        depth = min(1 << (depth - 1).bit_length(), _DEEPEST_RACE)
        if depth not in self._by_depth:
            self._by_depth[depth] = Race(depth)
        kept = self._by_depth[depth]
        return kept if kept.prepare(rng, tier.posterior, tier.bids) else None


def _pairs(left_out: Sequence[list[int]]) -> tuple[Ints, Ints]:
    """A request and an index for each ad that is left out."""
    requests = np.arange(len(left_out)).repeat(list(map(len, left_out)))
    return requests, np.fromiter(chain.from_iterable(left_out), np.intp)


def highest(scores: Floats, places: int) -> Ints:
    """The columns of each line's highest scores, in order. Continuous draws do not tie."""
    if places == 1:
        winners: Ints = scores.argmax(1)[:, None]
        return winners
    if scores.shape[1] <= _FEW_TO_SORT:
        return scores.argsort(axis=1)[:, : -places - 1 : -1]
    best = scores.argpartition(-places, axis=1)[:, -places:]
    each = np.arange(len(scores))[:, None]
    return best[each, scores[each, best].argsort(axis=1)[:, ::-1]]
