"""Each panel against the API."""

import math
import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.caller import Caller
from tests.dashboard.figures import MARKUP, button, earn, get, ids, numbers, play, row_of, update


@pytest.mark.parametrize(("model", "value"), [("bernoulli", 1), ("gaussian", 2.5)])
def test_the_figures_are_the_apis(home, open_home, model, value):
    home.put(reward_model=model)
    earn(home, "a", 60, 540, value)
    earn(home, "b", 14, 186, value)
    page = open_home()

    ads = home.ads()
    expect(ids(page)).to_have_text(["a", "b"])
    for id, ad in ads.items():
        beliefs = [ad["probability_best"], ad["mean"], *ad["interval"]]
        counts = [ad["reward"] / ad["selections"], ad["selections"], ad["reward"]]
        assert numbers(row_of(page, id)) == [*beliefs, *counts]
    assert numbers(page.locator("#bars")) == [600, 0.75, 200, 0.25]
    assert numbers(page.locator("#tile-leader")) == [ads["a"]["probability_best"]]
    assert numbers(page.locator("#tile-rate")) == [74 * value / 800, 74 * value]
    expect(page.locator(".chart canvas")).to_have_count(3)
    expect(page.locator("#audiences:visible, #slots:visible")).to_have_count(0)

    page.locator("#resolution").select_option("1 day")
    page.reload()
    expect(page.locator("#history-span")).to_contain_text("1 day")
    page.get_by_text("Periods as a table").click()
    expect(page.locator("#periods tbody tr").first).to_contain_text("%")


def test_the_page_follows_new_traffic_and_admits_what_it_cannot_know(home, open_home):
    page = open_home()
    expect(page.locator("#tile-leader")).to_contain_text("No selections yet")
    earn(home, "a", 3, 997)
    expect(page.locator("#tile-rate")).to_contain_text("0.300%")
    # The untried ad b has a 99.6% chance of beating 0.3%, by its prior alone.
    expect(page.locator("#tile-leader")).to_contain_text("Too early")


def test_sales_read_as_they_were_made(visit, service, home):
    # The list is by name, and other tests leave placements in it.
    shop = Caller(home.http, "0-shop")
    shop.put(ads=["a", "b"], reward_model="gaussian")
    earn(shop, "a", 0, 3)
    page = visit(service, "/?placement=0-shop")
    expect(row_of(page, "a").locator(".figure:visible")).to_have_text(
        ["–", "–", "–", "0", "3", "0"]
    )
    expect(page.locator("#curves")).to_be_hidden()
    expect(page.locator("#curves-note")).to_have_text("Nothing has been earned yet.")

    shop.reset()
    earn(shop, "a", 30, 0, 49.99)
    earn(shop, "b", 12, 0, 9)
    update(page)
    for ad, cells in ("a", ["49.99", "30", "1,499.70"]), ("b", ["9.00", "12", "108.00"]):
        observed = "[data-column=observed], [data-column=selections], [data-column=reward]"
        expect(row_of(page, ad).locator(observed)).to_have_text(cells)
    expect(page.locator("#curves canvas")).to_be_visible()
    page.get_by_role("link", name="Placements").click()
    cells = page.get_by_role("row", name="0-shop").get_by_role("cell")
    expect(cells).to_contain_text(["42", "38.28", "1,607.70", "2", "thompson, gaussian"])


def test_a_chance_says_what_it_ranks(home, open_home):
    earn(home, "a", 60, 140)
    earn(home, "b", 20, 180)
    page = open_home()
    tile, header = page.locator("#tile-leader > *"), page.locator("thead [data-column=chance]")
    expect(tile).to_contain_text(["Likeliest top click rate", "a", "Bids are not counted"])
    expect(header).to_have_text("Chance of top click rate")
    expect(page.locator("#ranking")).to_contain_text("leaves out the bids and candidates")
    home.put(ads=[{"id": "b", "bid": 20}])
    update(page)
    expect(tile).to_contain_text(["Likeliest top rate × bid", "b", "Bids in requests are not"])
    expect(header).to_have_text("Chance of top rate × bid")
    house = page.locator("#ads tbody tr").filter(has_text="fill: takes only what priced ads leave")
    expect(house.locator(".id")).to_have_text("a")
    expect(house.locator("[data-column=chance]")).not_to_contain_text("%")


