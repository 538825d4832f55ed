"""Zones and labels under the adaptive model."""

from pathlib import Path

import numpy as np
import pytest

from adpick.bandit.adaptive import intake
from adpick.bandit.evidence import Evidence
from adpick.reporting.rough import rough_slots
from tests.bandit.placement import Placement

ZONES = ("home", "article", "footer")
# By device and advertiser.
RATES = {"phone": np.array([0.12, 0.02, 0.04, 0.01]), "desktop": np.array([0.02, 0.06, 0.04, 0.01])}


def observe(placement, rates, trials, **where):
    """Shows each of the first ads equally often."""
    rows = np.tile(np.arange(len(rates)), trials)
    clicked = placement.rng.random(len(rows)) < rates[rows]
    placement.click(placement.show(rows, **where)[clicked], rows[clicked])


def add(placement, row, number, **labels):
    placement.evidence.clear(row)
    placement.evidence.set_ad(row, number, 0, 0, labels)


def advertisers(label=lambda row: row % 4, **settings):
    """Four advertisers with four creatives each, and what their clicks have taught."""
    placement = Placement(0, **{"context": ("device",)} | settings)
    for row in range(16):
        add(placement, row, row + 1, advertiser=str(label(row)), url=f"/{row}")
    for _ in range(12):
        for device, rates in RATES.items():
            observe(placement, np.tile(rates, 4), 120, context={"device": device})
        placement.review()
    return placement


def rated(placement, device):
    return placement.posterior(context={"device": device}).mean()


def test_each_zone_gets_its_own_slot_factors():
    factors = np.array([[1, 0.5, 0.25], [1, 1.6, 0.8], [1, 0.9, 0.9]])
    placement, rates = Placement(3, zones=(*ZONES, "new")), np.array([0.1, 0.06, 0.04])
    for _ in range(10):
        for (zone, slot), factor in np.ndenumerate(factors):
            observe(placement, rates * factor * (1, 0.5, 0.8)[zone], 1000, slot=slot, zone=zone + 1)
        placement.review()
    model, evidence = placement.model, placement.evidence
    for zone, expected in enumerate(factors, 1):
        assert model.slot_factors(evidence, zone) == pytest.approx(expected, rel=0.15)
        assert not any(rough_slots(model, evidence, zone))
    # A zone without clicks of its own has the site's factors, which say little about it.
    assert model.slot_factors(evidence, 4).tolist() == model.slot_factors(evidence).tolist()
    assert rough_slots(model, evidence, 4) == [False, True, True]


@pytest.mark.parametrize(("context", "names"), [((), ["zone"]), (("zone",), ["(zone)", "zone"])])
def test_a_zone_is_an_attribute_from_its_first_request(context, names):
    placement = Placement(2, zones=ZONES, context=context)
    observe(placement, np.array([0.1, 0.02]), 3000, zone=1)
    observe(placement, np.array([0.02, 0.1]), 1000, zone=2)
    placement.review()
    assert [placement.posterior(zone=zone).mean().argmax() for zone in (1, 2)] == [0, 1]
    described = placement.model.describe_context(placement.evidence, placement.rows)
    assert [attribute.name for attribute in described] == names
    assert [(v.value, v.share, v.leaders[0][0]) for v in described[0].values] == [
        ("home", 0.75, 0),
        ("article", 0.25, 1),
    ]


def test_a_zone_that_is_newer_than_the_settings_counts_as_none():
    placement = Placement(2, zones=ZONES)
    observe(placement, np.array([0.1, 0.02]), 2000, zone=9)
    assert placement.review().belief().mean() == pytest.approx([0.1, 0.02], rel=0.25)


