"""Beliefs about each ad's mean reward."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self, cast

import numpy as np
from scipy import special

from adpick.bandit.counts import Floats, Ints

# Up to here, NumPy takes longer to check arrays than to make the same draws one by one.
_FEW_DRAWS = 12
# Gauss-Hermite quadrature. A logit-normal's draws are narrow, so few points are enough.
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(4)


class Posterior(Protocol):
    """An independent, continuous distribution for each ad, as a named tuple of parameters.

    `cdf` and `quantile` broadcast their argument against the ads, which are the last axis.
    """

    def __iter__(self) -> Iterator[Floats]:
        """The parameters, each with one entry an ad. The race compares them to find changes."""

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        """Returns a new array with a row of independent draws for each request."""

    def mean(self) -> Floats: ...

    def cdf(self, value: Floats) -> Floats:
        """Takes any value, also one that no draw can have."""

    def quantile(self, level: float | Floats) -> Floats: ...

    def take(self, ads: Ints) -> Self: ...


class Beta(NamedTuple):
    alpha: Floats
    beta: Floats

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        if requests == 1 and len(self.alpha) <= _FEW_DRAWS:
            return np.array([list(map(rng.beta, self.alpha.tolist(), self.beta.tolist()))])
        return rng.beta(self.alpha, self.beta, (requests, len(self.alpha)))

    def mean(self) -> Floats:
        return self.alpha / (self.alpha + self.beta)

    def cdf(self, value: Floats) -> Floats:
        return cast(Floats, special.betainc(self.alpha, self.beta, np.clip(value, 0.0, 1.0)))

    def quantile(self, level: float | Floats) -> Floats:
        # SciPy 1.17 can be far off when a shape is exactly 1000, but not at the next float.
        alpha, beta = (np.where(shape == 1000, 1000 - 1e-13, shape) for shape in self)
        return cast(Floats, special.betaincinv(alpha, beta, level))

    def take(self, ads: Ints) -> "Beta":
        return Beta(self.alpha[ads], self.beta[ads])


class Gamma(NamedTuple):
    shape: Floats
    scale: Floats

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        return rng.gamma(self.shape, self.scale, (requests, len(self.scale)))

    def mean(self) -> Floats:
        return self.shape * self.scale

    def cdf(self, value: Floats) -> Floats:
        return special.gammainc(self.shape, np.maximum(value, 0.0) / self.scale)

    def quantile(self, level: float | Floats) -> Floats:
        return special.gammaincinv(self.shape, level) * self.scale

    def take(self, ads: Ints) -> "Gamma":
        return Gamma(self.shape[ads], self.scale[ads])


class Normal(NamedTuple):
    location: Floats
    scale: Floats

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        return self.location + self.scale * rng.standard_normal((requests, len(self.scale)))

    def mean(self) -> Floats:
        return self.location

    def cdf(self, value: Floats) -> Floats:
        return special.ndtr((value - self.location) / self.scale)

    def quantile(self, level: float | Floats) -> Floats:
        return self.location + self.scale * special.ndtri(level)

    def take(self, ads: Ints) -> "Normal":
        return Normal(self.location[ads], self.scale[ads])


class LogitNormal(NamedTuple):
    """The log odds are normal, which makes it quick to draw from and to shift."""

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


class Student(NamedTuple):
    location: Floats
    scale: Floats
    freedom: Floats

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        noise = rng.standard_t(self.freedom, (requests, len(self.scale)))
        return self.location + self.scale * noise

    def mean(self) -> Floats:
        return self.location

    def cdf(self, value: Floats) -> Floats:
        return special.stdtr(self.freedom, (value - self.location) / self.scale)

    def quantile(self, level: float | Floats) -> Floats:
        return self.location + self.scale * special.stdtrit(self.freedom, level)

    def take(self, ads: Ints) -> "Student":
        return Student(self.location[ads], self.scale[ads], self.freedom[ads])
