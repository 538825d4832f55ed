"""A site's spots in one placement, and reports that are split by them."""

import pytest

from tests.caller import accepted


def figures(rows, *names):
    return [(*(row[name] for name in names), row["selections"], row["successes"]) for row in rows]


def test_naming_zones_switches_to_adaptive_unless_a_policy_is_given(home):
    assert home.put(zones=["top"], policy="thompson")["policy"] == "thompson"
    reply = home.put(zones=["top", "foot", "top"])
    assert (reply["policy"], reply["zones"]) == ("adaptive", ["top", "foot"])
    assert "known_zones" not in reply


def test_an_unknown_zone_is_refused_and_changes_nothing(home):
    home.put(zones=["top"])
    refusal = home.try_select(zone="tpo", ads=["a", "new"])
    assert refusal.status_code == 422 and "'tpo'" in refusal.text
    assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 0)}
    assert home.http.get(home.path, params={"zone": "tpo"}).status_code == 422
    assert home.get(zone="top")["slot_factors"] == [1]


@pytest.mark.parametrize("zones", [["a b"], [""], [f"z{n}" for n in range(257)]])
def test_bad_zones_are_refused(home, zones):
    assert home.try_put(zones=zones).status_code == 422


@pytest.mark.parametrize("policy", ["thompson", "adaptive"])
def test_a_click_stays_with_the_zone_of_its_selection(home, policy):
    home.reward(home.decide("a"), 1)
    home.put(zones=["top", "foot"], policy=policy)
    top, foot = (home.select(ads=["a"], zone=zone)["decision_id"] for zone in ("top", "foot"))
    home.put(zones=["side", "top"], policy=policy)
    home.select_batch(
        {"ads": ["b"], "zone": "foot"}, {"ads": ["b"], "zone": "side"}, {"ads": ["b"]}
    )
    home.reward(foot, 1)
    home.withdraw(top)
    assert figures(home.report(by="zone,ad"), "zone", "ad") == [
        (None, "a", 1, 1),
        (None, "b", 2, 0),
        ("foot", "a", 1, 1),
        ("side", "b", 1, 0),
    ]
    assert figures(home.report(by="ad"), "ad") == [("a", 2, 2), ("b", 3, 0)]
    assert sum(row["selections"] for row in home.report()) == 5


def test_a_batch_that_brings_the_days_first_zone_loses_nothing(home):
    home.put(zones=[f"z{n}" for n in range(5)], policy="thompson")
    home.select_batch(*[{}] * 20, *[{"zone": f"z{n % 5}"} for n in range(10)], *[{}] * 20)
    assert figures(home.report(by="zone"), "zone") == [
        (None, 40, 0),
        *((f"z{n}", 2, 0) for n in range(5)),
    ]


def test_split_reports_come_in_pages_and_as_csv(home):
    home.put(zones=["top", "foot"], ads=["=1+1"])
    home.select_batch(*({"ads": [ad], "zone": z} for ad in ("a", "=1+1") for z in ("top", "foot")))
    path = f"{home.path}/report"
    page = accepted(home.http.get(path, params={"by": "ad,zone", "offset": 1, "limit": 2}))
    assert page["matching"] == 4
    assert figures(page["rows"], "ad", "zone") == [("=1+1", "top", 1, 0), ("a", "foot", 1, 0)]
    text = home.http.get(path, params={"by": "zone,campaign,ad", "format": "csv"}).text
    header, first, *rest = text.removeprefix("\ufeff").splitlines()
    assert header.startswith("zone,campaign,ad,selections,successes,reward,revenue")
    assert first.startswith("foot,,'=1+1,1,0,0,0") and len(rest) == 3


@pytest.mark.parametrize("by", ["", "slot", "date,,ad"])
def test_an_unknown_split_is_refused(home, by):
    assert home.http.get(f"{home.path}/report", params={"by": by}).status_code == 422


def test_a_first_daily_cap_counts_all_zones(home):
    home.put(zones=["top", "foot"])
    home.select_batch(*({"ads": ["a"], "zone": zone} for zone in ("top", "foot", None)))
    assert home.put_ad("a", max_daily_selections=9)["delivered_today"] == 3
