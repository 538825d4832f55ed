"""Figures that could mislead, and what the page says instead."""

import re

import httpx
from playwright.sync_api import expect

from harness.servers import wait_for
from tests.caller import Caller
from tests.dashboard.figures import button, earn, get, numbers, play, row_of, update


def test_late_rewards_count_for_the_selections_before_them(home, open_home):
    home.put(reward_model="gaussian")
    decisions = home.select_batch(*[{"ads": ["a"]}] * 20)

    def has_closed():
        history = get(home, "history", resolution=5)
        return history["now"] >= history["periods"][-1]["start"] + 5

    wait_for(has_closed, "the period to close")
    home.batch([{"decision_id": each["decision_id"], "reward": 10} for each in decisions[:5]])
    page = open_home("&period=5")
    expect(page.locator("#readout")).to_contain_text("50.00 in reward for earlier selections")
    page.get_by_text("Periods as a table").click()
    expect(page.locator("#periods tbody tr").last).to_contain_text("2.50")
    # One selection among the late rewards must not be credited with them all.
    home.decide("a")
    update(page)
    expect(page.locator("#readout")).to_contain_text(re.compile("1 selection at (2.38|0) "))


def test_the_lift_names_its_days_and_outlives_a_reward_by_ad(home, open_home):
    home.put(holdout=0.5, timezone="Pacific/Pago_Pago")
    home.select()
    home.reward_ad("a", 1)
    # It is a later day there.
    home.put(timezone="Pacific/Kiritimati")
    play(home, 1, lambda _: {}, lambda *_: 0.01)
    page = open_home()
    tile = page.locator("#tile-lift")
    expect(tile).to_contain_text(re.compile("The holdout.* clicks"))
    expect(tile).not_to_contain_text(re.compile("revenue|reward"))

    play(home, 24, lambda _: {}, lambda *_: 0.95)
    home.reset()
    page.reload()
    day = int(get(home, "report")["rows"][-1]["date"][-2:])
    expect(tile.locator("dt")).to_contain_text(re.compile(rf"rotation, \w+ {day}, \d+$"))
    expect(tile).to_contain_text("about the same. A reset keeps it.")
    expect(page.locator("#getting-started")).to_be_hidden()


def test_a_minimum_share_is_set_against_the_requests_since(home, open_home):
    home.put(ads=["c"])
    play(home, 2, lambda _: {"ads": ["a", "c"]}, lambda *_: 0.5)
    earn(home, "b", 0, 200)
    home.put_ad("b", min_share=0.3)
    page = open_home()
    terms = row_of(page, "b").locator(".terms")
    expect(terms).to_have_text("minimum 30%")
    play(home, 1, lambda _: {"count": 2}, lambda *_: 0)
    update(page)
    expect(terms).to_contain_text("met")
    assert numbers(terms) == [0.3, (home.ads()["b"]["selections"] - 200) / 500, 500]


def test_a_newcomer_leaves_a_settled_headline_standing(home, open_home):
    earn(home, "a", 60, 540)
    earn(home, "b", 6, 394)
    home.put(ads=["new"])
    tile = open_home().locator("#tile-leader dd")
    expect(tile).to_contain_text([re.compile("^a$"), ">99.9% chance, leaving out 1 hardly tried"])


def test_an_attribute_says_how_much_of_the_traffic_and_of_its_values_it_shows(home, open_home):
    home.put(context=["coupon", "town"])

    def request(rng):
        return {"context": {"town": rng.randrange(60), "coupon": rng.choice(["yes", *[None] * 9])}}

    play(home, 8, request, lambda *_: 0.1)
    cards = open_home().locator(".attribute")
    expect(cards.filter(has_text="town")).to_contain_text("commonest 20 of 60 values")
    (share,) = numbers(cards.get_by_role("row", name="yes").get_by_role("cell").first)
    assert 0.07 < share.expected < 0.13


def test_days_that_are_no_longer_kept_are_not_said_to_be_empty(home, open_home):
    page = open_home()
    page.get_by_label("From", exact=True).fill("2001-01-01")
    page.get_by_label("To", exact=True).fill("2001-01-02")
    button(page, "Show").click()
    expect(page.locator("#report-rows")).to_contain_text("are no longer kept")
    expect(page.locator("#report-rows")).not_to_contain_text("No traffic")


def test_tiny_rates_fit(home, open_home):
    home.put(ads=[{"id": id, "prior": {"impressions": 10**12, "clicks": 3}} for id in "ab"])
    page = open_home(viewport={"width": 1210, "height": 700})
    expect(row_of(page, "a").locator("[data-column=estimate]")).to_have_text("<0.0001%")
    assert page.locator("#ads .scrolls").evaluate("(it) => it.scrollWidth <= it.clientWidth")


def test_getting_started_follows_the_readmes_first_call(visit, start_service):
    service = start_service("--in-memory")
    with httpx.Client(base_url=service.url, timeout=60) as http:
        Caller(http, "default").select(ads=["boots", "hats", "socks"])
    expect(visit(service, "/").locator("#getting-started .done")).to_have_count(2)
