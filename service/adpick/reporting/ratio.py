"""The policy's mean over the holdout's, with an interval that may be looked at any time.

A ratio is ruled out once `policy's mean - ratio × holdout's mean` crosses the two-sided normal
mixture boundary (Howard, Ramdas, McAuliffe and Sekhon, 2021). docs/maths.md has the reasoning.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from math import hypot, isfinite, log, sqrt
from typing import NamedTuple

from adpick.store.reports import Stratum

_ERROR_RATE = 0.05
_STEPS = 1 << 30
# The mixture's variance, in rewards of the usual size. The boundary is then tightest at a few
# hundred rewards, and wide while there are too few for their sum to be close to normal.
_MIXTURE_REWARDS = 20


class Amounts(NamedTuple):
    """The rewards, or the revenues, of a stratum's selections."""

    selections: int
    successes: int
    total: float
    squares: float


class Ratio(NamedTuple):
    estimate: float
    low: float
    high: float


class NoEstimate(Exception):
    """The message says why there is no ratio to give. `{}` stands for what is measured."""


class _Group:
    """Each selection weighs the inverse of the chance that it fell in this group."""

    def __init__(self, strata: Mapping[Stratum, Amounts], name: str) -> None:
        self.strata = {stratum: its for stratum, its in strata.items() if stratum.group == name}
        self.size = sum(its.selections * _weight(stratum) for stratum, its in self.strata.items())
        if self.size <= 0:
            raise NoEstimate(f"The {name} group has no selections yet.")
        total = sum(its.total * _weight(stratum) for stratum, its in self.strata.items())
        self.mean = total / self.size
        self.error = _spread(self.scatter(self.mean), lambda at: _weight(at) ** 2) / self.size
        successes = sum(its.successes for its in self.strata.values())
        magnitude = _spread(self.scatter(0), lambda at: _weight(at) ** 2) / self.size
        # How far one reward of the usual size moves the mean.
        self.step = magnitude / sqrt(max(successes, 1))

    def scatter(self, centre: float) -> dict[Stratum, float]:
        """Each stratum's sum of squared distances from `centre`."""
        return {
            stratum: max(its.squares - centre * (2 * its.total - its.selections * centre), 0)
            for stratum, its in self.strata.items()
        }


def ratio(strata: Mapping[Stratum, Amounts]) -> Ratio:
    policy, holdout = _Group(strata, "policy"), _Group(strata, "holdout")
    policy_step = policy.step or holdout.step
    _check_enough(policy, holdout, policy_step)
    # The error if every reward could have fallen in either group. A small holdout that has
    # missed the rare large rewards looks steadier than it is, and this shows it.
    scatter = policy.scatter(policy.mean) | holdout.scatter(holdout.mean)
    pooled = _spread(scatter, lambda at: 1 / (at.holdout * (1 - at.holdout)))
    pooled /= sqrt(policy.size * holdout.size)

    def excess(ratio: float) -> float:
        error = max(hypot(policy.error, ratio * holdout.error), sqrt(max(ratio, 0)) * pooled)
        step = hypot(policy_step, ratio * holdout.step)
        return abs(policy.mean - ratio * holdout.mean) - _boundary(error, step)

    estimate, reach = policy.mean / holdout.mean, policy_step / holdout.mean
    return Ratio(estimate, _crossing(excess, estimate, -reach), _crossing(excess, estimate, reach))


def _check_enough(policy: _Group, holdout: _Group, policy_step: float) -> None:
    if not holdout.step:
        raise NoEstimate("The holdout has no {} yet.")
    margin = _boundary(holdout.error, holdout.step)
    if holdout.mean < -margin:
        raise NoEstimate("The holdout's mean {} is below zero, so a ratio to it would mislead.")
    if holdout.mean <= margin:
        raise NoEstimate("The holdout's {} is still too scarce or too uneven to compare with.")
    if max(abs(policy.mean), holdout.mean) <= _boundary(policy.error, policy_step):
        raise NoEstimate("The policy's {} is still too scarce or too uneven to compare.")


def _weight(stratum: Stratum) -> float:
    return 1 / (stratum.holdout if stratum.group == "holdout" else 1 - stratum.holdout)


def _spread(scatter: Mapping[Stratum, float], factor: Callable[[Stratum], float]) -> float:
    """The standard deviation of a sum over requests, at its largest.

    The slots of a request share its group and may be clicked together. So it is the slots'
    standard deviations that are added, not their variances.
    """
    by_slot: defaultdict[int, float] = defaultdict(float)
    for stratum, squares in scatter.items():
        by_slot[stratum.slot] += factor(stratum) * squares
    return sum(map(sqrt, by_slot.values()))


def _boundary(error: float, step: float) -> float:
    """How far from the truth a mean with this standard error may ever stray."""
    mixture = sqrt(_MIXTURE_REWARDS) * step
    both = hypot(error, mixture)
    return both * sqrt(2 * log(both / mixture / _ERROR_RATE))


def _crossing(excess: Callable[[float], float], inside: float, reach: float) -> float:
    """Where `excess` turns positive, going from `inside` in the direction of `reach`."""
    while isfinite(found := excess(inside + reach)) and reach:
        if found > 0:
            # SciPy's root finders would add 25 MB to every worker.
            step = reach / _STEPS
            steps = bisect_left(range(_STEPS), 0.0, key=lambda n: excess(inside + n * step))
            return inside + steps * step
        reach *= 2
    raise NoEstimate("The two groups' {} differs too much in size to compare.")
