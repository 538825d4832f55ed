"""Campaigns on two replicas, through three days of a moved clock."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

import httpx
import pytest

from harness.servers import wait_for
from harness.shifted_redis import ShiftedRedis, find_libfaketime
from tests.caller import Caller, accepted

BERLIN = ZoneInfo("Europe/Berlin")
# The clocks go forward on the 28th. The traffic comes just before these hours end.
DAYS = (27, 28, 29)
REQUESTS = {3: 30, 7: 60, 9: 300, 11: 300, 13: 300, 15: 300, 17: 300, 19: 300, 21: 200, 23: 100}
FLIGHT = {"starts_at": "2027-03-27", "ends_at": "2027-03-29"}
CAMPAIGNS = [
    {"id": "sold", "goal": 1_500, "cpm": 4.0, **FLIGHT},
    {"id": "niche", "goal": 600, **FLIGHT},
    {"id": "clicks", "cpc": 0.5, "daily_budget": 40, **FLIGHT},
]


@pytest.fixture
def redis(needs_redis, tmp_path):
    if not find_libfaketime():
        pytest.skip("needs libfaketime")
    with ShiftedRedis(tmp_path, datetime(2027, 3, 27, tzinfo=BERLIN)) as server:
        yield server


@pytest.fixture
def at(redis, start_service):
    """Sets Redis's clock, and gives the placement on each replica once it has followed."""
    with ExitStack() as stack:
        options = "--redis-url", redis.url, "--redis-deadline-ms", "10000"
        urls = [start_service(*options).url for _ in range(2)]
        clients = [stack.enter_context(httpx.Client(base_url=url, timeout=60)) for url in urls]
        replicas = [Caller(http, "site") for http in clients]

        def travel(day, hour):
            redis.set_clock(datetime(2027, 3, day, hour, 58, tzinfo=BERLIN))
            for site in replicas:
                wait_for(lambda site=site: site.try_put().is_success, "Redis to be back")
                site.campaigns()
            return replicas

        yield travel


