"""The history and overview routes, on each kind of store."""

from collections import Counter

import pytest

from harness.servers import wait_for
from tests.caller import accepted

RESOLUTIONS = (5, 60, 900, 3_600, 86_400)


def history(placement, **params):
    return accepted(placement.http.get(f"{placement.path}/history", params=params))


def overview(placement, **params):
    return accepted(placement.http.get(f"{placement.path}/overview", params=params))


def reward(placement, ad, *values):
    placement.batch([{"placement": placement.name, "ad": ad, "reward": v} for v in values])


def summed(found, field):
    """By ad, over all periods."""
    sums = Counter()
    for period in found["periods"]:
        sums.update({id: ad[field] for id, ad in zip(found["ads"], period["ads"], strict=True)})
    return sums


def test_a_new_placement_has_no_periods(home):
    found = history(home)
    assert (found["resolution"], found["ads"], found["periods"]) == (5, [], [])


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_the_open_period_is_up_to_date(home, resolution):
    reward(home, "a", 1, 0, 0)
    reward(home, "b", 0)
    found = history(home, resolution=resolution)
    period = found["periods"][-1]
    assert found["resolution"] == resolution
    assert period["start"] % resolution == 0
    assert found["started"] - resolution < period["start"] <= found["now"]
    assert summed(found, "selections") == {"a": 3, "b": 1}
    assert summed(found, "reward") == {"a": 1, "b": 0}


def test_periods_stand_apart_until_a_reset(home):
    reward(home, "a", 1, 0, 0, 0)
    # Counts that no reading has caught stay in the open period, so this waits for a reading.
    first = wait_for(lambda: closed_period(home), "the period to close")
    assert first["ads"] == [{"selections": 4, "reward": 1, "rate": 0.25, "share": 1}]

    reward(home, "b", 1, 1, 0, 0, 0)
    found = history(home, resolution=5)
    b = found["ads"].index("b")
    assert [period["rate"] for period in found["periods"]] == [0.25, 0.4]
    assert [period["ads"][b]["share"] for period in found["periods"]] == [0, 1]

    home.delete_ad("a")
    home.put(ads=["a"])
    assert history(home, resolution=5)["ads"] == ["b"]
    assert summed(overview(home, resolution=5)["history"], "selections") == {"a": 0, "b": 5}

    home.reset()
    assert history(home)["periods"] == []


def closed_period(placement):
    found = history(placement, resolution=5)
    return found["now"] >= found["periods"][0]["start"] + 5 and found["periods"][0]


@pytest.mark.parametrize("route", ["history", "overview"])
def test_bad_questions_are_refused(http, home, route):
    assert http.get(f"/placements/never-made/{route}").status_code == 404
    for resolution in ("7", "0", "minute"):
        refusal = http.get(f"{home.path}/{route}", params={"resolution": resolution})
        assert refusal.status_code == 422


def test_the_overview_holds_the_same_page_as_the_placement(home):
    home.put(ads=[f"ad {n}" for n in range(40)])
    reward(home, "ad 7", *[1] * 40, 0)
    reward(home, "ad 17", *[0] * 60)
    page = {"sort": "selections", "order": "desc", "search": "7", "offset": 1, "limit": 2}
    found = overview(home, **page)
    assert found.items() >= home.get(**page).items()
    assert (found["reward"], found["rate"]) == (40, 40 / 101)
    assert [ad["id"] for ad in found["leaders"][:2]] == ["ad 17", "ad 7"]
    assert len(found["leaders"]) == 10
    assert found["history"]["ads"] == [ad["id"] for ad in found["leaders"]]
    assert "gain" not in found


def test_an_overview_of_nothing_has_no_estimates(home):
    assert overview(home)["rate"] is None
    home.delete_ad("a")
    home.delete_ad("b")
    assert (overview(home)["leaders"], overview(home)["axis"]) == ([], None)


def test_a_gaussian_placement_sums_its_rewards(home):
    home.put(reward_model="gaussian")
    reward(home, "a", 2.5, -10, 0)
    found = overview(home, resolution=86_400)
    assert (found["reward"], found["rate"]) == (-7.5, -2.5)
    assert summed(found["history"], "reward") == {"a": -7.5, "b": 0}
