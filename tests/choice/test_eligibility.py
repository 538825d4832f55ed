from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from adpick.bandit.models import model_class
from adpick.choice.decision import Query
from adpick.choice.eligibility import check_prices
from adpick.definitions import Ad, PlacementSettings
from adpick.errors import Invalid
from tests.choice.stage import NOW, Stage

SURE = 10**7


def three(**settings):
    return Stage(**settings).add("a").add("b").add("c")


@pytest.mark.parametrize("bids", [None, [0.4, 2.0, 1.0]])
def test_a_plain_placement_is_the_textbook_draw_for_draw(bids):
    stage, rng = Stage(seed=3), np.random.default_rng(3)
    clicks, shown = np.array([0, 3, 30]), np.array([0, 8, 90])
    for row, ad in enumerate("abc"):
        stage.add(ad, clicks[row], shown[row], bid=bids and bids[row])
    for requests in (1, 1, 40, 2):
        draws = rng.beta(clicks + 1, shown - clicks + 1, (requests, 3)) * (bids or 1)
        expected = [["abc"[row]] for row in draws.argmax(axis=1)]
        assert [page.ads for page in stage.pages(requests)] == expected


def test_each_query_of_a_mixed_group_gets_its_own_answer():
    stage = three().add("off", status="paused")
    queries = [
        Query(exclude=["a", "b"]),
        Query(ads=["b", "off", "unknown"]),
        Query(exclude=["c", "b", "b", "unknown"]),
        Query(ads=["a"], bids={}),
        Query(exclude=["a", "b", "c"]),
        Query(ads=["a", "b"], exclude=["a"], slots=2),
        Query(ads=[]),
        Query(exclude=["a", "c", "off"], slots=3),
    ]
    answers = [getattr(answer, "ads", "invalid") for answer in stage.choose(queries * 2)]
    assert answers == [["c"], ["b"], ["a"], "invalid", [], ["b"], [], ["b"]] * 2


def test_queries_with_slightly_different_terms_do_not_share_candidates():
    stage = Stage()
    for ad in "abcdef":
        stage.add(ad, SURE // 100, SURE, status="paused" if ad in "acd" else "active")
    queries = [
        Query(ads=["a", "b", "c", "d"]),
        Query(ads=["a", "e", "c", "d"]),
        Query(ads=["a", "b", "c", "f"], bids={"b": 1, "f": 9}),
        Query(ads=["a", "b", "c", "f"], bids={"b": 9, "f": 1}),
    ]
    assert [page.ads for page in stage.choose(queries * 2)] == [["b"], ["e"], ["f"], ["b"]] * 2


@pytest.mark.parametrize("holdout", [0, 0.3])
def test_a_query_gets_the_same_ads_in_a_mixed_group_as_among_its_copies(holdout):
    stage = Stage(holdout=holdout, separate_by=("brand",))
    for rank, ad in enumerate("abcdef"):
        terms = {"bid": 1 + rank / 9 if rank < 4 else None, "labels": {"brand": str(rank // 2)}}
        stage.add(ad, 12 - rank, 100, **terms)
    queries = [
        Query(),
        Query(exclude=["a"]),
        Query(["f", "e"]),
        Query(["d", "a", "b"], bids={"d": 1.5}),
        Query(["a", "b", "e", "f"], slots=2),
        Query(without={"brand": ["1"]}, slots=3),
        Query(only={"brand": ["0", "2"]}),
    ]
    pages = [page for _ in range(300) for page in stage.choose(queries * 5)]
    for at, query in enumerate(queries):
        samples = pages[at :: len(queries)], stage.choose([query] * 1_500)
        mixed, alone = (Counter("".join(sorted(it.ads)) for it in each) for each in samples)
        assert len(mixed) > 1
        table = [[counts[page] for page in mixed | alone] for counts in (mixed, alone)]
        assert chi2_contingency(table).pvalue > 1e-3, query


def test_an_ad_that_is_listed_twice_gets_one_draw():
    assert three().shown(4_000, ads=["a", "a", "a", "b"])["a"] == pytest.approx(2_000, abs=120)


@pytest.mark.parametrize(
    ("default_bid", "paid_bid", "house_bid", "winner"),
    [(None, 0.4, 0, "paid"), (1, 0.4, 1, "house"), (0.1, 0.4, 0.1, "paid")],
)
def test_what_an_ad_with_no_bid_bids(default_bid, paid_bid, house_bid, winner):
    stage = Stage(default_bid=default_bid).add("paid", 0.02 * SURE, SURE, bid=paid_bid)
    stage.add("house", 0.01 * SURE, SURE).add("off", status="paused", bid=0.01)
    assert stage.catalogue.own_bids(np.arange(2)).tolist() == [paid_bid, house_bid]
    assert stage.shown(50) == stage.shown(50, ads=["house", "paid"]) == {winner: 50}


@pytest.mark.parametrize(("default_bid", "house"), [(None, 0.0), (0.1, 0.1)])
def test_the_price_is_the_requests_bid_then_the_ads_then_the_setting(default_bid, house):
    stage = Stage(default_bid=default_bid).add("paid", bid=0.4).add("house")
    queries = [Query(["paid"], bids={"paid": 0.7}), Query(["paid"], bids={}), Query(["house"])]
    assert [page.decisions[0].price for page in stage.choose(queries)] == [0.7, 0.4, house]


@pytest.mark.parametrize("ads", [None, ["a", "b"]])
def test_an_ad_with_a_bid_of_zero_sits_out(ads):
    stage = Stage(holdout=0.5).add("a", bid=9, min_share=0.5).add("b")
    assert stage.shown(100, ads=ads, bids={"a": 0, "b": 0.01}, slots=2) == {"b": 100}
    assert stage.page(ads=ads, bids={"a": 0, "b": 0}).ads == []


@pytest.mark.parametrize(
    ("ads", "lacking"), [(None, "b"), (["a", "b"], "b"), (["a", "new"], "new")]
)
def test_bids_must_price_every_eligible_ad_even_with_a_default_bid(ads, lacking):
    stage = Stage(default_bid=1).add("a").add("b").add("off", status="paused")
    with pytest.raises(Invalid, match=f"no price for '{lacking}'"):
        check_prices(stage.catalogue, Query(ads, bids={"a": 1}), NOW)
    assert f"no price for '{lacking}'" in str(stage.page(ads=ads, bids={"a": 1}))
    assert stage.page(ads=ads, bids={"a": 1}, exclude=[lacking]).ads == ["a"]


def test_an_id_can_move_to_a_new_row_before_the_old_one_is_removed():
    stage = Stage().add("a", 5, 9)
    stage.catalogue.put(7, Ad(8, "a"))
    assert [decision.number for decision in stage.page(slots=2).decisions] == [8]
    stage.catalogue.remove(0)
    assert stage.catalogue.row_of == {"a": 7}
    assert stage.catalogue.evidence.selections == stage.catalogue.evidence.successes == 0
    assert stage.page(ads=["a"]).decisions[0].number == 8


def test_amounts_fill_one_slot():
    assert "reward_model bernoulli" in str(three(reward_model="gaussian").page(slots=2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "adaptive", "reward_model": "gaussian"}, "needs reward_model bernoulli"),
        ({"context": ("device",)}, "context needs the adaptive policy"),
    ],
)
def test_settings_that_no_model_serves_are_refused(settings, message):
    with pytest.raises(Invalid, match=message):
        model_class(PlacementSettings(**settings))
