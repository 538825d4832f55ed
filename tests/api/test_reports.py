"""The report and lift routes, on each kind of store."""

import csv
import io
from collections import Counter

import pytest

from harness.stored_days import zone_at_noon
from tests.caller import accepted


def report(home, **params):
    return accepted(home.http.get(f"{home.path}/report", params=params))


def lift(home, **params):
    return accepted(home.http.get(f"{home.path}/lift", params=params))


def figures(home):
    return {
        row["ad"]: (row["selections"], row["successes"], row["reward"], row["revenue"])
        for row in report(home)["rows"]
    }


def select_many(home, times, **body):
    selections = [{"placement": home.name, **body}] * times
    return accepted(home.http.post("/select/batch", json={"selections": selections}))["results"]


@pytest.fixture
def home(home):
    home.put(timezone=zone_at_noon())
    return home


def test_rows_count_each_selection_and_reward_once_at_its_price(home):
    home.put_ad("a", bid=0.1)
    first, second, third, unclicked = (home.decide("a") for _ in range(4))
    in_request = home.select(ads=["b"], bids={"b": 2.5})["decision_id"]
    home.put_ad("a", bid=7)
    for decision in (first, first, second, third, in_request):
        home.reward(decision, 1)
    home.reward(unclicked, 0)
    assert figures(home) == {"a": (4, 3, 3, 0.3), "b": (1, 1, 1, 2.5)}


def test_rows_outlive_a_reset_and_their_ad_but_not_their_placement(home):
    home.reward(home.decide("a"), 1)
    home.reset()
    home.decide("a")
    home.delete_ad("a")
    assert figures(home) == {"a": (2, 1, 1, 0)}
    home.delete()
    assert home.http.get(f"{home.path}/report").status_code == 404
    assert home.http.get(f"{home.path}/lift").status_code == 404
    home.put(ads=["a"])
    assert report(home) == {"matching": 0, "rows": []}


def test_a_row_whose_selections_were_all_withdrawn_is_left_out(home):
    home.withdraw(home.decide("a"))
    home.decide("b")
    assert report(home)["matching"] == 1
    assert figures(home) == {"b": (1, 0, 0, 0)}


def test_withdrawing_a_selection_that_was_never_reported_leaves_no_row(home):
    home.put(report_days=0)
    decision = home.decide("a")
    home.put(report_days=90)
    home.withdraw(decision)
    assert report(home) == {"matching": 0, "rows": []}


def test_amounts_may_be_negative(home):
    home.put(reward_model="gaussian", default_bid=2)
    for amount in (49.99, -60):
        home.reward(home.decide("a"), amount)
    assert figures(home) == {"a": (2, 2, -10.01, -20.02)}


def test_the_csv_is_whole_and_keeps_ids_as_text(home):
    ids = ["=1+1", "+1", "-1", "@a", "'=1", "café", 'a,"b"']
    home.put(ads=ids)
    for ad in ids:
        home.decide(ad)
    reply = home.http.get(f"{home.path}/report", params={"format": "csv", "limit": 1})
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    header = b"\xef\xbb\xbfdate,ad,selections,successes,reward,revenue,conversions,value\r\n"
    assert reply.content.startswith(header)
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [row["ad"] for row in rows] == ["''=1", "'+1", "'-1", "'=1+1", "'@a", 'a,"b"', "café"]
    assert [row["ad"].removeprefix("'") for row in rows] == list(figures(home))


@pytest.mark.parametrize("route", ["report", "lift"])
@pytest.mark.parametrize(
    "query",
    ["start=2027-01-01", "from=0", "to=2027-02-30", "from=2027-01-02&to=2027-01-01", "format=xml"],
)
def test_a_bad_query_is_refused(home, route, query):
    assert home.http.get(f"{home.path}/{route}?{query}").status_code == 422


def test_the_lift_matches_the_callers_log(home):
    home.put(ads=[{"id": "a", "bid": 1}, {"id": "b", "bid": 3}, {"id": "c", "bid": 1}])
    select_many(home, 50)
    assert "Set `holdout`" in lift(home)["reason"]
    plain, weighted = Counter(), Counter()
    for share, count in ((0.5, 1), (0.25, 2)):
        home.put(holdout=share)
        clicks = []
        for page in select_many(home, 600, count=count):
            group, chance = ("holdout", share) if page["holdout"] else ("policy", 1 - share)
            for slot in page.get("slots", [page]):
                click = slot["ad"] == "b"
                for name, amount in (("selections", 1), ("reward", click), ("revenue", 3 * click)):
                    plain[group, name] += amount
                    weighted[group, name] += amount / chance
                clicks += [{"decision_id": slot["decision_id"], "reward": 1}] * click
        home.batch(clicks)

    found = lift(home)
    assert {(group, name): found[group][name] for group, name in plain} == plain
    policy, holdout = (
        weighted[group, "reward"] / weighted[group, "selections"] for group in ("policy", "holdout")
    )
    assert [found["lift"], found["revenue_lift"]] == pytest.approx([policy / holdout - 1] * 2)
    assert found["interval"][0] < found["lift"] < found["interval"][1]
    assert found["reason"] is None

    today = report(home)["rows"][0]["date"]
    assert lift(home, **{"from": today, "to": today}) == found
    assert lift(home, to="2001-01-01")["policy"]["selections"] == 0
    home.reward_ad("a", 1)
    spoilt = lift(home)
    assert [spoilt[name] for name in ("lift", "interval", "revenue_lift")] == [None] * 3
    assert f"by ad, last on {today}" in spoilt["reason"]
    assert spoilt["policy"] == found["policy"]
