import base64
import re
from collections import Counter

import pytest

from tests.caller import Caller, accepted

AWKWARD_IDS = [
    *["1", "01", "1.0", "a:b", "{a}", "a/b", "a/", "/a", "广告", "total", "-1", "...", ".a"],
    *[" ", "a b", "a%2Fb", "a?b#c", 'say "hi"\\', "a/../b", "😀" * 128, "e\u0301", "é", "\u2028"],
]


def test_selection_is_stored_before_it_is_answered(home):
    response = home.try_select()
    reply = response.json()
    assert response.headers["cache-control"] == "no-store"
    assert reply["degraded"] is False
    assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 0), reply["ad"]: (0, 0, 1)}


def test_decision_id_is_short_url_safe_and_holds_no_ad_id(http):
    longest = Caller(http, "p" * 64)
    longest.put()
    decision_id = longest.decide("secret-campaign")
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,200}", decision_id)
    assert b"secret" not in base64.urlsafe_b64decode(decision_id + "==")


def test_default_placement_needs_no_set_up_and_empties_on_delete(http):
    default = Caller(http, "default")
    assert accepted(http.post("/select", json={"ads": ["only"]}))["ad"] == "only"
    assert accepted(http.post("/select"))["ad"] == "only"
    default.delete()
    assert default.try_reward_ad("only", 1).status_code == 404
    assert http.post("/select").status_code == 204
    assert default.counts() == {}


def test_unknown_placement_is_not_created(http):
    typo = Caller(http, "typo")
    assert typo.try_select(ads=["a"]).status_code == 404
    assert typo.try_put_ad("a").status_code == 404
    assert http.get(typo.path).status_code == 404


@pytest.mark.parametrize("body", [{"ads": []}, {"exclude": ["a", "b"]}, {"exclude": ["a"]}])
def test_nothing_eligible_is_a_204(home, body):
    home.put_ad("b", status="paused")
    response = home.try_select(**body)
    assert (response.status_code, response.content) == (204, b"")
    assert response.headers["cache-control"] == "no-store"
    assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 0)}


def test_paused_and_excluded_ads_are_never_chosen(home):
    home.put(ads=["c"])
    home.put_ad("a", status="paused", prior={"successes": 1000, "failures": 0})
    home.put_ad("b", prior={"successes": 1000, "failures": 0})
    assert home.select(exclude=["b"])["ad"] == "c"
    assert home.select(ads=["a", "b", "c"], exclude=["b"])["ad"] == "c"
    home.put_ad("a", status="active")
    assert home.select(exclude=["b", "c"])["ad"] == "a"


def test_new_ads_join_once_under_a_burst(home):
    ads = [f"new-{n}" for n in range(30)]
    # A batch puts all 48 in the queue before the first has reached Redis.
    chosen = Counter(each["ad"] for each in home.select_batch(*[{"ads": ads}] * 48))
    assert home.counts() == {ad: (0, 0, chosen[ad]) for ad in ["a", "b", *ads]}


def test_an_ad_listed_many_times_gets_one_draw(home):
    home.put(unanswered="ignore")
    chosen = Counter(home.select(ads=["a"] * 200 + ["b"])["ad"] for _ in range(60))
    # One draw each makes this Binomial(60, 1/2), which is below 8 once in 10 billion runs.
    assert chosen["b"] >= 8


def test_ranks_by_draw_times_bid(home):
    home.put_ad("a", prior={"successes": 2e6, "failures": 98e6})
    home.put_ad("b", prior={"successes": 1e6, "failures": 99e6})
    assert home.select()["ad"] == "a"
    assert home.select(bids={"a": 1, "b": 3, "elsewhere": 9})["ad"] == "b"
    assert home.select(ads=["b", "a"], bids={"a": 1e308, "b": 1.5e308})["ad"] == "a"
    assert home.select(ads=["a", "b"], bids={"a": 5e-324, "b": 2e-323})["ad"] == "b"
    home.put_ad("b", bid=3)
    assert home.select()["ad"] == "b"
    assert home.select(bids={"a": 2})["ad"] == "a"
    assert home.select(ads=["a", "b"], bids={"a": 1})["ad"] == "b"
    assert home.select(bids={"a": 1, "b": 1})["ad"] == "a"
    home.put_ad("b", bid=None)
    assert home.select()["ad"] == "a"


@pytest.mark.parametrize(
    ("body", "unpriced"),
    [
        ({"bids": {"a": 1}}, "b"),
        ({"ads": ["a", "b", "new"], "bids": {"a": 1, "new": 1}}, "b"),
        ({"ads": ["a", "new"], "bids": {"a": 1}}, "new"),
    ],
)
def test_an_unpriced_candidate_is_refused_and_nothing_joins(home, body, unpriced):
    response = home.try_select(**body)
    assert response.status_code == 422
    assert repr(unpriced) in response.json()["detail"]
    assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 0)}


def test_ineligible_candidates_need_no_bid(home):
    home.put_ad("b", status="paused")
    assert home.select(ads=["a", "b", "c"], exclude=["c"], bids={"a": 1})["ad"] == "a"


def test_every_legal_id_survives_every_route(home):
    for ad in AWKWARD_IDS:
        assert home.select(ads=[ad], bids={ad: 2})["ad"] == ad
        assert home.reward_ad(ad, 1) == "recorded"
        assert home.put_ad(ad, bid=0.1)["id"] == ad
    untouched = {"a": (0, 0, 0), "b": (0, 0, 0)}
    assert home.counts() == untouched | dict.fromkeys(AWKWARD_IDS, (1, 0, 0))
    for ad in AWKWARD_IDS:
        home.delete_ad(ad)
    assert home.counts() == untouched


def test_an_integer_id_is_its_decimal_text(home):
    assert home.select(ads=[7, "7", 8], exclude=[8], bids={"7": 1})["ad"] == "7"
    home.reward_ad(7, 1)
    assert home.counts()["7"] == (1, 0, 0)
