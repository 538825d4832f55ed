"""The service's policies, and three yardsticks."""

from functools import partial

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.catalogue import Candidates
from adpick.choice.decision import Query
from adpick.definitions import PlacementSettings
from adpick.simulation.player import MakePlayer, Service, Yardstick

EPSILON = 0.1


class Uniform(Yardstick):
    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        return self._highest(candidates.rows, np.zeros(len(candidates.rows)), requests)

    def _highest(self, rows: Ints, scores: Floats, requests: int) -> Ints:
        """The highest scores in the order of the slots, with ties broken at random."""
        if (slots := len(self.world.scenario.slots)) == 1:
            tied: Ints = rows[scores == scores[scores.argmax()]]
            # NumPy takes microseconds to draw from a single number.
            if len(tied) == 1:
                return tied.repeat(requests)[:, None]
            return tied[self.rng.integers(len(tied), size=(requests, 1))]
        ranks = np.unique(-scores, return_inverse=True)[1]
        order: Ints = (ranks + self.rng.random((requests, len(rows)))).argsort()
        return rows.take(order[:, :slots])

    def _by_rate(self, candidates: Candidates, exploration: float, requests: int) -> Ints:
        """Untried ads first, then the highest (observed rate + √(exploration / trials)) × bid."""
        rows, bids = candidates.rows, candidates.bids
        clicks, misses, _ = self.store.evidence.outcomes(rows)
        trials = clicks + misses
        divisor = np.maximum(trials, 1.0)
        scores = np.where(trials > 0, clicks / divisor + np.sqrt(exploration / divisor), np.inf)
        return self._highest(rows, scores if bids is None else scores * bids, requests)


class EpsilonGreedy(Uniform):
    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        return np.where(
            self.rng.random((requests, 1)) < EPSILON,
            super().pick(candidates, query, requests),
            self._by_rate(candidates, 0.0, requests),
        )


class Ucb1(Uniform):
    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        selections = self.store.evidence.selections
        return self._by_rate(candidates, 2.0 * np.log(max(selections, 1)), requests)


POLICIES: dict[str, MakePlayer] = {
    "thompson": partial(Service, PlacementSettings("thompson")),
    "adaptive": partial(Service, PlacementSettings("adaptive")),
    "epsilon-greedy": EpsilonGreedy,
    "ucb1": Ucb1,
    "uniform": Uniform,
}
