"""Campaigns' terms, prices and accounts."""

import time
from datetime import UTC, datetime, timedelta

import pytest

FAR = "2999-12-31"


def book(home, *ads, **terms):
    home.put(campaigns=[{"id": "c", **terms}], ads=[{"id": ad, "campaign": "c"} for ad in ads])


def account(home):
    campaign = home.campaigns()["c"]
    return campaign["delivered"], campaign["spend"], campaign["spend_today"]


def try_delete(home, campaign):
    return home.http.delete(f"{home.path}/campaigns", params={"id": campaign})


@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ({"goal": 5}, "ends_at"),
        ({"budget": 5}, "a budget"),
        ({"daily_budget": 5}, "daily_budget"),
        ({"cpc": 1, "cpm": 1}, "both cpc and cpm"),
        ({"starts_at": FAR, "ends_at": "2999-01-01"}, "not after"),
        ({"cpm": -1}, "cpm"),
        ({"bid": 1}, "bid"),
    ],
    ids=str,
)
def test_bad_terms_are_refused_by_name(home, terms, named):
    refusal = home.try_put(campaigns=[{"id": "c", **terms}], ads=["new"])
    assert refusal.status_code == 422 and named in refusal.text
    assert home.campaigns() == {} and "new" not in home.ads()


def test_an_object_changes_only_what_it_names(home):
    book(home, "a", cpc=0.5, ends_at=FAR)
    assert home.campaigns()["c"]["flight_start"] is None
    home.put(campaigns=[{"id": "c", "cpc": None, "cpm": 4}, {"id": "c", "goal": 10}])
    campaign = home.campaigns()["c"]
    assert [campaign[name] for name in ("cpc", "cpm", "goal", "ends_at")] == [None, 4, 10, FAR]
    since_booked = datetime.now(UTC) - datetime.fromisoformat(campaign["flight_start"])
    assert campaign["starts_at"] is None and abs(since_booked.total_seconds()) < 600
    assert home.try_put(campaigns=[{"id": "c", "ends_at": None}]).status_code == 422


def test_campaigns_and_their_ads_cannot_part_by_accident(home):
    assert "'c'" in home.try_put_ad("a", campaign="c").text
    book(home, "a", cpc=2)
    decision = home.decide("a")
    assert try_delete(home, "c").status_code == 409
    home.put_ad("a", campaign=None)
    assert [try_delete(home, "c").status_code for _ in range(2)] == [204, 404]
    # Its successor owes nothing for it, but the report keeps what it earned.
    book(home, "b", cpc=3)
    home.reward(decision, 1)
    assert account(home) == (0, 0, 0)
    home.decide("b")
    rows = home.report(by="campaign")
    assert [(row["campaign"], row["selections"], row["revenue"]) for row in rows] == [("c", 2, 2)]


@pytest.mark.parametrize(
    ("terms", "state"),
    [
        ({"status": "paused"}, "paused"),
        ({"starts_at": FAR}, "scheduled"),
        ({"ends_at": "2001-01-01"}, "ended"),
        ({"goal": 0, "ends_at": FAR}, "capped"),
        ({"budget": 0, "cpc": 1}, "capped"),
    ],
    ids=str,
)
def test_a_campaigns_state_binds_its_ads(home, terms, state):
    book(home, "a", **terms)
    assert home.campaigns()["c"]["state"] == home.ads()["a"]["state"] == state
    assert home.select(ads=["a"]) is None
    home.put(campaigns=[{"id": "c", **dict.fromkeys(terms), "status": "active"}])
    assert home.select(ads=["a"])["ad"] == "a"


def test_a_paused_campaigns_ads_hold_no_share(home):
    home.put(campaigns=[{"id": "c", "status": "paused"}])
    home.put(ads=[{"id": "a", "min_share": 1, "campaign": "c"}, {"id": "b", "min_share": 1}])
    assert home.try_put(campaigns=[{"id": "c", "status": "active"}]).status_code == 422


def test_a_click_costs_the_requests_bid_or_the_ads_or_cpc(home):
    book(home, "a", "b", cpc=0.1)
    home.put_ad("b", bid=0.02)
    home.reward(home.decide("a"), 1)
    home.reward(home.decide("b"), 1)
    home.reward(home.select(ads=["a"], bids={"a": 0.003})["decision_id"], 1)
    home.reward(home.select(ads=["a"], bids={"b": 9})["decision_id"], 1)
    home.reward_ad("a", 1)
    assert account(home) == (5, 0.323, 0.323)
    assert home.report(by="campaign")[0]["revenue"] == 0.323


def test_cpm_is_owed_for_each_selection_until_it_is_withdrawn(home):
    book(home, "a", cpm=3.3)
    home.put_ad("a", bid=5)
    results = home.select_batch(*[{"ads": ["a"], "bids": {"a": 7}}] * 1_000)
    home.put(campaigns=[{"id": "c", "cpm": 100}])
    home.reward(results[0]["decision_id"], 1)
    home.batch([{"decision_id": each["decision_id"], "shown": False} for each in results[1:101]])
    home.reset()
    assert account(home) == (900, 2.97, 2.97)
    assert [(row["selections"], row["revenue"]) for row in home.report()] == [(900, 2.97)]


def test_bids_need_not_price_an_ad_with_a_campaign(home):
    book(home, "a")
    slots = home.select(bids={"b": 1}, count=2)["slots"]
    assert {slot["ad"] for slot in slots} == {"a", "b"}
    assert home.try_select(bids={"a": 1}).status_code == 422


def test_what_was_used_elsewhere_only_raises_the_account(home):
    today = datetime.now(UTC).date().isoformat()
    used = {"total": 30, "spend": 3, "date": today, "on_date": 10, "spend_on_date": 1}
    book(home, "a", cpm=100, used=used)
    home.decide("a")
    book(home, "a", used=used)
    assert account(home)[:2] == (31, 3.1)


@pytest.mark.parametrize("void", [False, True])
def test_what_is_taken_back_no_longer_counts_against_a_budget(home, void):
    def burst():
        results = home.select_batch(*[{"ads": ["a"]}] * 100)
        return [result["decision_id"] for result in results if "ad" in result]

    book(home, "a", cpc=1, budget=10)
    decisions = burst()
    assert 10 < len(decisions) < 100
    taken_back = [{"reward": 1}, {"void": True}] if void else [{"shown": False}]
    home.batch([{"decision_id": each} | says for each in decisions for says in taken_back])
    assert len(burst()) >= 0.9 * len(decisions)


def test_a_pause_before_the_first_selection_is_not_made_up_at_once(home):
    ends_at = datetime.now(UTC) + timedelta(seconds=10)
    book(home, "a", goal=100, ends_at=ends_at.isoformat())
    book(home, status="paused")
    time.sleep(2)
    book(home, status="active")
    resumed = time.monotonic()
    home.select_batch(*[{"ads": ["a"]}] * 100)
    # The band is 12. Catching up would add the 20 that the pause has missed.
    assert account(home)[0] <= 15 + 15 * (time.monotonic() - resumed)
