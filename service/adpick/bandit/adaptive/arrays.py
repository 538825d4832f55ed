"""Summing, resizing and sampling arrays, and solving for one."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

from adpick.bandit.counts import Floats, Ints

Array = TypeVar("Array", bound=NDArray[Any])
# `layout.py` stores these in a narrower type than they have in use.
Halved: TypeAlias = Annotated[Floats, "32 bits"]
Keys: TypeAlias = Annotated[Ints, "32 bits"]
PeriodIndexes: TypeAlias = Annotated[Ints, "8 bits"]

_MOST_SOLVER_STEPS = 30


def sum_by(groups: Ints, weights: Floats, length: int = 0) -> Floats:
    return np.bincount(groups, weights, length).astype(float, copy=False)


def tabulate(lines: Ints, columns: Ints, weights: Floats, shape: tuple[int, ...]) -> Floats:
    """Sums the weights into a table."""
    return sum_by(lines * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)


def resized(table: Array, columns: int) -> Array:
    """The table cut, or padded with zeros, along its last axis."""
    if table.shape[-1] >= columns:
        return cast(Array, table[..., :columns])
    blank = np.zeros((*table.shape[:-1], columns - table.shape[-1]), table.dtype)
    return cast(Array, np.concatenate((table, blank), axis=-1))


def moved(table: Array, sources: Ints) -> Array:
    """The table's columns `sources`, where -1 is a blank one."""
    return cast(Array, resized(table, table.shape[-1] + 1).take(sources, -1))


def solve(
    times: Callable[[Floats], Floats], diagonal: Floats, target: Floats, tolerance: float
) -> Floats:
    """The x for which `times(x)` is `target`: conjugate gradients, with Jacobi's preconditioner."""
    scales = 1.0 / np.sqrt(diagonal)

    def times_scaled(scaled: Floats) -> Floats:
        return (times(scaled.reshape(scales.shape) * scales) * scales).ravel()

    matrix = LinearOperator((scales.size,) * 2, times_scaled, dtype=np.float64)
    scaled, _ = cg(matrix, (target * scales).ravel(), rtol=tolerance, maxiter=_MOST_SOLVER_STEPS)
    return np.asarray(scaled.reshape(scales.shape) * scales)


def sample(sizes: Floats, count: int) -> tuple[Ints, float]:
    """Picks `count` at even steps, each with the chance size / threshold, at most 1.

    Returns them and the threshold.
    """
    if np.count_nonzero(sizes) <= count:
        return np.flatnonzero(sizes), 0.0
    sums = np.sort(sizes).cumsum()[-count:]
    threshold = float((sums / np.arange(1, count + 1)).min())
    steps = np.floor(np.minimum(sizes / threshold, 1.0).cumsum() + 0.5)
    return np.flatnonzero(np.diff(steps, prepend=0.0)), threshold
