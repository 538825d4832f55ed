"""The holdout's stated chances, against how often each ad really takes each slot."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.choice.stage import Stage
from tests.choice.test_pacing import FLIGHT, selling, set_lead


def held_out(stage, requests, **query):
    """Each page of the holdout, with the chance of each of its slots."""
    for page in stage.pages(requests, **query):
        if page.rotation:
            yield page, page.rotation.chances([stage.catalogue.row_of[ad] for ad in page.ads])


def priced_and_fill(priced, fill, **settings):
    stage = Stage(holdout=0.5, **settings)
    for number in range(priced):
        stage.add(f"priced-{number}", bid=1.0 + number)
    for number in range(fill):
        stage.add(f"fill-{number}")
    return stage


def assert_chances_are_frequencies(stage, **query):
    seen, stated = Counter(), {}
    for page, chances in held_out(stage, 12_000, **query):
        for slot, (ad, chance) in enumerate(zip(page.ads, chances, strict=True)):
            seen[slot, ad] += 1
            assert stated.setdefault((slot, ad), chance) == chance
    slots = len(page.ads)
    assert sum(stated.values()) == pytest.approx(slots)
    for where, chance in stated.items():
        assert binomtest(seen[where], seen.total() // slots, chance).pvalue > 1e-4, where


@pytest.mark.parametrize(
    ("priced", "fill", "query"),
    [
        (0, 4, {}),
        (3, 2, {}),
        (4, 0, {"slots": 3, "exclude": ["priced-1"]}),
        (1, 3, {"slots": 2}),
        (2, 3, {"slots": 3, "ads": ["fill-2", "priced-1", "fill-0", "priced-0"]}),
    ],
)
def test_chances_are_frequencies(priced, fill, query):
    assert_chances_are_frequencies(priced_and_fill(priced, fill), **query)


def test_chances_follow_the_best_slot_and_leave_out_minimum_shares(monkeypatch):
    stage = priced_and_fill(1, 2).add("promised", min_share=0.3)
    monkeypatch.setattr(stage.model, "slot_factors", lambda *_: np.array([0.5, 0.2, 1.0]))
    assert_chances_are_frequencies(stage, slots=3)


@pytest.mark.parametrize("slots", [1, 3, 6])
def test_chances_are_frequencies_among_paced_campaigns(slots):
    """Urgent goals, then priced ads, then fill. The goals are too large for a test to move."""
    goal = {"goal": 10**10, **FLIGHT}
    stage = selling(goal, goal, {"cpm": 4.0}, holdout=0.5).add("by click", bid=1.0)
    for ad, campaign in [("u1", "c1"), ("u2", "c1"), ("ahead", "c2"), ("by thousand", "c3")]:
        stage.add(ad, campaign=campaign)
    stage.add("fill-1").add("fill-2")
    set_lead(stage, 0.5, number=2)
    assert_chances_are_frequencies(stage, slots=slots)


def test_a_separated_page_of_several_slots_has_no_chances():
    stage = priced_and_fill(0, 4, separate_by=("industry",))
    assert {tuple(chances) for _, chances in held_out(stage, 20, slots=2)} == {(None, None)}
    assert {tuple(chances) for _, chances in held_out(stage, 20)} == {(0.25,)}
