"""What the API gives the page's lists: totals, orders, and the ads that a table keeps in place."""

import httpx
import numpy as np
import pytest

from tests.caller import Caller, accepted
from tests.dashboard.figures import earn
from tests.upgrade.frozen import FORMAT_1, PATIENT, restore


def listed(placement):
    placements = accepted(placement.http.get("/placements"))["placements"]
    return next(each for each in placements if each["name"] == placement.name)


def test_the_list_has_the_sum_of_real_valued_rewards(home):
    home.put(reward_model="gaussian")
    earn(home, "a", 3, 5, 49.5)
    earn(home, "b", 2, 0, -0.25)
    assert home.reward(home.decide("b"), 10) == "recorded"
    assert listed(home)["reward"] == home.get()["reward"] == home.put()["reward"] == 158
    home.delete_ad("a")
    assert listed(home)["reward"] == 9.5
    home.reset()
    assert listed(home)["reward"] == 0


def test_the_list_has_the_sum_of_clicks(home):
    earn(home, "a", 3, 5)
    assert listed(home)["reward"] == 3


def test_ids_sort_as_people_count(home):
    ordered = [
        "9",
        "10",
        "a",
        "ad-0",
        "ad-007",
        "ad-7",
        "Ad-8",
        "ad-999",
        "ad-2975",
        "ad-2975b",
        "b",
    ]
    home.put(ads=ordered[::-1])
    assert [ad["id"] for ad in home.get(sort="id")["ads"]] == ordered
    assert [ad["id"] for ad in home.get(sort="id", order="desc")["ads"]] == ordered[::-1]


def test_a_search_finds_labels_and_puts_the_exact_id_first(home):
    home.put(campaigns=[{"id": "spring"}], ads=["ab", "AB", {"id": "abc", "campaign": "spring"}])
    home.put_ad("b", labels={"brand": "Café"})

    def found(search):
        query = {"search": search, "sort": "id", "order": "desc"}
        return [
            ad["id"] for ad in home.http.get(f"{home.path}/overview", params=query).json()["ads"]
        ]

    assert found("AB") == ["AB", "ab", "abc"]
    assert [ad["id"] for ad in home.get(search="AB")["ads"]] == ["AB", "ab", "abc"]
    assert found("campaign=spring") == ["abc"]
    assert (found("brand = cafe\u0301"), found("brand=caf"), found("brand=")) == (["b"], [], [])


def test_ads_sort_by_state_and_by_reward(home):
    home.put(reward_model="gaussian", ads=[{"id": "c", "ends_at": "2001-01-01"}])
    home.put_ad("b", status="paused")
    earn(home, "a", 5, 0, 1)
    earn(home, "b", 1, 0, 9)
    assert [ad["state"] for ad in home.get(sort="state")["ads"]] == ["ended", "paused", "serving"]
    assert [ad["reward"] for ad in home.get(sort="reward")["ads"]] == [0, 5, 9]


def test_kept_ads_come_by_number_whatever_the_page(home):
    def overview(**params):
        return accepted(home.http.get(f"{home.path}/overview", params=params))

    a, b = overview(sort="id")["numbers"]
    home.delete_ad("a")
    home.put(ads=["a"])
    found = overview(search="nothing", keep=[b, a])
    assert (found["ads"], found["kept"]) == ([], [home.ads()["b"], None])


def test_the_sum_takes_in_what_format_1_stored(redis_server, start_service):
    with redis_server.client() as redis:
        restore(redis, FORMAT_1)
    service = start_service("--redis-url", redis_server.url, *PATIENT)
    with httpx.Client(base_url=service.url, timeout=60) as http:
        placements = accepted(http.get("/placements"))["placements"]
        earned = [each for each in placements if each["reward_model"] == "gaussian"]
        assert earned
        for each in earned:
            ads = Caller(http, each["name"]).ads().values()
            assert each["reward"] == pytest.approx(sum(ad["reward"] for ad in ads))
            assert each["reward"] not in (0, each["totals"]["successes"])


def test_an_ad_sold_by_cpm_is_no_fill_and_makes_fill_of_the_rest(home):
    home.put(campaigns=[{"id": "sold", "cpm": 4}], ads=[{"id": "a", "campaign": "sold"}])
    assert [ad["fill"] for ad in home.ads().values()] == [False, True]
    home.put(ads=[{"id": "c", "bid": 0.5}])
    assert [ad["fill"] for ad in home.ads().values()] == [False, True, False]
    goal = {"id": "own", "goal": 9, "ends_at": "2999-01-01"}
    home.put(campaigns=[goal], ads=[{"id": "b", "campaign": "own"}])
    assert not home.ads()["b"]["fill"]


def test_an_ad_sold_by_cpm_is_best_when_its_price_is(home):
    def chances():
        return [ad["probability_best"] for ad in home.ads().values()]

    sold = [{"id": "a", "campaign": "sold"}, {"id": "c", "campaign": "sold"}]
    home.put(campaigns=[{"id": "sold", "cpm": 300}], ads=sold)
    home.reward_ad("c", 1)
    assert chances() == pytest.approx([1 / 3, 0, 2 / 3], abs=0.005)
    home.put_ad("b", bid=0.5)
    assert chances() == pytest.approx([0.2, 0.4, 0.4], abs=0.005)


def test_curves_are_of_rate_times_bid_where_bids_differ(home):
    home.put(ads=[{"id": "a", "bid": 2}, {"id": "b", "bid": 0.5}, "house"])
    for ad in "ab":
        earn(home, ad, 100, 400)
    found = accepted(home.http.get(f"{home.path}/overview"))
    curves = {ad["id"]: ad["curve"] for ad in found["leaders"]}
    assert (found["axis_in_money"], curves.pop("house")) == (True, None)
    peaks = {id: it["values"][np.argmax(it["densities"])] for id, it in curves.items()}
    assert peaks == pytest.approx({"a": 0.4, "b": 0.1}, rel=0.02)