def test_ids_are_text_everywhere(home, open_home):
    home.put(ads=[MARKUP, "__proto__"])
    earn(home, MARKUP, 90, 10)
    page = open_home()
    page.get_by_text("Periods as a table").click()
    button(page, "Show").click()
    button(page, f"Pause {MARKUP}").click()
    expect(button(page, f"Resume {MARKUP}")).to_be_visible()
    for place in ("#bars", "#periods thead", "#ads tbody", "#report tbody", "#outcome"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    button(page, "Undo").click()
    expect(page.locator("#tile-leader")).to_contain_text(MARKUP)
    page.get_by_label(f"Set the bid of {MARKUP}").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(1)


def test_from_the_offer_of_a_holdout_to_the_measured_lift(home, open_home):
    page = open_home()
    tile = page.locator("#tile-lift")
    expect(tile).to_contain_text("Not measured")
    button(page, "Turn on a holdout…").click()
    expect(page.get_by_label("Holdout (%)")).to_have_value("5")
    page.keyboard.type("60\n")
    expect(page.get_by_role("dialog")).to_contain_text("The most is 50%.")
    page.keyboard.type("37,5 %\n")
    expect(tile).to_contain_text("37.5% holdout")
    expect(button(page, "Change the holdout")).to_be_focused()
    assert home.get()["holdout"] == 0.375

    def rate(_body, ad, _slot):
        return 0.5 if ad == "a" else 0.1

    play(home, 6, lambda _: {}, rate)
    page.reload()
    expect(tile).to_contain_text("Lift in clicks")
    lift = get(home, "lift")
    held = [0.375, lift["holdout"]["selections"]]
    assert numbers(tile.locator("dd")) == [lift["lift"], 0.95, *lift["interval"], *held]

    play(home, 6, lambda _: {"bids": {"a": 0.4, "b": 0.5}}, rate)
    page.reload()
    expect(tile).to_contain_text("Lift in revenue")
    lift = get(home, "lift")
    revenue = [lift["revenue_lift"], 0.95, *lift["revenue_interval"]]
    assert numbers(tile.locator("dd"))[:8] == [*revenue, lift["lift"], 0.95, *lift["interval"]]

    home.reward_ad("a", 1)
    page.reload()
    expect(tile.locator("dd").nth(1)).to_contain_text("without a decision id")
    expect(tile.locator("dd").first).to_have_text("–")


def test_audiences_and_slots(home, open_home):
    home.put(ads=["c"], context=["country", "device"])

    def request(rng):
        context = {"device": rng.choice(["phone", MARKUP]), "country": rng.choice("ABCDEFG")}
        return {"count": 2, "context": context}

    def rate(body, ad, slot):
        suits = ad == ("a" if body["context"]["device"] == "phone" else "b")
        return (0.12 if suits else 0.03) / (1 + slot)

    play(home, 1, request, lambda *_: 0.01)
    page = open_home()
    cards = page.locator(".attribute")
    expect(cards.locator(".verdict")).to_have_text([re.compile("too early|no values")] * 2)
    expect(page.locator("#slots li").last).to_contain_text("too early")
    play(home, 1, request, lambda *_: 0.01)
    page.reload()
    expect(cards.locator(".verdict")).to_have_text(["too early to tell"] * 2)
    expect(cards.locator("tbody .name")).to_have_text(["–"] * 9)
    play(home, 16, request, rate)
    page.reload()
    device, country = (cards.filter(has_text=name) for name in ("device", "country"))
    expect(country.locator("tbody tr:visible")).to_have_count(5)
    button(page, "More values").click()
    attributes = sorted(get(home, "context")["attributes"], key=lambda each: -each["importance"])
    for card, attribute in zip(cards.all(), attributes, strict=True):
        importance = attribute["importance"]
        degree = " a lot" if importance >= 0.5 else "" if importance >= 0.2 else " little so far"
        expect(card.locator("h3")).to_contain_text(f"{attribute['name']} matters{degree} ·")
        assert numbers(card.locator("h3")) == [math.exp(importance)]
        for row, value in zip(card.locator("tbody tr").all(), attribute["values"], strict=True):
            name, share, leader, its_rate = row.locator("> *").all()
            expect(name).to_have_text(value["value"])
            expect(leader).to_have_text(value["leaders"][0]["ad"])
            assert numbers(share) + numbers(its_rate) == [
                value["share"] * attribute["sent"],
                value["leaders"][0]["rate"],
            ]
    expect(device.get_by_role("row", name="phone").locator(".name")).to_have_text("a")
    assert numbers(page.locator("#slots ol")) == [1, 1, 2, home.get()["slot_factors"][1]]


def test_the_report_and_its_file(home, open_home):
    zone = "Pacific/Kiritimati"
    home.put(ads=[{"id": f"é{n}", "bid": 0.33} for n in range(26)], timezone=zone)
    for n in range(26):
        earn(home, f"é{n}", n, 2)
    rows = get(home, "report")["rows"]
    page = open_home(timezone_id="Pacific/Pago_Pago")
    expect(page.get_by_label("To", exact=True)).to_have_value(rows[0]["date"])
    button(page, "Show").click()
    shown = page.locator("#report tbody tr")
    expect(shown.locator(".id")).to_have_text([row["ad"] for row in rows[:25]])
    page.locator("#report").get_by_role("button", name="Next").click()
    last = rows[25]
    figures = [f"{last['revenue']:.2f}", str(last["selections"]), str(last["successes"])]
    figures.append(f"{last['successes'] / last['selections']:.1%}")
    expect(shown.locator("> *")).to_have_text([last["date"], last["ad"], *figures])

    with page.expect_download() as saved:
        button(page, "Download CSV").click()
    assert (
        saved.value.path().read_bytes() == home.http.get(f"{home.path}/report?format=csv").content
    )
    assert saved.value.suggested_filename.endswith(f"{last['date']}.csv")

    page.get_by_label("To", exact=True).fill("2001-01-02")
    button(page, "Show").click()
    expect(page.locator("#report .error")).to_contain_text("is after")
    expect(page.locator("#report-rows")).to_be_hidden()
    page.get_by_label("To", exact=True).fill(str(date.fromisoformat(last["date"]) - timedelta(1)))
    page.keyboard.press("Enter")
    expect(page.locator("#report .range")).to_have_text("No traffic on these days.")
