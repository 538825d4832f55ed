"""What the adaptive model learns of audiences and slots."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from adpick.bandit.adaptive import mix, review
from adpick.bandit.adaptive.vocabulary import MOST_CELLS, MOST_VALUES
from adpick.reporting.best import probability_best
from tests.bandit.placement import Placement

BY_DEVICE = {"phone": np.array([0.12, 0.04, 0.06]), "desktop": np.array([0.04, 0.12, 0.06])}


def serve_devices(placement, visits, by_device=BY_DEVICE, **options):
    for _ in range(visits):
        for device, rates in by_device.items():
            context = {"device": device, "weather": str(placement.rng.integers(3))}
            placement.serve(rates, 50, context=context, batch=50, **options)


def described(placement):
    summaries = placement.model.describe_context(placement.evidence, placement.rows)
    return {summary.name: summary for summary in summaries}


def leaders(placement):
    return [placement.shares({"device": d, "weather": "0"}).argmax() for d in BY_DEVICE]


@pytest.fixture
def learnt():
    placement = Placement(3, context=("device", "weather"))
    serve_devices(placement, 120)
    return placement.review()


def test_each_audience_gets_its_own_best_ad_and_the_summary_says_so(learnt):
    assert leaders(learnt) == [0, 1]
    device, weather = described(learnt).values()
    assert device.importance > 2 * weather.importance
    values = {value.value: value for value in device.values}
    for name, rates in BY_DEVICE.items():
        assert values[name].share == pytest.approx(0.5, abs=0.02)
        assert values[name].leaders[0] == (rates.argmax(), pytest.approx(0.12, rel=0.15))


def test_statistics_are_the_same_when_worked_out_an_ad_at_a_time(learnt, monkeypatch):
    def figures():
        values = [value for summary in described(learnt).values() for value in summary.values]
        best = [each for value in values for leader in value.leaders for each in leader]
        return [*learnt.model.belief(learnt.evidence, learnt.rows).mean(), *best]

    at_once = figures()
    monkeypatch.setattr(mix, "_MOST_RATES", 1)
    assert figures() == pytest.approx(at_once)


def test_the_belief_is_over_the_mix_of_all_audiences(learnt):
    # The first two ads were clicked nearly 12% of the times that they were shown.
    low, high = learnt.belief().quantile(np.array([[0.005], [0.995]]))
    assert (low < [0.08, 0.08, 0.06]).all()
    assert (high > [0.08, 0.08, 0.06]).all()
    assert learnt.belief().mean().max() < 0.1


def test_attributes_come_and_go_and_the_rest_stays(learnt):
    old_click = learnt.show(learnt.rows, {"device": "phone", "weather": "1"})
    for names in (("country", "weather", "device"), ("device", "country")):
        learnt.configure(context=names)
        assert learnt.model.review_due(learnt.evidence)
        assert leaders(learnt) == leaders(learnt.review()) == [0, 1]
        assert tuple(described(learnt)) == names
    learnt.click(old_click, learnt.rows)
    assert leaders(learnt.review()) == [0, 1]


def test_an_ad_is_not_credited_with_its_audience():
    placement = Placement(4, context=("member",))
    rates = np.array([0.02, 0.015, 0.01, 0.01])
    for _ in range(100):
        placement.serve(rates, 200, np.arange(3), {"member": "no"})
        chosen = placement.rng.integers(4, size=100)
        clicked = placement.rng.random(100) < 6 * rates[chosen]
        placement.click(placement.show(chosen, {"member": "yes"})[clicked], chosen[clicked])
    # The last ad was shown to members alone, and has the highest count of clicks a selection.
    assert placement.review().belief().mean()[3] == pytest.approx(0.01 * 8 / 3, rel=0.35)
    assert placement.belief().mean().argmax() == 0


def test_a_pair_is_found_among_more_attributes_than_there_is_room_for():
    names = tuple("abcde")
    placement = Placement(2, context=names)
    for _ in range(1500):
        context = dict(zip(names, map(str, placement.rng.integers(2, size=5)), strict=True))
        rates = np.array([0.5, 0.2] if context["d"] == context["e"] else [0.2, 0.5])
        placement.serve(rates, 10, context=context, batch=10)
    for d, e in itertools.product("01", repeat=2):
        context = dict.fromkeys(names, "0") | {"d": d, "e": e}
        assert placement.shares(context)[int(d != e)] > 0.9


@pytest.mark.parametrize("seed", [1, 3, 8])
def test_rewards_by_ad_count_for_the_ad_and_say_nothing_of_context(seed):
    placement = Placement(3, seed, context=("device", "weather"))
    serve_devices(placement, 100, dict.fromkeys(BY_DEVICE, BY_DEVICE["phone"]), by_ad=True)
    assert leaders(placement) == [0, 0]
    assert placement.belief().mean()[0] == pytest.approx(0.12, rel=0.1)
    assert all(summary.importance < 0.3 for summary in described(placement).values())


def test_context_is_learnt_from_the_clicks_that_come_by_decision_id():
    placement = Placement(3, context=("device", "weather"))
    serve_devices(placement, 60, by_ad=True)
    for visit in range(200):
        serve_devices(placement, 1, by_ad=visit % 2)
    assert leaders(placement) == [0, 1]


def test_a_thousand_values_are_told_apart_and_user_ids_take_no_more_memory():
    placement = Placement(3, context=("user", "city")).review()
    users, sizes = itertools.count(), []
    for _ in range(6):
        for city in range(1000):
            placement.show(placement.rows[:1], {"user": f"{next(users):06}", "city": str(city)})
        sizes.append(len(placement.review().model.memory()))
    assert sizes[-1] < 1.02 * sizes[2]

    cities = {placement.model.encode({"city": str(city)}) for city in range(1000)}
    assert len(cities) == 1000
    strangers = [placement.model.encode({"user": user}) for user in ("x", "y")]
    assert strangers[0].codes == strangers[1].codes != (0, 0)
    assert strangers[0].new_values == (("user", "x"),)
    rare = described(placement)["user"].values[0]
    assert (rare.value, rare.share) == (None, pytest.approx(1 - MOST_VALUES / 6000, abs=0.02))

    placement.show(placement.rows, {"user": "regular"})
    assert not placement.review().model.encode({"user": "regular"}).new_values


def test_many_more_ads_leave_room_for_the_commonest_values_only():
    placement = Placement(2, context=("city",)).review()
    for city in range(300):
        placement.show(np.zeros(1 + (city >= 290), np.intp), {"city": str(city)})
    placement.review().evidence.set_ad(39_999, 40_000, 0, 0)
    model = placement.review().model
    listed = [city for city in range(300) if not model.encode({"city": str(city)}).new_values]
    assert len(listed) == MOST_CELLS // 40_000 - 2
    assert listed[-10:] == list(range(290, 300))


def test_identical_ads_are_not_ranked_by_their_slots():
    certain = 0
    for seed in range(60):
        placement = Placement(2, seed)
        for _ in range(25):
            pages = placement.review().posterior().draw(placement.rng, 400).argsort()[:, ::-1]
            pages[:8] = placement.rng.permuted(pages[:8], axis=1)
            for slot, (rows, rate) in enumerate(zip(pages.T, (0.2, 0.04), strict=True)):
                clicked = placement.rng.random(400) < rate
                placement.click(placement.show(rows, slot=slot)[clicked], rows[clicked])
        certain += probability_best(placement.belief(), np.ones(2)).max() > 0.99
    assert certain <= 6


def test_codes_are_unique_over_the_placement_and_go_round():
    placement = Placement(1, context=("a", "b")).review()
    placement.show(placement.rows, {"a": "kept"})
    kept = placement.review().model.encode({"a": "kept"}).codes[0]
    placement.model._memory.vocabulary.last_code = 65_530
    for value in range(20):
        placement.show(placement.rows, {"b": str(value)})
    codes = {placement.review().model.encode({"b": str(value)}).codes[1] for value in range(20)}
    assert len(codes - {0, kept}) == 20
    assert max(codes) == 65_535


@pytest.mark.parametrize("from_thompson", [False, True])
def test_slots_are_told_from_the_ads_in_them(from_thompson):
    rates, factors = np.array([0.2, 0.1, 0.05]), np.array([1, 2, 0.6])
    placement = Placement(3)
    for _ in range(60):
        pages = np.tile([1, 0, 2], (400, 1))
        pages[:40] = placement.rng.permuted(pages[:40], axis=1)
        for slot, rows in enumerate(pages.T):
            clicked = placement.rng.random(400) < rates[rows] * factors[slot]
            placement.click(placement.show(rows, slot=slot)[clicked], rows[clicked])
        if from_thompson:
            placement.events.clear()
        else:
            placement.review()
    model = placement.review().model
    assert model.slot_factors(placement.evidence) == pytest.approx(factors, rel=0.15)
    assert placement.belief().mean() == pytest.approx(rates, rel=0.15)


def test_an_ad_that_was_never_shown_to_a_value_does_not_lead_it():
    placement, rates = Placement(3, context=("device",)), np.array([0.2, 0.05, 0.02])
    for _ in range(20):
        placement.serve(rates, 200, context={"device": "desktop"})
        placement.serve(rates, 200, np.array([1, 2]), {"device": "phone"})
    values = described(placement.review())["device"].values
    leaders = {value.value: [row for row, _ in value.leaders] for value in values}
    assert leaders["desktop"][0] == 0
    assert leaders["phone"] == [1, 2]


def test_a_full_table_is_thinned_and_keeps_what_it_knew(monkeypatch):
    monkeypatch.setattr(review, "_FEWEST_CELLS", 1000)
    monkeypatch.setattr(review, "_MOST_CELLS", 1000)
    placement = Placement(3, context=("device", "page"))
    for _ in range(1500):
        for device, rates in BY_DEVICE.items():
            context = {"device": device, "page": str(placement.rng.integers(300))}
            placement.serve(rates, 10, context=context, batch=10)
    memory = placement.review().model._memory
    assert memory.cells.threshold and len(memory.cells) <= 1000
    assert not memory.periods.changes.any()
    assert [placement.shares({"device": device}).argmax() for device in BY_DEVICE] == [0, 1]
    assert described(placement)["page"].importance < 0.2


def test_a_memory_of_format_3_opens():
    stored = (Path(__file__).parent / "memory-format-3.bin").read_bytes()
    counts = [227, 212, 16], [1720, 1563, 262]
    placement = Placement.with_counts(*counts, memory=stored, context=("device", "weather"))
    assert leaders(placement) == leaders(placement.review()) == [0, 1]


@pytest.mark.parametrize("seed", [2, 10])
def test_one_ads_strong_tastes_are_not_taken_for_everyones(seed):
    placement = Placement(2, seed, context=("device",)).review()
    placement.show(np.zeros(5, np.intp), {"device": "1"})
    for turn in range(750):
        device = placement.rng.integers(2)
        rows = placement.rows if turn > 45 else placement.rows[1:]
        placement.serve(np.eye(2)[device], 1, rows, {"device": str(device)}, batch=1)
    assert placement.evidence.successes > 650


def test_priors_do_not_keep_a_finished_fit_going(monkeypatch):
    placement = Placement(20, context=("device",)).review()
    rates = np.linspace(0.01, 0.08, 20)
    for row, rate in enumerate(rates):
        placement.evidence.set_ad(row, row + 1, 2000 * rate, 2000 * (1 - rate))
    for device in "abab":
        placement.serve(np.full(20, 0.03), 200, context={"device": device})

    steps, improve = [], review.Regression.improve
    monkeypatch.setattr(review.Regression, "improve", lambda *a: steps.append(a) or improve(*a))
    bounds = placement.review().posterior(context={"device": "a"}).location
    assert len(steps) <= 4

    monkeypatch.setattr(review, "_TOLERANCE", 0.0)
    further = placement.review().posterior(context={"device": "a"}).location
    assert bounds == pytest.approx(further, abs=0.05)
