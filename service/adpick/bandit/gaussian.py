"""Thompson sampling for real-valued rewards, such as revenue or dwell time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from adpick.bandit.counts import Counts, Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.model import Model, Segment
from adpick.bandit.posteriors import Normal, Posterior, Student

# The prior for a known noise, with mean 0, weighs as much as this many rewards.
_PRIOR_WEIGHT = 0.0001
# A draw × bid above any that a reward can lead to.
_TOP = 1e100


class Gaussian(Model):
    takes_amounts = True

    def posterior(
        self, evidence: Evidence, rows: Ints, segments: Sequence[Segment], bids: Floats | None
    ) -> Posterior:
        return to_draw_from(evidence.counts(rows), self.settings.noise_sd, bids)

    def belief(self, evidence: Evidence, rows: Ints) -> Posterior:
        return posterior(evidence.counts(rows), self.settings.noise_sd)


@dataclass
class UntriedFirst:
    """With its `chance`, an ad draws evenly between `top` and twice that, and else from `belief`.

    Each ad's `top` × bid is the same, so the ads that go first are in random order.
    """

    belief: Posterior
    chance: Floats
    top: Floats

    def __iter__(self) -> Iterator[Floats]:
        return iter((*self.belief, self.chance, self.top))

    def draw(self, rng: np.random.Generator, requests: int) -> Floats:
        draws = self.belief.draw(rng, requests)
        first, height = rng.random((2, *draws.shape))
        return np.where(first < self.chance, self.top * (1 + height), draws)

    def mean(self) -> Floats:
        return (1 - self.chance) * self.belief.mean() + self.chance * 1.5 * self.top

    def cdf(self, value: Floats) -> Floats:
        height = np.clip(value / self.top - 1, 0, 1)
        return (1 - self.chance) * self.belief.cdf(value) + self.chance * height

    def quantile(self, level: float | Floats) -> Floats:
        rest = 1 - self.chance
        with np.errstate(divide="ignore", invalid="ignore"):
            high = self.top * (1 + (level - rest) / self.chance)
            return np.where(level < rest, self.belief.quantile(np.minimum(level / rest, 1)), high)

    def take(self, ads: Ints) -> "UntriedFirst":
        return UntriedFirst(self.belief.take(ads), self.chance[ads], self.top[ads])


def posterior(counts: Counts, noise_sd: float | None) -> Normal | Student:
    return _learnt_noise(counts) if noise_sd is None else _known_noise(counts, noise_sd)


def to_draw_from(counts: Counts, noise_sd: float | None, bids: Floats | None) -> Posterior:
    belief = posterior(counts, noise_sd)
    untried = counts.successes + counts.misses == 0
    if not untried.any():
        return belief
    # An ad whose first reward is on its way, or lost, goes first less and less often.
    chance = untried / (1 + np.maximum(counts.pending, 0))
    top = np.full(len(chance), _TOP) if bids is None else _TOP / bids
    return UntriedFirst(belief, chance, top)


def _known_noise(counts: Counts, noise_sd: float) -> Normal:
    weight = counts.successes + counts.misses + _PRIOR_WEIGHT
    mean = counts.successes * counts.success_mean / weight
    return Normal(mean, _resolvable(noise_sd / np.sqrt(weight), mean))


def _learnt_noise(counts: Counts) -> Student:
    """A Student t for each ad's mean, whose prior comes from the other ads and so has no unit."""
    paid, zeros = counts.successes, counts.misses
    seen = paid + zeros
    seen_or_one = np.maximum(seen, 1)
    own_mean = paid * counts.success_mean / seen_or_one
    own_scatter = counts.success_scatter + zeros * own_mean * counts.success_mean
    tried = (seen > 0).astype(np.float64)

    typical_payment, payment_variance = _spread(counts.success_mean, paid, counts.success_scatter)
    typical_mean, variance_between = _spread(own_mean, tried, np.zeros(1))
    variance_within = own_scatter.sum() / max((seen - tried).sum(), 1)

    # A run of zeros says little about rare payments. Like the +1 in Beta(N1 + 1, N0 + 1), each
    # ad is credited with one typical payment, in proportion to how often it pays nothing.
    credit = zeros / seen_or_one
    weight = seen_or_one + credit
    shortfall = typical_payment - own_mean
    mean = np.where(seen > 0, own_mean + shortfall * credit / weight, typical_mean)
    scatter = own_scatter + credit * (shortfall**2 * seen / weight + payment_variance)

    # An ad's first rewards may agree by chance, so it starts with the others' variance.
    scatter += variance_within + variance_between / seen_or_one
    if not scatter.any():
        # No two rewards have differed yet, so their size is the only scale there is.
        scatter += typical_payment**2
    # An ad that has never paid may pay far more than the rest when it does. Cauchy tails keep
    # its selections growing with the square root of the traffic.
    freedom = np.where(paid > 0, paid + 2, 1.0)
    return Student(mean, _resolvable(np.sqrt(scatter) / weight, mean), freedom)


def _spread(means: Floats, weights: Floats, scatters: Floats) -> tuple[float, float]:
    """The mean and variance of several groups taken together."""
    total = max(weights.sum(), 1)
    mean = (weights * means).sum() / total
    return mean, (scatters.sum() + (weights * (means - mean) ** 2).sum()) / total


def _resolvable(scale: Floats, mean: Floats) -> Floats:
    """Keeps a distribution dozens of floats wide, so that it can be integrated and seldom ties."""
    return np.maximum(scale, np.maximum(np.abs(mean) * 1e-14, 1e-150))
