"""The adaptive model's contract with the service."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from adpick.bandit.adaptive import Adaptive
from adpick.bandit.adaptive.pool import Pool, fit_pool
from adpick.bandit.journal import Journal
from adpick.bandit.posteriors import LogitNormal
from adpick.reporting.best import probability_best
from tests.bandit.placement import Placement

RATES = np.array([0.06, 0.04, 0.03, 0.02, 0.02, 0.01])
# Version 0.1 stored this, 20,000 selections after the first ad fell from 6% to 1.5%.
RELEASED_MEMORY = (Path(__file__).parent / "memory-format-1.bin").read_bytes()
RELEASED_COUNTS = [3628, 790, 8, 1], [56_880, 17_914, 498, 281]


@pytest.fixture
def settled():
    return Placement.with_counts([3000, 20, 10, 5], [97_000, 1980, 1490, 995]).review()


def test_an_empty_memory_believes_the_textbook_and_is_due_at_once():
    placement = Placement.with_counts([30, 2], [970, 98])
    np.testing.assert_allclose(placement.belief(), [[31, 3], [971, 99]])
    assert placement.model.review_due(placement.evidence)


def test_a_placement_without_ads_can_be_reviewed():
    placement = Placement(0, context=("device",)).review()
    assert not placement.model.review_due(placement.evidence)
    assert placement.model.describe_context(placement.evidence, placement.rows)[0].values == []


def test_reviews_grow_rarer_with_age_and_with_ads(settled):
    def due_after(placement, selections):
        placement.show(np.zeros(selections, np.intp))
        return placement.model.review_due(placement.evidence)

    assert due_after(Placement.with_counts([1] * 3, [99] * 3).review(), 200)
    assert not due_after(settled, 500)
    assert not due_after(Placement(20_000).review(), 1000)


def test_a_switch_from_thompson_keeps_the_winner(settled):
    assert settled.shares()[0] > 0.99


def test_a_first_review_does_not_count_the_journal_twice():
    placement = Placement.with_counts([300, 20], [14_700, 980])
    rows = np.repeat([0, 1], 5000)
    placement.click(placement.show(rows)[::50], rows[::50])
    counted = placement.review().model._memory.periods.table.sum(axis=1)
    assert counted.tolist() == [[400, 120], [20_000, 6000]]


@pytest.mark.parametrize("fate", ["lost", "late", "left for the next review"])
def test_the_counts_have_the_last_word_over_the_journal(fate):
    placement = Placement(3)
    placement.serve(RATES, 4000)
    placement.review()
    rows = np.full(20_000, 2)
    clicked = np.arange(600) * 33
    placement.click(placement.show(rows)[clicked], rows[clicked])
    missing, placement.events = placement.events, []
    placement.review(has_more=fate == "left for the next review")
    placement.events = [] if fate == "lost" else missing
    belief = placement.review().belief()
    assert belief.mean()[2] == pytest.approx(0.03, rel=0.1)
    assert belief.alpha[2] < 700


def test_a_new_ad_is_expected_to_be_like_the_others_and_is_tried(settled):
    settled.evidence.set_ad(4, 5, 0, 0)
    assert 0.005 < settled.belief().mean()[4] < 0.05
    assert settled.shares()[4] > 0.2


def test_an_untried_dud_is_dropped_without_a_review(settled):
    settled.evidence.set_ad(4, 5, 0, 0)
    shown = sum((settled.show(settled.choose(20))["number"] == 5).sum() for _ in range(200))
    assert 20 < shown < 600


def test_an_ad_that_starts_badly_is_soon_tried_again():
    placement = Placement.with_counts(
        [110, 1, 4, 3, 3, 2, 1, 0, 5, 2], [490, 24, 41, 37, 37, 33, 27, 24, 45, 33]
    )
    rates = np.array([0.18, 0.27, *[0.08] * 8])
    placement.serve(rates, 5000, batch=20)
    assert placement.shares()[1] > 0.9


def test_the_best_newcomer_is_found_among_ads_with_priors():
    rates = np.append(np.random.default_rng(1).beta(4, 860, 300), 0.0)
    rates[-1] = 1.5 * rates.max()
    placement = Placement(301)
    for row, rate in enumerate(rates[:-1]):
        placement.evidence.set_ad(row, row + 1, 50_000 * rate, 50_000 * (1 - rate))
    assert placement.serve(rates, 10_000)[-1] > 0.5


def test_a_reused_row_inherits_nothing(settled):
    settled.evidence.clear(0)
    settled.evidence.set_ad(0, 9, 0, 0)
    settled.evidence.set_ad(4, 10, 0, 0)
    for column in (*settled.posterior(), *settled.belief(), *settled.review().posterior()):
        assert column[0] == pytest.approx(column[4])


def test_empty_rows_have_no_say(settled):
    padded = Placement.with_counts([3000, 20, 10, 5, 900], [97_000, 1980, 1490, 995, 1])
    padded.evidence.clear(4)
    np.testing.assert_allclose(padded.review().posterior(np.arange(4)), settled.posterior())


def test_an_ads_draw_does_not_depend_on_the_other_candidates(settled):
    rows = np.array([3, 1])
    np.testing.assert_array_equal(settled.posterior(rows), settled.posterior().take(rows))


def test_bids_multiply_the_draws(settled):
    assert settled.shares(bids=np.array([0.1, 1.0, 0.1, 0.1]))[1] > 0.99


def test_equal_ads_share_the_requests():
    placement = Placement.with_counts([5] * 4, [500] * 4).review()
    np.testing.assert_allclose(placement.shares(), 0.25, atol=0.03)


@pytest.mark.parametrize("review_again", [False, True])
def test_a_prior_counts_as_evidence_and_can_be_taken_back(settled, review_again):
    before = settled.belief().mean()
    for prior, rate in (((100, 9900), 105 / 11_000), ((0, 0), before[3])):
        settled.evidence.set_ad(3, 4, *prior)
        if review_again:
            settled.review()
        assert settled.belief().mean()[3] == pytest.approx(rate, rel=0.1)


def test_unanswered_selections_can_be_ignored():
    placement = Placement(2, unanswered="ignore")
    for round_ in range(1, 21):
        # The first ad's selections are seldom answered, and half of the answers are clicks.
        answers = placement.show(np.repeat([0, 1], 100))[90:].copy()
        answers["selections"], answers["successes"][5:30] = 0, 1
        answers["failures"] = 1 - answers["successes"]
        placement.events.append(answers)
        placement.evidence.set_counts(0, [n * round_ for n in (100, 5, 5, 0, 0)])
        placement.evidence.set_counts(1, [n * round_ for n in (100, 20, 80, 0, 0)])
        placement.review()
    assert placement.belief().mean() == pytest.approx([0.5, 0.2], rel=0.05)


def test_the_intervals_cover_steady_rates_and_the_leader_is_likely_best():
    covered, chances = [], []
    for seed in range(12):
        placement = Placement(12, seed)
        rates = placement.rng.beta(4, 100, 12)
        leader = placement.serve(rates, 12_000, batch=400).argmax()
        low, high = placement.belief().quantile(np.array([[0.025], [0.975]]))
        covered += list((low < rates) & (rates < high))
        chances.append(probability_best(placement.belief(), np.ones(12))[leader])
    assert np.mean(covered) >= 0.9
    assert np.mean(chances) > 0.6


def test_a_review_leaves_the_serving_model_as_it_was():
    placement = Placement(6, context=("device",))
    placement.serve(RATES, 3000, context={"device": "phone"})
    model, stored = placement.model, placement.model.memory()
    model.review(placement.evidence, Journal(placement.show(placement.rows), [], placement.now_ms))
    assert model.memory() == stored


@pytest.mark.parametrize(("ads", "most_bytes"), [(500, 700), (10_000, 250)])
def test_the_memory_stays_within_its_bytes_an_ad(ads, most_bytes):
    placement = Placement(ads)
    for _ in range(40 if ads < 1000 else 12):
        rows = placement.rng.integers(ads, size=1000)
        placement.click(placement.show(rows)[::50], rows[::50])
        placement.review()
    assert 0.9 * most_bytes < len(placement.model.memory()) / ads <= most_bytes


def test_the_pool_recovers_the_rates_distribution():
    rng = np.random.default_rng(2)
    trials = rng.integers(100, 5000, 5000).astype(float)
    clicks = rng.binomial(trials.astype(int), rng.beta(3, 297, 5000)).astype(float)
    pool = fit_pool(clicks, trials - clicks)
    assert (pool.clicks, pool.misses) == pytest.approx((3, 297), rel=0.1)
    assert fit_pool(np.zeros(3), np.zeros(3)) == Pool(1, 1)


def test_the_draws_follow_their_distribution():
    posterior = LogitNormal(np.array([-5.0, 0.5]), np.array([0.3, 1.5]))
    draws = posterior.draw(np.random.default_rng(1), 40_000)
    np.testing.assert_allclose(draws.mean(axis=0), posterior.mean(), rtol=0.01)
    np.testing.assert_allclose((draws < posterior.quantile(0.2)).mean(axis=0), 0.2, atol=0.01)
    np.testing.assert_allclose(posterior.cdf(posterior.quantile(0.2)), 0.2)
    assert posterior.cdf(np.array([-1.0, 2.0])).tolist() == [0, 1]


def test_a_released_memory_carries_over_what_was_forgotten_and_kept():
    placement = Placement.with_counts(*RELEASED_COUNTS, memory=RELEASED_MEMORY)
    assert placement.model.review_due(placement.evidence)
    for _ in ("before the first review", "after it"):
        # The first ad's rate over its whole life is still 6%.
        assert placement.belief().mean()[:2] == pytest.approx([0.025, 0.042], rel=0.15)
        assert placement.shares()[0] < 0.05
        placement.review()


@pytest.mark.parametrize("damage", [lambda b: b[:5], lambda b: b[:-8], lambda b: b"\5" + b[1:]])
def test_a_damaged_memory_is_refused(settled, damage):
    for memory in (settled.model.memory(), RELEASED_MEMORY):
        with pytest.raises(ValueError):
            Adaptive(settled.model.settings, damage(memory))


COUNT = st.sampled_from([0, 1, 30, 1000, 10**6, 10**12])
AD = st.tuples(
    st.sampled_from([0, 1, 1, 1, 2]), COUNT, COUNT, st.just(0) | COUNT, st.just(0) | COUNT
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(
    st.lists(st.lists(AD, min_size=1, max_size=4), min_size=2, max_size=7),
    st.booleans(),
    st.booleans(),
)
def test_draws_and_beliefs_stay_valid_whatever_the_counts_do(history, with_context, is_site):
    placement = Placement(0, context=("a", "b") * with_context, zones=("z",) * is_site)
    for ads in history:
        for row, (generation, successes, misses, *prior) in enumerate(ads):
            placement.evidence.clear(row) if row < placement.evidence.rows else None
            labels = {"all": "alike", "some": str(misses)} if is_site and generation else {}
            placement.evidence.set_ad(row, generation and generation * 10 + row, *prior, labels)
            placement.evidence.set_counts(row, (successes + misses, successes, 0, 1, 0))
        context = {"a": str(len(ads)), "b": "b"}
        placement.show(placement.rows, context, slot=len(ads) % 2 * with_context, zone=is_site)
        for _ in ("stale", "reviewed"):
            location, scale = placement.posterior(context=context)
            factors = placement.model.slot_factors(placement.evidence)
            positive = np.concatenate((scale, *placement.belief(), factors))
            assert np.isfinite(location).all()
            assert np.isfinite(positive).all()
            assert (positive > 0).all()
            placement.review()
