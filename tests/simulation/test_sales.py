"""Whole flights, in simulation. benchmarks/pacing.py has the larger runs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from adpick.cli import main
from adpick.simulation.sales.run import SaleRun
from adpick.simulation.sales.spec import Sale
from benchmarks import budgets
from benchmarks.pacing import CLICKS, best_allocation, play_budgets, play_goals, random_throttle

# A quiet night and a busy day, of 3,000 requests.
TRAFFIC = {"traffic": (100, 200, 900, 800, 700, 300), "traffic_minutes": 240}


def sale(*campaigns, days=3, ads=({"rate": 0.1},), **others):
    named = [{"id": f"c{at}", "rate": 0.05} | its for at, its in enumerate(campaigns)]
    return Sale.model_validate(TRAFFIC | {"days": days, "campaigns": named, "ads": ads} | others)


def played(sale):
    game = SaleRun(sale, "thompson", seed=0, run=0)
    game.play()
    return game


def test_a_goal_takes_the_requests_where_it_does_best():
    audiences = {"audience": {"values": 3, "affinity": 0.8}}
    sold = sale({"goal": 4_500, "cpm": 4}, days=6, context=audiences)
    figures = play_goals(sold, "adaptive", seed=0, run=0)
    assert figures.least == figures.most == 1
    assert figures.off_line < 0.04 and not figures.behind
    assert figures.earned > max(0.95, figures.throttle + 0.02)


@pytest.mark.parametrize(
    ("changes", "daily"),
    [
        ([{"day": 2, "status": "paused"}, {"day": 3, "status": "active"}], (500, 0, 750, 750)),
        ([{"day": 3, "goal": 1_400}], (500, 500, 200, 200)),
        ([{"day": 3, "goal": 3_000}], (500, 500, 1_000, 1_000)),
    ],
)
def test_what_is_left_is_spread_over_the_time_that_is_left(changes, daily):
    game = played(sale({"goal": 2_000, "changes": changes}, days=4))
    delivered = game.accounts.selections[:, 0]
    assert delivered == pytest.approx(daily, abs=100)
    assert delivered.sum() == sum(daily) and not game.behind_since


def test_overbooked_goals_fall_short_alike_and_say_so():
    goals = np.array((8_000, 3_500, 500))
    game = played(sale(*({"goal": int(n), "rate": n / 40_000} for n in goals)))
    assert game.accounts.selections[:, :3].sum(axis=0) / goals == pytest.approx(0.75, abs=0.03)
    assert game.behind_since.keys() == {"c0", "c1", "c2"}


def test_a_goal_is_met_at_ten_requests_an_hour():
    game = played(sale({"goal": 60}, traffic=(10,), traffic_minutes=60))
    # Its band is 5 selections.
    assert game.accounts.selections[:, 0].cumsum() == pytest.approx((22.5, 42.5, 60), abs=2.5)
    assert game.accounts.selections[:, 0].sum() == 60


@pytest.mark.parametrize(("hours", "share"), [((9,), 0.99), ((9, 15, 11), 0.85)])
def test_goals_and_budgets_are_met_when_a_days_requests_all_come_at_once(hours, share):
    traffic = np.zeros((len(hours), 144))
    traffic[range(len(hours)), np.multiply(hours, 6)] = 2_000
    budget = {"cpm": 10, "daily_budget": 3}
    mailed = sale(
        {"goal": 3_000}, budget, days=6, traffic=traffic.ravel().tolist(), traffic_minutes=10
    )
    daily = played(mailed).accounts.selections
    assert daily[:, 0].sum() >= share * 3_000
    if len(hours) == 1:
        assert daily[2:, 1] == pytest.approx(300, rel=0.1)


def test_a_daily_budget_allows_for_late_clicks_and_follows_the_traffic():
    budget = {"cpc": 0.5, "daily_budget": 40, "rate": 0.1}
    late = sale(budget, days=4, ads=[{"rate": 0.1, "bid": 0.05}], click_delay_minutes=120)
    spent, strayed = play_budgets(late, "thompson", seed=0, run=0)
    assert spent.max() <= 1.1 and 0.93 <= spent.mean() <= 1.03
    assert strayed[1:].mean() < 0.2


@pytest.mark.parametrize(("clicks", "least"), [("nightly", 0.6), ("held-up", 0.8), ("lost", 0.8)])
def test_a_daily_budget_holds_when_clicks_come_in_lumps_or_stop(clicks, least):
    budget = {"cpc": 0.5, "daily_budget": 40, "rate": 0.08}
    delay, pipe = CLICKS[clicks]
    late = sale(budget, ads=[{"rate": 0.1, "bid": 0.05}], click_delay_minutes=delay)
    spent, _ = play_budgets(late, "thompson", seed=0, run=0, pipe=pipe)
    assert spent.max() <= 1.1 and spent[1:].mean() >= least


def test_a_flights_budget_holds_when_clicks_come_nightly():
    game = SaleRun(sale({"cpc": 0.5, "budget": 80, "rate": 0.08}), "thompson", seed=0, run=0)
    game.clicks = CLICKS["nightly"][1]()
    game.play()
    assert 0.8 <= game.accounts.spend[:, 0].sum() / 80 <= 1.1


def test_a_low_click_rate_does_not_keep_a_new_campaign_from_its_budget():
    budget = {"cpc": 0.5, "daily_budget": 20, "rate": 0.002}
    rare = sale(budget, days=1, ads=[{"rate": 0.003}], traffic=(2_500,), traffic_minutes=60)
    assert played(rare).accounts.spend[0, 0] == pytest.approx(20, rel=0.1)


def rarely_clicked(terms, days, ads=({"rate": 0.02},)):
    campaign = {"cpc": 0.5, "rate": 0.001} | terms
    return played(sale(campaign, days=days, ads=ads, traffic=(1_500,), traffic_minutes=60)).accounts


def test_a_small_budget_is_spent_from_the_second_day_where_no_ad_has_had_a_click():
    accounts = rarely_clicked({"daily_budget": 10}, days=3, ads=())
    assert accounts.spend[1:, 0] == pytest.approx([10, 10], rel=0.1)


def test_clicks_on_another_ad_let_a_small_budget_be_spent_from_the_first_day():
    accounts = rarely_clicked({"daily_budget": 10, "rate": 0.002}, days=2)
    assert accounts.spend[:, 0] == pytest.approx([10, 10], rel=0.1)


def test_a_small_budget_does_not_keep_a_rarely_clicked_campaign_from_its_goal():
    accounts = rarely_clicked({"goal": 50_000, "budget": 50}, days=5)
    assert accounts.selections[:, 0].sum() == 50_000


def test_clicks_on_another_ad_buy_only_a_trial_for_a_campaign_that_has_none():
    accounts = rarely_clicked({"daily_budget": 10, "rate": 1e-9}, days=2)
    assert accounts.selections[:, 0] == pytest.approx([5_000, 5_000], rel=0.1)


@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize("pipe", ["noon", "second-day", "weekend"])
def test_a_new_campaign_keeps_to_its_budget_however_late_its_clicks_are_uploaded(pipe, is_alone):
    spent = budgets.spent(pipe, 0.02, 40, is_alone, seed=0, days=4)
    assert spent.max() <= 1.25 and spent[1:].mean() >= 0.5


def test_the_trial_of_a_campaign_that_hears_nothing_grows_gradually():
    accounts = rarely_clicked({"daily_budget": 5, "rate": 1e-9}, days=5, ads=())
    assert accounts.selections[:, 0] == pytest.approx([500, 500, 750, 950, 1_200], rel=0.1)


def test_the_yardsticks_on_a_case_that_can_be_checked_by_hand():
    # The goal's 10 go to the second kind of request, where it gives up 1 each and not 3.
    worth, eligible = np.array([[1.0, 4.0], [2.0, 3.0]]), np.ones((2, 2), bool)
    problem = np.array([10.0, 10.0]), worth, eligible, np.array([10.0])
    assert best_allocation(*problem) == pytest.approx(60)
    assert random_throttle(*problem) == pytest.approx(50)


@pytest.fixture
def simulate(tmp_path):
    """Runs the manual's example, with more text after it."""
    manual = (Path(__file__).parents[2] / "docs" / "campaigns.md").read_text("utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.S)

    def invoke(more, *options):
        (path := tmp_path / "sale.toml").write_text(example + more)
        return CliRunner().invoke(main, ["simulate", str(path), "--runs", "1", *options])

    return invoke


def test_the_command_tells_what_can_be_sold(simulate):
    (run,) = json.loads(simulate("", "--json").stdout)["policies"]["adaptive"]
    assert (run["spring"]["delivered"], run["spring"]["spend"]) == (9_000, pytest.approx(36))
    assert run["tablets"]["delivered"] < 6_500 and run["tablets"]["behind_since"] == 1
    assert re.search(r"spring +9,000 +9,000 +100.0%", simulate("", "--policy", "thompson").stdout)


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ("budget = 5", (), "campaigns item 2: a budget needs cpc or cpm"),
        ("last_day = 9", (), "tablets needs first_day"),
        ("changes = [{ day = 2, gaol = 1 }]", (), "the keys are day, status, goal"),
        ("[[campaigns]]\nid = 'x'\nrate = 0.1\nonly = { os = [1] }", (), "no 'os'"),
        ("", ("--policy", "ucb1"), "only under the policies thompson and adaptive"),
    ],
)
def test_bad_terms_are_refused_by_name(simulate, more, options, message):
    result = simulate(more, *options)
    assert result.exit_code and message in result.stderr
