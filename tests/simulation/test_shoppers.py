"""Purchases and a robot's voided clicks, through the serving path."""

import numpy as np
import pytest

from adpick.simulation.built_in import BUILT_IN
from adpick.simulation.policies import POLICIES
from adpick.simulation.run import Run
from adpick.simulation.scenario import Scenario


def played(policy, **keys):
    game = Run(Scenario.model_validate({"batch": 500} | keys), POLICIES[policy], 1, 0)
    game.play(np.inf)
    return game


@pytest.mark.parametrize(("delay", "arrived"), [(0, 1.0), (40_000, np.exp(-1))])
def test_purchases_come_at_their_rate_size_and_delay(delay, arrived):
    conversions = {"per_click": 0.5, "order": 20, "order_spread": 0.5, "delay": delay}
    game = played("uniform", rates=[0.2], rounds=40_000, conversions=conversions)
    evidence = game.player.store.evidence
    assert evidence.conversions == pytest.approx(4000 * arrived, rel=0.08)
    assert evidence.value / evidence.conversions == pytest.approx(20, rel=0.05)


def test_aiming_at_value_passes_over_the_ads_that_win_clicks_and_conversions():
    def share(objective):
        shop = {"objective": objective, "per_click": [0.02, 0.6, 0.2], "order": [50, 5, 50]}
        game = played("adaptive", rates=[0.25, 0.1, 0.1], rounds=30_000, conversions=shop)
        return 1 - game.regret / game.world.possible

    assert share("value") > 0.9
    assert max(share("clicks"), share("conversions")) < 0.4


def test_the_shops_bait_has_the_most_clicks_and_each_segment_its_own_best_ad():
    world = Run(BUILT_IN["shop"], POLICIES["uniform"], 1, 0).world
    rates = world.rates_for(np.arange(3)[:, None])
    (bait,) = set(rates.argmax(axis=1))
    assert len(set((rates * world.shoppers.worth(rates)).argmax(axis=1)) - {bait}) == 3


def test_a_robot_makes_its_share_of_the_clicks_and_they_are_taken_back():
    robot = {"share": 0.2, "void_after": 1000}
    game = played("uniform", rates=[0.05, 0.1, 0.15], rounds=60_000, robot=robot)
    evidence, rows = game.player.store.evidence, game.world.rates.argsort()
    assert evidence.failures(rows) == pytest.approx([0, 1500, 0], rel=0.08)
    assert evidence.counts(rows).successes == pytest.approx([1000, 2000, 3000], rel=0.08)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"conversions": {"per_click": [0.1] * 3}}, "one for each of rates"),
        ({"conversions": {"per_click": 0.1}, "unlucky": 5}, "cannot be combined"),
        ({"robot": {"share": 0.1, "void_after": 5}, "click_delay": 9}, "cannot be combined"),
        ({"context": {"a": {"values": 2, "factors": [[1, 2], [1]]}}}, "a number for each value"),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Scenario.model_validate({"rates": [0.1, 0.2], "rounds": 10} | keys)
