"""No page holds two ads with the same value of a key in `separate_by`."""

from collections import Counter

import pytest

from adpick.choice.decision import Query
from adpick.definitions import Campaign, CampaignDelivery
from tests.choice.stage import Stage


def rivals(**settings):
    """In the order of their rates, which are known closely."""
    stage = Stage(separate_by=("industry",), **settings)
    for rank, (ad, industry) in enumerate(
        zip("abcde", ["cars", "cars", "tea", "tea", ""], strict=True)
    ):
        stage.add(
            ad, 50_000 - 10_000 * rank, 10**6, labels={"industry": industry} if industry else {}
        )
    return stage


def contents(pages):
    return Counter("".join(sorted(page.ads)) for page in pages)


def test_each_slot_takes_the_best_ad_that_is_left():
    assert contents(rivals().pages(100, slots=2)) == {"ac": 100}
    assert contents(rivals().pages(100, slots=5)) == {"ace": 100}
    assert contents(rivals().pages(100, slots=2, exclude=["c"])) == {"ad": 100}


@pytest.mark.parametrize("rivals_each", [5, 50])
@pytest.mark.parametrize("keys", [("brand",), ("brand", "industry")])
def test_a_page_is_full_however_many_of_the_best_ads_clash(keys, rivals_each):
    stage = Stage(separate_by=keys)
    for rank in range(3_000):
        # The two keys take turns in ruling out the ads that follow a leader.
        group, place = divmod(rank, rivals_each * len(keys) - len(keys) + 1)
        labels = {
            key: str(group) for at, key in enumerate(keys) if not place or place % len(keys) == at
        }
        stage.add(f"{group}.{place}", 10**11 - rank * 10**7, 10**12, labels=labels)
    assert contents(stage.pages(100, slots=3)) == {"0.01.02.0": 100}
    without = {key: ["1"] for key in keys}
    assert contents(stage.pages(100, slots=3, without=without)) == {"0.02.03.0": 100}
    stage.add("last", 1, 10**10, labels=dict.fromkeys(keys, "0"), min_share=1)
    assert contents(stage.pages(100, slots=3)) == {"1.02.0last": 100}


def test_each_explanation_knows_what_its_request_left_out():
    queries = [Query(slots=2, exclude=[ad], explain=True) for ad in "ac"]
    pages = rivals().choose(queries)
    assert [page.ads for page in pages] == [["b", "c"], ["a", "d"]]
    assert all(each.probability > 0.9 for page in pages for each in page.explanations)


def test_a_promised_ad_displaces_its_rival():
    stage = rivals().add("f", 1, 10**6, labels={"industry": "cars"}, min_share=0.25)
    pages = stage.pages(2_000, slots=2)
    assert contents(pages).keys() == {"ac", "cf"}
    assert contents(pages)["cf"] == pytest.approx(500, abs=70)
    assert Counter(page.ads[0] for page in pages)["f"] < 20


def test_the_holdout_rotates_evenly_among_rivals():
    pages = rivals(holdout=0.5).pages(4_000, slots=3)
    held_out = contents(page for page in pages if page.decisions[0].reason == "holdout")
    assert held_out == pytest.approx(dict.fromkeys(["ace", "ade", "bce", "bde"], 500), abs=80)


def test_fill_takes_the_slots_that_separation_leaves():
    stage = Stage(separate_by=("industry",))
    for ad, clicks, bid in (("a", 9_000, 1), ("b", 5_000, 1), ("c", 8_000, None), ("d", 99, None)):
        stage.add(ad, clicks, 10**5, bid=bid, labels={} if ad == "d" else {"industry": "cars"})
    assert contents(stage.pages(100, slots=2)) == {"ad": 100}


def test_an_explanations_rough_probability_is_near_the_frequency():
    stage = Stage(separate_by=("industry",), holdout=0.2)
    for ad, clicks, industry in (("a", 12, "x"), ("b", 10, "x"), ("c", 9, "y"), ("d", 7, "z")):
        stage.add(ad, clicks, 100, labels={"industry": industry})
    seen = Counter(pair for page in stage.pages(5_000, slots=2) for pair in enumerate(page.ads))
    for page in stage.pages(10, slots=2, explain=True):
        for slot, explanation in enumerate(page.explanations):
            assert explanation.rough
            assert explanation.probability == pytest.approx(
                seen[slot, page.ads[slot]] / 5_000, abs=0.1
            )


@pytest.mark.parametrize("terms", [{"goal": 10}, {"cpm": 100, "budget": 1}])
def test_pages_of_one_campaigns_ads_stop_at_its_limit(terms):
    stage = Stage(campaigns=(Campaign(1, "c", ends_at="2027-01-15T08:00:01Z", **terms),))
    for ad in "abc":
        stage.add(ad, campaign="c")
    # Pacing lets a batch have only a few, so it takes several to reach the limit.
    delivered = 2
    for _ in range(5):
        stage.catalogue.set_campaign_delivery(1, CampaignDelivery(delivered, delivered / 10))
        delivered += sum(len(page.ads) for page in stage.pages(50, slots=3))
    assert delivered == 10
