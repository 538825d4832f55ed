"""The race, through the ranking that uses it, against the integral."""

from unittest.mock import patch

import numpy as np
import pytest

from adpick.bandit.posteriors import Beta, Normal
from adpick.bandit.race import Race
from adpick.choice import ranking
from adpick.choice.ranking import Races, Tier
from adpick.reporting.best import probability_best
from tests import reference

ADS = 1_000
ROWS = np.arange(ADS)


def catalogue(rng, selections):
    rates = 0.02 + rng.exponential(0.1 / selections**0.5, ADS)
    successes = rng.binomial(selections, rates)
    return Beta(successes + 1.0, selections - successes + 1.0)


def raced(races, rng, posterior, bids=None, places=1, left_out=(), requests=10_000):
    """Rankings found by the race itself, not by the plain draws that can stand in for it."""
    tier = Tier(ROWS, bids, posterior, requests, places, [list(left_out)] * requests)
    with patch.object(ranking, "rank_all", side_effect=AssertionError("no bar was found")):
        return races.rank(rng, tier, None)


def chances(posterior, bids=None, left_out=()):
    rest, expected = np.delete(ROWS, list(left_out)), np.zeros(ADS)
    bids = np.ones(ADS) if bids is None else bids
    expected[rest] = probability_best(posterior.take(rest), bids[rest])
    return expected


def fits(winners, expected):
    """Checks the likely winners one by one, and the long shots together."""
    found, likely = np.bincount(winners, minlength=ADS), expected > 0.003
    return reference.fits(
        np.append(found[likely], found[~likely].sum()),
        np.append(expected[likely], expected[~likely].sum() + 1e-9),
    )


@pytest.mark.parametrize("selections", [3, 2_000, 10**7])
@pytest.mark.parametrize("priced", [False, True])
def test_frequencies_match_the_probability_of_being_best(selections, priced):
    rng = np.random.default_rng(1)
    posterior = catalogue(rng, selections)
    bids = rng.uniform(1 - 1 / selections**0.4, 1, ADS) if priced else None
    assert fits(raced(Races(), rng, posterior, bids)[:, 0], chances(posterior, bids))


def test_a_sure_leader_beside_new_ads():
    posterior = Beta(np.ones(ADS), np.full(ADS, 20.0))
    posterior.alpha[0], posterior.beta[0] = 3e8, 7e8
    assert fits(raced(Races(), np.random.default_rng(1), posterior)[:, 0], chances(posterior))


def test_another_distribution_with_draws_below_zero():
    rng = np.random.default_rng(1)
    posterior = Normal(rng.normal(-20, 1, ADS), rng.uniform(0.1, 1, ADS))
    assert fits(raced(Races(), rng, posterior)[:, 0], chances(posterior))


def test_follows_counts_and_bids_as_they_change():
    rng, races = np.random.default_rng(1), Races()
    before = catalogue(rng, 2_000)
    races.rank(rng, Tier(ROWS[:900], None, before.take(ROWS[:900]), 2, 1), None)
    raced(races, rng, before, requests=2)

    after = Beta(before.alpha.copy(), before.beta.copy())
    after.beta[before.alpha.argmax()] += 300
    after.alpha[before.alpha.argmin()] = before.alpha.max()
    winners = raced(races, rng, after)[:, 0]
    assert fits(winners, chances(after))
    assert not fits(winners, chances(before))

    bids = np.where(ROWS % 2, 1, 0.1)
    assert fits(raced(races, rng, after, bids)[:, 0], chances(after, bids))


@pytest.mark.parametrize("selections", [3, 2_000])
@pytest.mark.parametrize("excluded", [slice(3), slice(20, 60)], ids=["leaders", "long shots"])
def test_excluded_ads_leave_the_race_to_the_others(selections, excluded):
    rng = np.random.default_rng(1)
    posterior = catalogue(rng, selections)
    left_out = (-chances(posterior)).argsort()[excluded].tolist()
    winners = raced(Races(), rng, posterior, left_out=left_out)[:, 0]
    assert not np.isin(winners, left_out).any()
    assert fits(winners, chances(posterior, left_out=left_out))


def test_the_first_ad_that_is_not_barred_wins_as_if_those_were_absent():
    """So the later places are checked against the integral too."""
    rng = np.random.default_rng(1)
    posterior = catalogue(rng, 2_000)
    first, second, third = (-chances(posterior)).argsort()[:3]
    pages = raced(Races(), rng, posterior, places=3, left_out=[first])
    assert (np.diff(np.sort(pages)) > 0).all()
    assert fits(pages[:, 0], chances(posterior, left_out=[first]))
    next_best = pages[np.arange(len(pages)), np.isin(pages, [second, third]).argmin(axis=1)]
    assert fits(next_best, chances(posterior, left_out=[first, second, third]))


def test_stays_exact_when_too_few_draws_clear_the_bar(monkeypatch):
    rng = np.random.default_rng(1)
    posterior = catalogue(rng, 2_000)
    leader = chances(posterior).argmax()
    prepare = Race.prepare

    def with_a_high_bar(race, *arguments):
        prepare(race, *arguments)
        # Half of all races end below this bar.
        race.bar = np.median(posterior.draw(rng, 200).max(axis=1))
        race.rates = -np.log(posterior.cdf(race.bar))
        race._pick_favourites(0, ADS)
        return True

    monkeypatch.setattr(Race, "prepare", with_a_high_bar)
    pages = raced(Races(), rng, posterior, places=2, requests=3_000)
    assert fits(pages[:, 0], chances(posterior))
    runners_up = np.where(pages[:, 0] == leader, pages[:, 1], pages[:, 0])
    assert fits(runners_up, chances(posterior, left_out=[leader]))


def test_quantiles_are_right_at_a_shape_of_exactly_1000():
    posterior = Beta(np.array([1000.0, 1000, 9090]), np.array([9090.0, 2e8, 1000]))
    levels = np.linspace(0.001, 0.999, 200)[:, None]
    assert np.abs(posterior.cdf(posterior.quantile(levels)) - levels).max() < 1e-8
