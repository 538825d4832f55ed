"""How campaigns are scored. tests/simulation/test_sales.py follows them through whole flights."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as with_fields

from adpick.choice.pacing.projection import project
from adpick.choice.pacing.traffic import HOURS, Curve, calendar_time
from adpick.definitions import Campaign, CampaignDelivery
from adpick.times import start_ms
from tests.choice.stage import NOW, Stage

DAY = 86_400_000
# NOW is at 08:00 on the first of its days.
FLIGHT = {"starts_at": "2027-01-15T08:00:00Z", "ends_at": "2027-01-29T08:00:00Z"}


def selling(*terms, **settings):
    campaigns = (Campaign(at, f"c{at}", booked_ms=NOW, **its) for at, its in enumerate(terms, 1))
    return Stage(campaigns=tuple(campaigns), **settings)


def set_lead(stage, lead, number=1):
    """Puts a campaign with a goal that far into its band."""
    progress = stage.catalogue.progress(NOW)
    lines = tuple(progress.lines[..., number].ravel())
    delivery = CampaignDelivery(round(lead * progress.bands[0, number]), lines=lines)
    stage.catalogue.set_campaign_delivery(number, delivery)


def test_leads_stand_until_small_moves_add_up_to_a_step():
    catalogue = selling({"cpm": 1000.0, "daily_budget": 1e5}).catalogue
    first = catalogue.progress(NOW)
    half, lines = int(0.6 * first.steps[1]), tuple(first.lines[..., 1].flat)

    def after(selections):
        days = {NOW // DAY: (selections, float(selections))}
        delivery = CampaignDelivery(selections, float(selections), days, lines=lines)
        catalogue.set_campaign_delivery(1, delivery)
        return catalogue.progress(NOW)

    assert after(half) is first
    assert after(2 * half).leads[1] - first.leads[1] == pytest.approx(0.06, abs=0.002)


@pytest.mark.parametrize(("cpm", "winner"), [(9.0, "by click"), (11.0, "by thousand")])
def test_a_cpm_ad_competes_at_its_price_whatever_is_bid_for_it(cpm, winner):
    stage = selling({"cpm": cpm}).add("by click", 10**5, 10**7, bid=1.0).add("fill", 500, 1000)
    stage.add("by thousand", 1, 10**6, campaign="c1", bid=1000.0)
    assert stage.shown(100) == {winner: 100}
    assert stage.shown(100, bids={"by thousand": 1e6, "fill": 0}) == {winner: 100}


def test_the_rate_decides_only_where_the_money_is_equal():
    stage = selling({"cpm": 4.01}, {"cpm": 4.0}).add("rival", 900, 1000, campaign="c2")
    stage.add("dull", 100, 10**4, campaign="c1").add("bright", 300, 10**4, campaign="c1")
    assert stage.shown(200) == {"bright": 200}


def test_a_goal_on_its_line_goes_ahead_of_any_price_and_a_batch_stops_within_the_band():
    stage = selling({"goal": 14_000, **FLIGHT}).add("paid", 500, 1000, bid=1e6)
    stage.add("sold", 1, 10**5, campaign="c1")
    shown = [page.ads[0] for page in stage.pages(3_000)]
    assert shown[:30] == ["sold"] * 30
    assert shown.count("sold") <= 302


def test_a_campaign_beyond_its_band_sits_out_of_the_holdout_and_its_share_too():
    stage = selling({"goal": 14_000, **FLIGHT}, holdout=0.5)
    stage.add("sold", campaign="c1", min_share=0.5)
    set_lead(stage, 1.01)
    assert stage.shown(50) == {}
    assert stage.add("fill").shown(200) == {"fill": 200}
    assert stage.pages(1, NOW + DAY)[0].ads == ["sold"]


def test_a_paced_campaign_leaves_to_fill_what_fill_does_better_but_never_an_unpaced_ads_slot():
    stage = selling({"goal": 10**9, "cpm": 4.0, **FLIGHT}).add("sold", 100, 10**4, campaign="c1")
    stage.add("bright", 500, 10**4).add("dull", 10, 10**4).add("paid", 1, 10**4, bid=0.01)
    set_lead(stage, 0.55)
    assert stage.shown(50, ads=["sold", "bright"]) == {"bright": 50}
    assert stage.shown(50, ads=["sold", "dull"]) == {"sold": 50}
    assert stage.shown(50, slots=2) == {"paid": 50, "bright": 50}
    assert stage.shown(50, slots=2, exclude=["bright"]) == {"paid": 50, "sold": 50}


def test_a_budget_never_raises_a_bid_and_outranks_a_goal():
    stage = selling({"cpc": 0.1, "daily_budget": 1e6}).add("cheap", 100, 10**4, campaign="c1")
    assert stage.add("dear", 100, 10**4, bid=1.0).shown(100) == {"dear": 100}
    stage = selling({"goal": 10**6, "cpm": 1000.0, "daily_budget": 200.0, **FLIGHT})
    assert 0 < stage.add("sold", campaign="c1").shown(1_000)["sold"] <= 22


def test_clicks_that_are_still_to_come_count_against_a_budget():
    stage = selling({"cpc": 1.0, "budget": 10.0}).add("ad", campaign="c1")
    assert 50 <= stage.shown(1_000)["ad"] <= 101


@pytest.mark.parametrize("bid", [None, 2.0])
def test_explain_gives_pacings_part_and_the_right_probability(bid):
    stage = selling({"goal": 10**9, **FLIGHT}).add("sold", 10, 1000, campaign="c1")
    stage.add("a", 14, 1000, bid=bid).add("b", 12, 1000, bid=bid)
    set_lead(stage, 0.45)
    pages = stage.pages(200, explain=True)
    shown = stage.shown(20_000)
    for page in pages:
        explanation = page.explanations[0]
        assert explanation.probability == pytest.approx(shown[page.ads[0]] / 20_000, abs=0.03)
        scores = [leader.score for leader in explanation.leaders]
        assert scores == sorted(scores, reverse=True)
        for leader in explanation.leaders:
            assert leader.score == pytest.approx(leader.draw * leader.bid + leader.pacing)
            assert (leader.pacing > 0) == (leader.ad == "sold")


def test_the_clock_follows_the_traffic_of_the_days_before_and_outlasts_a_flood():
    office = {day * HOURS + hour: 50 for day in range(90, 100) for hour in range(9, 17)}
    for requests in (office, office | {99 * HOURS + 3: 10**6}):
        passed = Curve(requests, 100).clock(100 + np.array((9, 13, 17)) / HOURS) - 100
        assert passed == pytest.approx((0.05, 0.5, 0.97), abs=0.05)
    assert Curve({}, 100).clock(100.25) == pytest.approx(100.25)


@pytest.mark.parametrize(("date", "hours"), [("2027-03-28", 23), ("2027-10-31", 25)])
def test_a_day_on_which_the_clocks_change_is_one_day_and_never_runs_back(date, hours):
    midnight = start_ms(date, "Europe/Berlin")
    times = [calendar_time(midnight + at * 3_600_000, "Europe/Berlin") for at in range(hours + 1)]
    assert np.diff(times) == pytest.approx(1 / hours)
    assert times[0] % 1 == times[-1] % 1 == 0


def test_where_prices_do_not_rank_a_budget_only_holds_back():
    stage = selling({"cpm": 1000.0, "daily_budget": 1e5})
    stage.catalogue.configure(replace(stage.catalogue.settings, objective="value"))
    stage.add("dull", 100, 10**4, campaign="c1").add("bright", 200, 10**4)
    progress = stage.catalogue.progress(NOW)
    delivery = CampaignDelivery(
        1, 0.0, {NOW // DAY: (1, 2e3)}, lines=(*progress.lines[..., 1].flat,)
    )
    stage.catalogue.set_campaign_delivery(1, delivery)
    stage.catalogue.campaigns.pacer.set_traffic({}, NOW // DAY)
    assert 0.15 < stage.catalogue.progress(NOW).leads[1] < 0.3
    assert stage.shown(100) == {"bright": 100}


def test_a_campaign_does_not_catch_up_on_the_hours_before_it_was_booked():
    stage = selling({"cpm": 1000.0, "daily_budget": 1000.0, "starts_at": "2027-01-15"})
    # Its band, and not the third of the day that has passed as well.
    assert stage.add("ad", campaign="c1").shown(1_000)["ad"] == pytest.approx(82, rel=0.05)


@pytest.mark.parametrize(
    ("starts_at", "state"), [("2027-01-15", "serving"), ("2027-01-10", "behind")]
)
def test_a_goal_that_is_booked_on_its_first_date_is_not_behind(starts_at, state):
    stage = selling({"goal": 10**5, "starts_at": starts_at, "ends_at": "2027-01-17"})
    assert project(stage.catalogue, NOW)["c1"].state == state


def test_only_a_change_to_the_campaigns_or_the_time_zone_redoes_their_lines():
    catalogue = selling({"cpm": 1.0, "goal": 1_000, **FLIGHT}).catalogue
    first, (campaign,) = catalogue.progress(NOW), catalogue.settings.campaigns

    def after(**changes):
        catalogue.configure(replace(catalogue.settings, **changes))
        return catalogue.progress(NOW)

    assert after(holdout=0.1) is first
    later = after(timezone="Asia/Tokyo").lines[1, 0, 1] - first.lines[1, 0, 1]
    assert later == pytest.approx(9 / 24)
    assert after(campaigns=(with_fields(campaign, goal=500),)).remaining[0, 1] == 500
