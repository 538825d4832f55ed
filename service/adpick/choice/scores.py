"""The distribution of scores that are more than a draw × bid."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from numpy.random import Generator

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.posteriors import Posterior


class Scoring(NamedTuple):
    # Two lines: the slopes and the levels.
    terms: Floats
    are_money: bool


class Scores(Struct):
    """Each ad's draw × slope + level. It is a `Posterior`, so ranking and `explain` take it."""

    draws: Posterior
    slopes: Floats
    levels: Floats
    # Whether they are money for a selection, or else on the scale of the draws.
    are_money: bool

    def __iter__(self) -> Iterator[Floats]:
        return iter((*self.draws, self.slopes, self.levels))

    def draw(self, rng: Generator, requests: int) -> Floats:
        return self.draws.draw(rng, requests) * self.slopes + self.levels

    def mean(self) -> Floats:
        return self.draws.mean() * self.slopes + self.levels

    def cdf(self, value: Floats) -> Floats:
        return self.draws.cdf((value - self.levels) / self.slopes)

    def quantile(self, level: float | Floats) -> Floats:
        return self.draws.quantile(level) * self.slopes + self.levels

    def take(self, ads: Ints) -> "Scores":
        return Scores(self.draws.take(ads), self.slopes[ads], self.levels[ads], self.are_money)
