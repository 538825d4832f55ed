"""An ad's dates, caps and minimum share."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness.servers import wait_for
from harness.stored_days import zone_at_noon


def states(placement):
    return {name: ad["state"] for name, ad in placement.ads().items()}


def test_dates_take_effect_by_themselves(home):
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    later = {"id": "c", "starts_at": "2999-01-01"}
    home.put(ads=[{"id": "a", "ends_at": soon}, {"id": "b", "starts_at": soon}, later])
    wait_for(lambda: home.select()["ad"] == "b", "b to start")
    assert states(home) == {"a": "ended", "b": "serving", "c": "scheduled"}
    assert home.select(exclude=["b"]) is None
    assert home.put_ad("a", ends_at=None)["state"] == "serving"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"ads": [{"id": "c", "starts_at": "2027-03-01T09:00:00"}]}, "offset"),
        ({"ads": [{"id": "c", "ends_at": "2027-02-30"}]}, "ends_at"),
        ({"ads": ["c", {"id": "a", "ends_at": "2027-02-28"}]}, "ends_at"),
        ({"ads": [{"id": "c", "min_share": 0.5}]}, "min_share"),
        ({"ads": [{"id": "c", "max_selections": -1}]}, "max_selections"),
    ],
)
def test_bad_terms_are_refused_by_name(home, body, named):
    home.put_ad("a", starts_at="2027-03-01", min_share=0.6)
    before = home.get()
    response = home.try_put(**body)
    assert response.status_code == 422
    assert named in response.text
    assert home.get() == before


def test_shares_can_trade_places_in_one_call(home):
    home.put_ad("a", min_share=1)
    home.put(ads=[{"id": "b", "min_share": 1}, {"id": "a", "min_share": None}])
    assert {each["ad"] for each in home.select_batch(*[{}] * 20)} == {"b"}


def test_a_cap_starts_from_the_selections_and_outlives_a_reset(home):
    home.decide("a")
    assert home.put_ad("a", max_selections=3)["delivered"] == 1
    results = home.select_batch(*[{"ads": ["a"]}] * 5)
    assert [each["status"] for each in results] == ["selected"] * 2 + ["none"] * 3
    assert states(home)["a"] == "capped"
    home.withdraw(results[0]["decision_id"])
    assert home.select(ads=["a"])
    home.reset()
    assert home.select(ads=["a"]) is None
    assert home.put_ad("a", max_selections=4)["delivered"] == 3
    assert home.put_ad("a", max_selections=None)["delivered"] is None


def served(placement, tries=10):
    return sum("ad" in each for each in placement.select_batch(*[{"ads": ["a"]}] * tries))


@pytest.mark.parametrize("report_days", [90, 0])
@pytest.mark.parametrize("resets", [False, True])
def test_a_new_daily_cap_counts_today(home, report_days, resets):
    home.put(timezone=zone_at_noon(), report_days=report_days)
    decisions = [home.decide("a") for _ in range(5)]
    home.withdraw(decisions[0])
    if resets:
        home.reset()
    assert home.put_ad("a", max_daily_selections=6)["delivered_today"] == 4
    if not resets:
        home.withdraw(decisions[1])
    assert served(home) == (2 if resets else 3)
    home.reset()
    assert home.ads()["a"].items() >= {"state": "capped", "delivered_today": 6}.items()


@pytest.mark.parametrize("report_days", [90, 0])
def test_a_cap_counts_nothing_of_a_deleted_ad(home, report_days):
    home.put(timezone=zone_at_noon(), report_days=report_days)
    served(home)
    home.delete_ad("a")
    home.decide("a")
    ad = home.put_ad("a", max_selections=5, max_daily_selections=5)
    assert (ad["delivered"], ad["delivered_today"]) == (1, 1)


@pytest.mark.parametrize("cap", ["max_selections", "max_daily_selections"])
def test_removing_a_cap_and_setting_it_again_gives_nothing_back(home, cap):
    home.put(timezone=zone_at_noon(), ads=[{"id": "a", cap: 3}])
    assert served(home) == 3
    home.put_ad("a", **{cap: None})
    assert served(home, 2) == 2
    home.reset()
    home.put_ad("a", **{cap: 6})
    assert served(home) == 1


def test_what_was_used_elsewhere_only_raises_and_binds_its_own_day(home):
    def after(total, date, on_date):
        ad = home.put_ad("a", used={"total": total, "date": date, "on_date": on_date})
        return ad["delivered"], ad["delivered_today"]

    home.put(timezone=zone_at_noon())
    home.put_ad("a", max_selections=100, max_daily_selections=9)
    today = datetime.now(ZoneInfo(zone_at_noon())).date().isoformat()
    assert after(50, "2001-01-01", 9) == (50, 0)
    assert after(60, today, 7) == after(60, today, 7) == after(1, today, 1) == (60, 7)
    assert served(home) == 2
    for date in ("2999-01-01", "2026-02-30", "20260101"):
        used = {"total": 1, "date": date, "on_date": 1}
        assert home.try_put_ad("a", used=used).status_code == 422


def test_what_was_used_on_a_later_date_does_not_lower_today(home):
    home.put(timezone="Etc/GMT+12", ads=[{"id": "a", "max_daily_selections": 3}])
    assert served(home) == 3
    later = datetime.now(ZoneInfo("Etc/GMT-14")).date().isoformat()
    home.put_ad("a", used={"total": 0, "date": later, "on_date": 0})
    assert served(home) == 0


def test_a_first_daily_cap_counts_both_sides_of_a_move_to_an_earlier_day(home):
    home.put(timezone="Etc/GMT-14")
    served(home, 2)
    home.put(timezone="Etc/GMT+12")
    served(home, 3)
    assert home.put_ad("a", max_daily_selections=6)["delivered_today"] == 5
    assert served(home) == 1


@pytest.mark.parametrize("report_days", [90, 0])
@pytest.mark.parametrize("first_cap", [None, 4])
def test_a_daily_cap_that_is_set_on_a_new_day_counts_only_that_day(home, report_days, first_cap):
    """A move to a zone that is a day ahead stands in for midnight."""
    ad = {"id": "a", "max_daily_selections": first_cap}
    home.put(timezone="Etc/GMT+12", report_days=report_days, ads=[ad])
    assert served(home, 4) == 4
    home.put(timezone="Etc/GMT-12", ads=[ad | {"max_daily_selections": None}])
    served(home, 2)
    home.reset()
    assert home.put_ad("a", max_daily_selections=3)["delivered_today"] == 2
    assert served(home) == 1


def test_a_daily_cap_holds_through_changes_of_time_zone(home):
    """These two zones are never on the same day."""
    ahead, behind = "Etc/GMT-14", "Etc/GMT+12"
    sold = {"id": "a", "max_daily_selections": 2, "bid": 1e6}
    home.put(timezone=ahead, ads=[sold, {"id": "b", "bid": 1e-6}])
    chosen = []
    for zone in (ahead, behind, behind, ahead):
        home.put(timezone=zone)
        chosen.append(home.select()["ad"])
    assert chosen == ["a", "a", "b", "b"]