def test_goals_and_budgets_are_met_evenly_and_a_goal_too_large_is_behind(at):
    site, _ = at(DAYS[0], 0)
    ads = [{"id": each["id"], "campaign": each["id"]} for each in CAMPAIGNS]
    site.put(
        timezone="Europe/Berlin", holdout=0.1, campaigns=CAMPAIGNS, ads=[*ads, {"id": "house"}]
    )
    random, shown, clicks = Random(0), Counter(), []
    for day in DAYS:
        for hour, requests in REQUESTS.items():
            replicas = at(day, hour)
            if clicks:
                site.batch(clicks)
            clicks = []
            for replica in replicas:
                # One request in twenty may have the niche's ad.
                asked = [{"exclude": ["niche"] * bool(n % 20)} for n in range(requests // 2)]
                for answer in replica.select_batch(*asked):
                    shown[answer["ad"]] += 1
                    if random.random() < 0.2:
                        clicks.append({"decision_id": answer["decision_id"], "reward": 1})
            if (day, hour) == (DAYS[2], 7):
                # By now it knows that the night has 4% of the requests, not a third.
                assert site.campaigns()["sold"]["delivered_today"] < 100
        campaigns = site.campaigns()
        assert campaigns["sold"]["delivered"] == pytest.approx(500 * (day - 26), abs=0.06 * 1_500)
        if day == DAYS[1]:
            assert (campaigns["sold"]["state"], campaigns["sold"]["projected"]) == (
                "serving",
                1_500,
            )
            assert campaigns["niche"]["state"] == "behind"
            assert campaigns["niche"]["projected"] == pytest.approx(1.5 * shown["niche"], rel=0.1)
            site.batch(clicks)
            site.reset()
            clicks = []

    site.batch(clicks)
    campaigns = site.campaigns()
    assert {ad: campaigns[ad]["delivered"] for ad in campaigns} == {
        ad: shown[ad] for ad in campaigns
    }
    assert 1_485 <= shown["sold"] <= 1_500
    spent = [row["revenue"] for row in site.report() if row["ad"] == "clicks"]
    assert spent == pytest.approx([40] * 3, rel=0.15)
    assert campaigns["clicks"]["spend"] == pytest.approx(sum(spent))
    lift = accepted(site.http.get(f"{site.path}/lift"))
    assert lift["revenue_lift"] is None and "paced" in lift["reasons"]["revenue_lift"]
    assert lift["lift"] is not None


def test_a_daily_budget_holds_when_clicks_are_sent_nightly(at):
    site = at(DAYS[0], 0)[0]
    campaign = {"id": "c", "cpc": 1.0, "daily_budget": 60}
    site.put(campaigns=[campaign], ads=[{"id": "a", "campaign": "c"}])
    spent = []
    for day in DAYS[:2]:
        decisions = []
        for hour in range(1, 24, 2):
            answers = at(day, hour)[0].select_batch(*[{}] * 400)
            decisions += [answer["decision_id"] for answer in answers if "ad" in answer]
        site.batch([{"decision_id": each, "reward": 1} for each in decisions[::20]])
        spent.append(site.campaigns()["c"]["spend_today"])
    # The first day goes by a guess at the rate, and the second by the first's clicks.
    assert 0 < spent[0] < 30 < spent[1] <= 60


def test_newer_clicks_do_not_free_the_money_that_a_backlog_will_take(at):
    site = at(DAYS[0], 0)[0]
    site.put(campaigns=[{"id": "c", "cpc": 1.0, "daily_budget": 100}])
    site.put(ads=[{"id": "a", "campaign": "c"}])
    decisions, backlog = [], []
    for hour in (3, 6, 9, 12, 15, 16, 18, 20, 22):
        site = at(DAYS[0], hour)[0]
        for _ in range(8):
            answers, before = site.select_batch(*[{}] * 50), len(decisions[::10])
            decisions += [answer["decision_id"] for answer in answers if "ad" in answer]
            clicks = [{"decision_id": each, "reward": 1} for each in decisions[::10][before:]]
            if hour in (12, 15):
                backlog += clicks
            elif clicks:
                site.batch(clicks)
    site.batch(backlog)
    assert len(backlog) > 15 and 90 <= site.campaigns()["c"]["spend_today"] <= 110


def test_a_backlog_of_clicks_by_ad_frees_the_money_that_was_held_for_it(at):
    site = at(DAYS[0], 0)[0]
    site.put(campaigns=[{"id": "c", "cpc": 1.0, "daily_budget": 200}])
    site.put(ads=[{"id": "a", "campaign": "c"}])
    shown = clicked = 0
    for hour in (3, 6, 9, 12, 15, 18, 20, 22, 23):
        site = at(DAYS[0], hour)[0]
        for _ in range(8):
            shown += sum("ad" in answer for answer in site.select_batch(*[{}] * 50))
            while hour not in (12, 15) and clicked < shown // 10:
                site.batch([{"placement": site.name, "ad": "a", "reward": 1}])
                clicked += 1
    assert 190 <= site.campaigns()["c"]["spend_today"] <= 220


@pytest.mark.parametrize("sums", [6, 7])
def test_an_account_with_fewer_recent_sums_opens(redis, at, sums):
    site, other = at(DAYS[0], 0)
    site.put(campaigns=[{"id": "c", "cpc": 1.0, "budget": 9}], ads=[{"id": "a", "campaign": "c"}])
    decision = site.decide("a")
    with redis.client() as client:
        account = json.loads(client.hget("adpick:{site}:accounts", "1"))
        del account[4][sums:]
        client.hset("adpick:{site}:accounts", "1", json.dumps(account))
    assert other.campaigns()["c"]["delivered"] == 1
    site.reward(decision, 1)
    assert other.campaigns()["c"]["spend"] == 1


def test_an_unpriced_goal_beside_paid_ads_withholds_the_lift_in_revenue(at):
    site = at(DAYS[0], 12)[0]
    site.put(
        holdout=0.5,
        campaigns=[{"id": "charity", "goal": 1_000, **FLIGHT}],
        ads=[{"id": "paid", "bid": 1}, {"id": "free", "campaign": "charity"}],
    )
    site.select_batch(*[{}] * 100)
    lift = accepted(site.http.get(f"{site.path}/lift"))
    assert lift["revenue_lift"] is None and "paced" in lift["reasons"]["revenue_lift"]


def test_requests_that_get_no_ad_are_traffic_too_but_only_beside_campaigns(redis, at):
    site, key = at(DAYS[0], 0)[0], "adpick:{site}:traffic"
    site.decide("a")
    with redis.client() as client:
        assert not client.exists(key)
        site.put(campaigns=[{"id": "c", "cpm": 1.0}])
        assert [site.try_select(exclude=["a"]).status_code for _ in range(3)] == [204] * 3
        site.reset()
        assert sum(map(int, client.hvals(key))) == 3


def test_even_a_short_pause_is_spread_over_the_time_that_is_left(at):
    site = at(DAYS[0], 0)[0]
    site.put(campaigns=[{"id": "c", "goal": 3_000, **FLIGHT}], ads=[{"id": "a", "campaign": "c"}])
    site.select_batch(*[{}] * 500)
    site.put(campaigns=[{"id": "c", "status": "paused"}])
    before = at(DAYS[0], 11)[0].campaigns()["c"]
    site.put(campaigns=[{"id": "c", "status": "active"}])
    site.select_batch(*[{}] * 500)
    # It takes its band again, and none of the 300 that it is behind.
    assert before["due"] - before["delivered"] > 300
    assert site.campaigns()["c"]["delivered"] - before["delivered"] == pytest.approx(141, rel=0.05)


def test_redis_keeps_replicas_within_a_cpm_budget(at):
    replicas = at(DAYS[0], 0)
    campaign = {"id": "c", "cpm": 1_000.0, "budget": 700}
    replicas[0].put(campaigns=[campaign], ads=[{"id": "a", "campaign": "c"}])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda site: site.select_batch(*[{}] * 500), replicas * 4))
    assert replicas[1].campaigns()["c"]["spend"] == 700
