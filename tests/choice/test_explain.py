from collections import Counter

import numpy as np
import pytest

from adpick.choice import explain
from adpick.choice.decision import Query
from tests.choice.stage import Stage

REQUESTS = 20_000


def few(default_bid=0.8, **settings):
    stage = Stage(default_bid=default_bid, **settings)
    stage.add("a", 30, 1000).add("b", 3, 100, bid=0.8).add("c", 2900, 10**5)
    return stage.add("d", 0, 30, bid=0.9).add("e", 2950, 10**5)


def promised(**settings):
    stage = few(holdout=0.2, **settings).add("sold", 1, 1000, min_share=0.15)
    return stage.add("liked", 31, 1000, min_share=0.3).add("away", status="paused", min_share=0.2)


def with_fill():
    return promised(default_bid=None).add("paid", 30, 1000, bid=0.7, min_share=0.25)


def many():
    stage, rng = Stage(), np.random.default_rng(2)
    for ad in range(2_000):
        shown = int(rng.choice([300, 3_000]))
        stage.add(str(ad), rng.binomial(shown, 0.01), shown)
    return stage.add("a", 520, 10**4).add("b", 45_000, 10**6).add("c", 4, 100)


def amounts():
    stage = Stage(reward_model="gaussian", unanswered="ignore", default_bid=0.1)
    stage.add("a", 5, 9).add("b", 2, 4, bid=0.5).add("c", 0, 3, bid=0.1).add("d", 0, 5)
    stage.catalogue.evidence.set_counts(0, (9, 5, 4, 3.0, 8.0))
    stage.catalogue.evidence.set_counts(1, (4, 2, 2, 4.0, 1.0))
    return stage


def in_context():
    """The adaptive model brings a distribution of its own."""
    return few(policy="adaptive", context=("device",), holdout=0.1)


def misstated(stage, **query):
    """The ads and slots whose stated probability is further from their frequency than allowed."""
    pages = stage.pages(REQUESTS, **query)
    seen = Counter(pair for page in pages for pair in enumerate(page.ads))
    stated = {}
    for page in stage.pages(150, explain=True, **query):
        for slot, (ad, why) in enumerate(zip(page.ads, page.explanations, strict=True)):
            assert why.probability > 0 and why.rough == (why.probability < 0.01)
            stated[slot, ad] = why.probability
    assert len(stated) > 2
    return [
        (pair, probability, frequency)
        for pair, probability in stated.items()
        if abs(probability - (frequency := seen[pair] / REQUESTS))
        > 0.001 + min(0.01, 0.1 * frequency) + 3 * (frequency / REQUESTS) ** 0.5
    ]


@pytest.mark.parametrize(
    ("stage", "query"),
    [
        (few, {}),
        (few, {"slots": 2, "ads": ["e", "a", "b", "c"], "bids": dict.fromkeys("ace", 0.7)}),
        (few, {"slots": 20}),
        (promised, {}),
        (promised, {"slots": 3}),
        (promised, {"slots": 2, "exclude": ["sold", "a"]}),
        (with_fill, {}),
        (with_fill, {"slots": 3}),
        (with_fill, {"slots": 4}),
        (with_fill, {"slots": 4, "exclude": ["b", "a"]}),
        (with_fill, {"slots": 2, "exclude": ["b", "d", "paid"]}),
        (many, {}),
        (many, {"slots": 3, "exclude": ["a"]}),
        (amounts, {}),
        (in_context, {"slots": 2, "context": {"device": "phone"}}),
    ],
)
def test_stated_probabilities_match_frequencies(stage, query):
    assert misstated(stage(), **query) == []


@pytest.mark.parametrize("forgotten", [{"holdout": 0.0}, {"min_shares": {}}])
def test_the_same_check_rejects_a_planted_error(monkeypatch, forgotten):
    right = explain.Odds.__init__
    monkeypatch.setattr(
        explain.Odds,
        "__init__",
        lambda *arguments: right(*arguments[:-1], arguments[-1]._replace(**forgotten)),
    )
    assert misstated(promised(), slots=3)


@pytest.mark.parametrize("stage", [promised, many])
def test_asking_changes_no_choice(stage):
    def choices(explain):
        made, queries = stage(), [Query(slots=2, explain=explain), Query(slots=2), Query()]
        return [page.decisions for _ in range(8) for page in made.choose(queries)]

    assert choices(True) == choices(False)


@pytest.mark.parametrize("stage", [few, many])
def test_the_leaders_are_the_draws_that_decided(stage):
    for page in stage().pages(20, explain=True, exclude=["a"]):
        leaders = page.explanations[0].leaders
        scores = [leader.draw * leader.bid for leader in leaders]
        assert leaders[0].ad == page.ads[0] and scores == sorted(scores, reverse=True)
        assert len(leaders) == (4 if stage is few else 5)
        assert "a" not in [leader.ad for leader in leaders]


def test_a_wide_ad_between_two_sure_ones():
    """It is second only while its even draw lies between 0.40 and 0.42."""
    stage = Stage().add("low", 4.0e9, 10**10).add("high", 4.2e9, 10**10).add("wide")
    pages = stage.pages(500, slots=3, explain=True)
    stated = {page.ads.index("wide"): page for page in pages}
    chances = [stated[slot].explanations[slot].probability for slot in range(3)]
    assert chances == pytest.approx(0.98 * np.array([0.58, 0.02, 0.40]) + 0.02 / 3, rel=0.1)


@pytest.mark.parametrize("slots", [1, 2])
def test_an_ad_that_is_sure_to_lead_loses_no_chance_to_the_grid(slots):
    stage = Stage().add("sure", 900, 1000).add("poor", 10, 1000)
    pages = (page for page in stage.pages(5, slots=slots, explain=True) if page.ads[0] == "sure")
    shuffled = 0.01 * (slots - 1)
    assert next(pages).explanations[0].probability == pytest.approx(1 - shuffled, abs=1e-6)
