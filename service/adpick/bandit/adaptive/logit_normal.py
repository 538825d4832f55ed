"""A distribution of rates that is quick to draw from and to shift."""

from typing import NamedTuple

import numpy as np
from scipy import special

from adpick.bandit.counts import Floats, Ints

# Gauss-Hermite quadrature. The draws are narrow, so few points are enough.
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(4)


class LogitNormal(NamedTuple):
    """The log odds are normal."""

    location: Floats
    scale: Floats

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        draws = rng.standard_normal((requests, len(self.scale)))
        draws *= self.scale
        draws += self.location
        return special.expit(draws, out=draws)

    def mean(self) -> Floats:
        rates = special.expit(self.location + np.outer(_POINTS, self.scale))
        return np.asarray(_WEIGHTS @ rates / _WEIGHTS.sum())

    def cdf(self, value: Floats) -> Floats:
        return special.ndtr((special.logit(np.clip(value, 0.0, 1.0)) - self.location) / self.scale)

    def quantile(self, level: float | Floats) -> Floats:
        return special.expit(self.location + self.scale * special.ndtri(level))

    def take(self, ads: Ints) -> "LogitNormal":
        return LogitNormal(self.location[ads], self.scale[ads])