def test_very_many_sparse_affinities_are_not_taken_for_a_wide_spread():
    placement = Placement(1500, zones=tuple(map(str, range(256))))
    rows = placement.rng.integers(1500, size=150_000)
    shown = placement.show(rows)
    shown["zone"] = placement.rng.integers(1, 257, len(rows))
    clicked = placement.rng.random(len(rows)) < 0.04
    placement.click(shown[clicked], rows[clicked])
    for _ in range(4):
        placement.review()
    assert placement.model._memory.terms[1].variance < 0.2**2


@pytest.mark.parametrize("deleted", [False, True])
def test_a_new_creative_starts_from_its_advertisers_others(deleted):
    placement = advertisers()
    if deleted:
        for row in range(16):
            placement.evidence.clear(row)
        placement.review().review()
    assert not placement.model.review_due(placement.evidence)
    for row in range(16, 21):
        add(placement, row, row + 100, advertiser=str(row - 16))
    assert placement.model.review_due(placement.evidence)
    placement.review()
    assert [rated(placement, device)[16:20].argmax() for device in RATES] == [0, 1]
    belief = placement.belief()
    assert belief.mean()[16:20] == pytest.approx(sum(RATES.values()) / 2, rel=0.3)
    # Less is known of the fifth, whose advertiser is new, so it gets more of a bonus.
    assert belief.alpha[20] < belief.alpha[16:20].min() / 2
    assert rated(placement, "phone")[20] > 2 * rated(placement, "phone")[18]


def test_labels_teach_without_any_context():
    placement = advertisers(context=())
    add(placement, 16, 100, advertiser="3")
    assert placement.review().belief().mean()[16] == pytest.approx(0.01, rel=0.3)


def test_a_label_that_explains_nothing_shrinks_to_nothing():
    placement = advertisers(lambda row: row // 4)
    for row in range(16, 20):
        add(placement, row, row + 100, advertiser=str(row - 16))
    placement.evidence.set_ad(20, 200, 0, 0)
    rates = rated(placement.review(), "phone")
    assert rates[16:20] == pytest.approx(rates[20], rel=0.15)


def test_a_changed_label_counts_from_the_next_review():
    placement = advertisers()
    for advertiser, rate in (("0", 0.07), ("3", 0.01)):
        placement.evidence.set_ad(16, 100, 0, 0, {"advertiser": advertiser})
        assert placement.model.review_due(placement.evidence)
        assert placement.review().belief().mean()[16] == pytest.approx(rate, rel=0.3)


def test_an_attribute_matters_also_where_the_labels_explain_it():
    placement = advertisers()
    assert placement.model.describe_context(placement.evidence, placement.rows)[0].importance > 0.3


def test_only_the_latest_deleted_ads_are_remembered(monkeypatch):
    monkeypatch.setattr(intake, "_MOST_DELETED", 3)
    placement = Placement(0)
    for number in range(1, 9):
        add(placement, 0, number, advertiser="acme")
        placement.show(np.zeros(number, np.intp))
        periods = placement.review().model._memory.periods
    assert periods.counted[1].tolist() == [8, 5, 6, 7]
    assert periods.totals() == (8, 0)


def test_the_labels_digest_depends_only_on_the_present_labels():
    one, other = Evidence(), Evidence()
    one.set_ad(0, 1, 0, 0, {"a": "x", "b": "y"})
    other.set_ad(3, 7, 0, 0, {"a": "x", "b": "y", "c": "z"})
    other.set_ad(0, 1, 0, 0, {"a": "y", "b": "y"})
    other.clear(3)
    assert one.label_digest != other.label_digest
    other.set_ad(0, 1, 0, 0, {"b": "y", "a": "x"})
    assert one.label_digest == other.label_digest != Evidence().label_digest


def test_a_stored_memory_opens_and_is_written_back_unchanged():
    stored = (Path(__file__).parent / "memory-format-4.bin").read_bytes()
    placement = Placement(4, memory=stored, zones=ZONES)
    assert placement.model.memory() == stored
    assert placement.model.slot_factors(placement.evidence, 2) == pytest.approx([1, 2], rel=0.2)
