"""One case for each part of the model in docs/model.md, small enough to check by hand."""

import math

import numpy as np
import pytest
from scipy import special

from adpick.bandit.adaptive.arrays import sample
from adpick.bandit.adaptive.changes import log_likelihood
from adpick.bandit.adaptive.exploration import add_bonus
from adpick.bandit.adaptive.levels import fit_levels
from adpick.bandit.adaptive.periods import Periods
from adpick.bandit.adaptive.pool import fit_pool
from adpick.bandit.adaptive.variances import estimate_spread
from tests.bandit.placement import Placement


def fitted(clicks, trials):
    """Takes a line for each period after the priors."""
    table = np.pad(np.array((clicks, trials), float), ((0, 0), (1, 0), (0, 0)))
    count, ads = table.shape[1:]
    periods = Periods(
        table=table,
        changes=np.zeros((count, ads + 1), bool),
        starts=np.arange(count),
        untraced=np.zeros((count, ads)),
        latest=count,
    )
    return fit_levels(periods, np.zeros((count, ads)))


def test_equal_ads_make_a_pool_at_their_rate():
    pool = fit_pool(np.full(100, 200.0), np.full(100, 9800.0))
    assert pool.rate == pytest.approx(0.02, rel=0.02)
    assert pool.information == pytest.approx(12, rel=0.01)


def test_halved_rates_are_a_jump_of_the_level():
    fit = fitted([[400, 200], [200, 100]], [[100_000] * 2] * 2)
    assert fit.jumps.tolist() == [False, False, True]
    assert fit.levels[1:] == pytest.approx([math.log(2), 0], abs=0.03)
    assert special.expit(fit.intercepts) == pytest.approx([0.002, 0.001], rel=0.03)


def test_a_burst_weighs_little():
    fit = fitted([[200], [200], [1000]], [[10_000], [10_000], [1000]])
    assert fit.weights.tolist() == [1, 1, 1, pytest.approx((3 * (20 + 1) / 1000) ** 2)]


def test_the_slot_is_told_from_the_ad():
    placement = Placement(2)
    for row, slot, clicks, trials in [
        (0, 0, 360, 9000),
        (0, 1, 20, 1000),
        (1, 0, 20, 1000),
        (1, 1, 90, 9000),
    ]:
        shown = placement.show(np.full(trials, row), slot=slot)
        shown["time_ms"] = 0
        placement.click(shown[:clicks], np.full(clicks, row))
    factors = placement.review().model.slot_factors(placement.evidence)
    assert factors == pytest.approx([1, 0.5], rel=0.06)


@pytest.mark.parametrize(("square", "sd"), [(100 + 100**2 * 0.25, 0.5), (100, 0.02)])
def test_the_spread_is_what_chance_leaves_unexplained(square, sd):
    ones = np.ones(1000)
    spreads = estimate_spread(0.3, 0.0, square * ones, 100 * ones, ones)
    assert spreads == pytest.approx((sd, sd), abs=0.005)


def test_a_change_is_weighed_by_negative_binomials():
    no_clicks, ten_expected = np.zeros(1), np.full(1, 10.0)
    same, anew = (log_likelihood(k, k, no_clicks, ten_expected) for k in (100.0, 2.0))
    assert np.exp(anew - same) == pytest.approx((2 / 12) ** 2 / (100 / 110) ** 100)


def test_the_bonus_adds_clicks():
    # The horizon and the boldness make it two standard deviations.
    prior, clicks, misses = np.zeros((2, 1)), np.array([100.0]), np.array([9900.0])
    shapes = add_bonus(clicks, misses, prior, horizon=10_000 * (math.e - 1), boldness=2)
    assert shapes[:2, 0] == pytest.approx([100 + 2 * 10.05 + 2**2, 9900], abs=0.01)


def test_thinning_keeps_the_large_and_an_even_sample_of_the_small():
    kept, threshold = sample(np.array([10.0, 1, 1, 1, 1]), 3)
    assert (kept.tolist(), threshold) == ([0, 1, 3], 2)
