"""The adaptive model aimed at conversions, and at their value."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from adpick.bandit.adaptive import Adaptive, conversions
from adpick.bandit.adaptive.orders import _capped_means
from adpick.definitions import PlacementSettings
from tests.bandit.placement import Placement

DAY_MS = 86_400_000


def sell(placement, row, shown, orders, clicks=0, **where):
    """Shows one ad, and returns the selections. Clicks and orders are spread evenly over them."""
    selections = placement.show(np.full(shown, row), **where)
    clicked = np.linspace(0, shown - 1, clicks).astype(int)
    placement.click(selections[clicked], np.full(clicks, row))
    placement.convert(selections[np.linspace(0, shown - 1, len(orders)).astype(int)], orders)
    return selections


def shop(objective, scale=1.0):
    """A bait, an ad with many tiny orders, and one with the most value."""
    placement = Placement(3, objective=objective)
    for _ in range(10):
        sell(placement, 0, 1000, np.full(2, 50 * scale), clicks=80)
        sell(placement, 1, 1000, np.array([3, 4, 5, 8] * 5) * scale, clicks=30)
        sell(placement, 2, 1000, np.array([20, 50, 80] * 3) * scale, clicks=30)
    return placement.review()


def test_each_objective_has_its_own_winner_and_can_be_changed_at_any_time():
    placement = shop("clicks")
    for objective, best, mean in (
        ("value", 2, 0.45),
        ("conversions", 1, 0.02),
        ("clicks", 0, 0.08),
        ("value", 2, 0.45),
    ):
        placement.configure(objective=objective)
        if objective != "clicks":
            assert placement.model.review_due(placement.evidence)
        placement.review()
        assert not placement.model.review_due(placement.evidence)
        assert placement.shares()[best] > 0.99
        assert placement.belief().mean()[best] == pytest.approx(mean, rel=0.1)


def test_conversions_change_nothing_while_the_objective_is_clicks():
    with_orders, without = (Placement(2, context=("device",)) for _ in range(2))
    for placement, orders in ((with_orders, [5.0] * 30), (without, [])):
        for row, device in ((0, "phone"), (1, "phone"), (0, "tv"), (1, "tv")):
            sell(placement, row, 500, orders, 10 + 5 * row, context={"device": device})
            placement.review()
    assert np.array_equal(with_orders.posterior(), without.posterior())


@pytest.mark.parametrize("scale", [0.01, 1e6])
def test_the_currency_does_not_matter(scale):
    plain, scaled = shop("value"), shop("value", scale)
    assert scaled.belief().mean() / scale == pytest.approx(plain.belief().mean(), rel=0.02)
    assert scaled.posterior().mean() == pytest.approx(plain.posterior().mean(), rel=0.02)


@pytest.mark.parametrize("ordinary", [0, 1, 30])
def test_one_huge_order_crowns_no_ad(ordinary):
    placement = Placement(2, objective="value")
    for turn in range(40):
        sell(placement, 0, 250, [40.0, 60.0], clicks=8)
        sell(placement, 1, 250, [50.0] * (turn < ordinary) + [5e6] * (turn == 9), clicks=8)
    assert placement.review().shares()[0] > 0.99


def test_an_order_is_capped_as_the_manual_works_it_out():
    counts, sizes = np.array([99.0, 1.0]), np.array([50.0, 1e6])
    means, caps = _capped_means(np.zeros(2, int), counts, sizes, 50.0, 1)
    assert (means[0], caps[0]) == pytest.approx((58.1, 876), rel=0.002)


def test_an_ad_whose_orders_are_all_huge_wins():
    placement = Placement(2, objective="value")
    sell(placement, 0, 10_000, [40.0, 60.0] * 100, clicks=300)
    sell(placement, 1, 10_000, [4000.0, 6000.0] * 5, clicks=300)
    assert placement.review().shares()[1] > 0.99


def test_refunds_lower_value_but_not_conversions():
    placement = Placement(2, objective="value")
    sell(placement, 0, 10_000, [50.0] * 60, clicks=300)
    returned = sell(placement, 1, 10_000, [50.0] * 100, clicks=300)
    assert placement.review().shares()[1] > 0.99
    placement.convert(returned[:80], -50.0)
    assert placement.model.review_due(placement.evidence)
    assert placement.review().belief().mean() == pytest.approx([0.3, 0.1], rel=0.2)
    placement.configure(objective="conversions")
    assert placement.review().shares()[1] > 0.99


def test_the_refund_of_a_huge_order_takes_back_only_that_order():
    placement = Placement(2, objective="value")
    sell(placement, 0, 10_000, [50.0] * 60, clicks=300)
    sell(placement, 1, 10_000, [50.0] * 100 + [5e6, -5e6], clicks=300)
    assert placement.review().belief().mean() == pytest.approx([0.3, 0.5], rel=0.2)


def test_it_learns_slots_zones_and_audiences_from_several_conversions_a_selection_alone():
    settings = {"context": ("device",), "zones": ("home", "footer"), "unanswered": "ignore"}
    placement = Placement(2, objective="conversions", **settings)
    for _ in range(3):
        for _, row, device, zone, slot in np.ndindex(10, 2, 2, 2, 2):
            rate = (2.0 if row == device else 0.8) * 0.5**slot * 0.5**zone
            where = {"context": {"device": str(device)}, "zone": zone + 1, "slot": slot}
            sell(placement, row, 10, [0.0] * round(10 * rate), **where)
        placement.review()
    for device in range(2):
        assert placement.shares({"device": str(device)})[device] > 0.99
    assert placement.belief().mean() == pytest.approx([1.05, 1.05], rel=0.1)
    factors = placement.model.slot_factors(placement.evidence, zone=1)
    assert factors == pytest.approx([1, 0.5], rel=0.05)


def test_clicks_tell_whom_an_ad_suits_before_conversions_can():
    placement = Placement(2, objective="conversions", context=("device",))
    for turn in range(4):
        for row, device in np.ndindex(2, 2):
            clicks, orders = 90 if row == device else 30, [0.0] * (turn == 3)
            sell(placement, row, 2000, orders, clicks, context={"device": str(device)})
        placement.review()
    for device in range(2):
        assert placement.shares({"device": str(device)})[device] > 0.9


def test_conversions_have_the_last_word_and_order_sizes_can_differ_by_audience():
    placement = Placement(2, objective="value", context=("device",))
    for _ in range(6):
        for row, device in np.ndindex(2, 2):
            clicks, order = (90, 20.0) if row == device else (30, 60.0)
            sell(placement, row, 1000, [order] * 15, clicks, context={"device": str(device)})
        placement.review()
    (learnt,) = placement.model.describe_context(placement.evidence, placement.rows)
    for value in learnt.values:
        assert value.leaders[0] == (1 - int(value.value), pytest.approx(0.9, rel=0.2))


def test_a_new_ad_inherits_conversions_through_its_labels():
    placement = Placement(8, objective="conversions")
    for row in range(8):
        placement.evidence.set_ad(row, row + 1, 0, 0, {"advertiser": str(row % 2)})
    for _ in range(4):
        for row in range(6):
            sell(placement, row, 1000, [0.0] * (4 + 16 * (row % 2)), clicks=40)
    *_, poor, good = placement.review().belief().mean()
    assert good > 2 * poor


def test_late_conversions_do_not_make_a_new_ad_look_poor():
    """Three ads convert alike, two days late on average. The last joins on the tenth day of 11."""
    placement, waiting = Placement(3, objective="conversions"), []
    for turn in range(44):
        for row in range(2 + (turn >= 40)):
            buyers = sell(placement, row, 1000, [], clicks=100)[::20]
            delays = -2 * DAY_MS * np.log((np.arange(50) + placement.rng.random()) / 50)
            waiting += zip(placement.now_ms + delays, buyers[:, None], strict=True)
        placement.now_ms += DAY_MS // 4
        for due, buyer in waiting:
            if due < placement.now_ms:
                placement.convert(buyer)
        waiting = [each for each in waiting if each[0] >= placement.now_ms]
        placement.review()
    counts = placement.evidence.converted(placement.rows)[:, 0]
    assert counts[2] / 4 < 0.35 * counts[0] / 44
    assert placement.belief().mean() == pytest.approx([0.05] * 3, rel=0.15)


@pytest.mark.parametrize("every", [5, 20])
def test_the_same_events_give_the_same_belief_however_late_and_lumped(every):
    def believed(every):
        placement, held = Placement(3, objective="value", context=("device",)), []
        for turn in range(20):
            for row, device in np.ndindex(3, 2):
                shown = sell(placement, row, 300, [], 12, context={"device": str(device)})
                bought = placement.rng.random(300) < 0.005 * (1 + row + device)
                held.append((shown[bought], placement.rng.lognormal(3, 0.5, bought.sum())))
            placement.now_ms += DAY_MS // 2
            while held and (turn + 1) % every == 0:
                placement.convert(*held.pop())
            placement.review()
        return placement.belief().mean()

    prompt, late = believed(1), believed(every)
    assert late == pytest.approx(prompt, rel=0.1)
    assert late / late[0] == pytest.approx(prompt / prompt[0], rel=0.03)


def test_conversions_that_no_journal_told_of_count_by_their_totals():
    placement = Placement.with_counts([500, 200], [9500, 9800], objective="value", context=("a",))
    placement.evidence.set_converted(0, 100, 1000.0)
    placement.evidence.set_converted(1, 50, 5000.0)
    assert placement.review().shares()[1] > 0.99
    placement.configure(objective="conversions")
    assert placement.review().belief().mean() == pytest.approx([0.01, 0.005], rel=0.1)


def test_an_ad_takes_its_conversions_with_it():
    placement = shop("value")
    placement.evidence.clear(2)
    placement.evidence.set_ad(2, 99, 0, 0)
    placement.evidence.set_ad(3, 100, 0, 0)
    means = placement.review().belief().mean()
    assert means[2] == pytest.approx(means[3])


@pytest.mark.parametrize("ads", [0, 1, 3])
def test_there_are_no_estimates_until_a_conversion_that_the_objective_counts(ads):
    placement = Placement(ads, objective="value", context=("device",)).review()
    for row in range(ads):
        assert np.isfinite(placement.posterior()).all()
        sell(placement, row, 200, [0.0, -5.0], clicks=5)
        placement.review()
    assert not placement.model.has_estimates
    assert not placement.model.review_due(placement.evidence)
    placement.configure(objective="conversions")
    assert placement.review().model.has_estimates == bool(ads)


def test_a_thinned_table_of_conversions_gives_about_the_same_belief(monkeypatch):
    whole = shop("value")
    monkeypatch.setattr(conversions, "_MOST_CELLS", 40)
    monkeypatch.setattr(conversions, "_THINNED", 32)
    thinned = shop("value")
    assert len(thinned.model.memory()) < len(whole.model.memory())
    assert thinned.belief().mean() == pytest.approx(whole.belief().mean(), rel=0.3)


def test_a_stored_memory_with_conversions_opens_whole():
    stored = Path(__file__).with_name("memory-with-conversions.bin").read_bytes()
    model, placement = (
        Adaptive(PlacementSettings("adaptive", objective="value"), stored),
        shop("value"),
    )
    assert model.memory() == stored
    assert model.belief(placement.evidence, placement.rows).mean()[2] == pytest.approx(
        0.45, rel=0.1
    )


def test_the_optimisers_are_loaded_at_start_up_and_not_while_requests_wait():
    program = "import sys, adpick.api.app; assert 'scipy.optimize' in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
