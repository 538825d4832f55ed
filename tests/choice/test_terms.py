from dataclasses import replace

import pytest

from adpick.choice.decision import Query
from adpick.definitions import Ad, Delivery
from adpick.times import end_ms, start_ms
from tests.choice.stage import NOW, Stage

HOUR = 3_600_000


def at(text):
    return start_ms(text, "UTC")


@pytest.mark.parametrize(
    ("day", "zone", "start", "hours"),
    [
        ("2027-01-15", "Asia/Kolkata", "2027-01-14T18:30:00Z", 24),
        ("2027-03-28", "Europe/Berlin", "2027-03-27T23:00:00Z", 23),
        ("2027-10-31", "Europe/Berlin", "2027-10-30T22:00:00Z", 25),
        # Here the clocks skip midnight, and then strike it twice.
        ("2024-03-10", "America/Havana", "2024-03-10T05:00:00Z", 23),
        ("2024-11-03", "America/Havana", "2024-11-03T04:00:00Z", 25),
    ],
)
def test_a_date_is_the_whole_local_day(day, zone, start, hours):
    first, last = at(start), at(start) + hours * HOUR - 1
    assert (start_ms(day, zone), end_ms(day, zone)) == (first, last + 1)

    stage = Stage(timezone=zone).add("sold", starts_at=day, ends_at=day)
    times = [first - 1, first, last, last + 1]
    states = [stage.catalogue.state(0, time) for time in times]
    assert states == ["scheduled", "serving", "serving", "ended"]
    days = [stage.catalogue.day(time) - at(day) // (24 * HOUR) for time in times]
    assert days == [-1, 0, 0, 1]
    # A clock may also step back.
    for time in times + times[::-1]:
        for ads in (None, ["sold"]):
            assert bool(stage.page(now=time, ads=ads).ads) == (first <= time <= last)


def test_a_time_with_an_offset_is_the_same_in_every_zone():
    assert (
        at("1970-01-01T01:00:01.5+01:00") == end_ms("1970-01-01t00:00:01.5z", "Asia/Tokyo") == 1500
    )
    assert start_ms("0001-01-01", "Asia/Tokyo") < 0 < NOW < end_ms("9999-12-31", "America/Lima")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-03-01T09:00:00", "has no offset"),
        ("2027-02-30", "not on the calendar"),
        ("2027-03-01T25:00:00Z", "not on the calendar or the clock"),
        *((text, "is neither a date") for text in ("", "20270301", "1/3/2027", "2027-W09-1")),
    ],
)
def test_other_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        start_ms(text, "UTC")


def test_dates_move_with_the_time_zone():
    stage, now = Stage().add("sold", ends_at="2027-03-01"), at("2027-03-01T20:00:00Z")
    stage.add("next", starts_at="2027-03-02").add("timed", ends_at="2027-03-02T00:00:00Z")
    stage.add("daily", max_daily_selections=1)
    stage.catalogue.set_delivery(3, Delivery(1, stage.catalogue.day(now), 1))
    assert set(stage.page(now=now, slots=4).ads) == {"sold", "timed"}
    for zone, serving in [("Asia/Tokyo", {"next", "timed", "daily"}), ("UTC", {"sold", "timed"})]:
        stage.catalogue.configure(replace(stage.catalogue.settings, timezone=zone))
        assert set(stage.page(now=now, slots=4).ads) == serving


def test_a_term_that_is_added_later_takes_effect_within_the_day():
    stage, noon = Stage().add("a"), at("2027-03-01T12:00:00Z")
    stage.page(now=noon - HOUR)
    stage.catalogue.put(0, Ad(1, "a", ends_at="2027-03-01T12:00:00Z"))
    assert [stage.page(now=now).ads for now in (noon - 1, noon)] == [["a"], []]


def test_one_call_reaches_each_cap_exactly():
    stage = (
        Stage(holdout=0.3)
        .add("total", 90, 100, max_selections=50, min_share=0.2)
        .add("house", 0, 999)
    )
    stage.add("daily", 90, 100, max_daily_selections=20).add("none", max_selections=0)
    stage.catalogue.set_delivery(0, Delivery(total=43))
    stage.catalogue.set_delivery(2, Delivery(900, stage.catalogue.day(NOW), 5))
    pages = stage.choose([Query(), Query(slots=2), Query(["daily", "total", "house"])] * 100)
    shown = [ad for page in pages for ad in page.ads]
    assert [shown.count(ad) for ad in ("total", "daily", "none")] == [7, 15, 0]
    assert all(page.ads for page in pages)
    assert stage.catalogue.delivery(0).total == 43


def test_a_daily_cap_opens_at_local_midnight_and_a_withdrawal_opens_any():
    stage = Stage(timezone="Europe/Berlin").add("a", max_daily_selections=3, max_selections=9)
    midnight = start_ms("2027-10-31", "Europe/Berlin") + 25 * HOUR
    day = stage.catalogue.day(midnight - 1)
    stage.catalogue.set_delivery(0, Delivery(3, day, 3))
    assert stage.catalogue.state(0, midnight - 1) == "capped"
    assert [stage.shown(9, now=now)["a"] for now in (midnight - 1, midnight)] == [0, 3]
    for total, room in ((9, 0), (8, 1)):
        stage.catalogue.set_delivery(0, Delivery(total, day, 3))
        assert stage.shown(9, now=midnight)["a"] == room


@pytest.mark.parametrize("ads", [None, ["capped", "free"]])
def test_ads_with_caps_sit_out_when_degraded(ads):
    stage = Stage().add("capped", 90, 100, max_selections=10**9, min_share=0.5).add("free", 0, 100)
    assert stage.shown(50, degraded=True, ads=ads, slots=2) == {"free": 50}
