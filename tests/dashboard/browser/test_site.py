"""Running a site from the page."""

import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tests.caller import Caller
from tests.dashboard.figures import MARKUP, PHONE, button, complaint, ids, numbers, play, row_of


def fill(page, verb, **texts):
    """Fills the dialog's fields, which are named by their labels with `_` for a space."""
    dialog = page.get_by_role("dialog")
    for label, text in texts.items():
        dialog.get_by_label(re.compile(f"^{label.replace('_', ' ')}(,|$)")).fill(text)
    button(dialog, verb).press("Enter")


def said(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def test_a_site_is_set_up_and_taken_down(visit, service, home):
    site = Caller(home.http, f"new-{home.name}")
    page = visit(service, "/", timezone_id="Europe/Berlin")
    button(page, "New placement…").click()
    for name, words in ("my site", "cannot be a name"), (home.name, "already"):
        fill(page, "Create", Name=name)
        expect(complaint(page)).to_contain_text(words)
    fill(page, "Create", Name=site.name)
    expect(page.locator("#no-ads")).to_be_visible()

    button(page, "Add ads…").click()
    fill(page, "Add", Ads="boots\r\n\r\n hats\u00a0\r\nboots", Labels=f"brand: {MARKUP}")
    expect(row_of(page, "hats").locator(".tag")).to_have_text(f"brand {MARKUP}")
    expect(page.locator("img")).to_have_count(1)
    assert site.ads()["boots"]["labels"] == {"brand": MARKUP}

    def settings():
        return [site.get()[name] for name in ("timezone", "zones", "separate_by", "policy")]

    button(page, "Settings…").click()
    fill(page, "Save", Zones="home, article,", Labels_to_keep_apart="brand")
    said(page, "The policy is now adaptive")
    assert settings() == ["Europe/Berlin", ["home", "article"], ["brand"], "adaptive"]
    button(page, "Undo").click()
    said(page, "Undone")
    assert settings() == ["Europe/Berlin", [], [], "thompson"]

    button(page, "Terms of hats").click()
    button(page, "Delete…").click()
    button(page, "Delete").click()
    said(page, "Deleted")
    assert list(site.ads()) == ["boots"]
    button(page, "Settings…").click()
    button(page, "Delete…").click()
    fill(page, "Delete")
    expect(complaint(page)).to_contain_text("This is needed")
    fill(page, "Delete", Its_name=site.name)
    expect(page.locator("#placements")).to_be_visible()
    assert home.http.get(site.path).status_code == httpx.codes.NOT_FOUND


def test_a_campaign_is_booked_changed_and_deleted_on_a_phone(home, open_home):
    page = open_home(**PHONE)

    def ads():
        return {id: (ad["campaign"], ad["status"]) for id, ad in home.ads().items()}

    button(page, "Book a campaign…").click()
    fill(page, "Book", Name="spring", Goal="200,000", CPM="4", Budget="1,000.50", Ads="a\nnew")
    expect(complaint(page)).to_contain_text("has a goal, which needs an end.")
    fill(page, "Book", Starts="2999-03-01", Ends="2999-03-14")
    row = page.locator("#campaigns tbody tr")
    expect(row).to_contain_text(
        re.compile("2 ads · 4.00 CPM.*0 of 200,000.*0 of 1,000.50.*scheduled")
    )
    booked = ads()
    assert booked == {"a": ("spring", "active"), "b": (None, "active"), "new": ("spring", "active")}
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    button(page, "Edit spring").click()
    fill(page, "Save", CPM="", CPC="0,40", Ads="new\nb\nnewer")
    expect(row).to_contain_text("3 ads · 0.40 CPC")
    assert ads() == dict.fromkeys(["b", "new", "newer"], ("spring", "active")) | {
        "a": (None, "paused")
    }
    button(page, "Undo").click()
    said(page, "Undone")
    assert (ads(), home.campaigns()["spring"]["cpm"]) == (booked, 4)

    button(page, "Pause the campaign spring").click()
    expect(row.locator(".state")).to_have_text("paused")
    button(page, "2 ads").click()
    expect(ids(page)).to_have_count(2)
    button(page, "Edit spring").click()
    button(page, "Delete…").click()
    button(page, "Delete").click()
    expect(page.locator("#campaigns")).to_be_hidden()
    assert ads() == {"a": (None, "paused"), "b": (None, "active"), "new": (None, "paused")}


def test_under_the_value_objective_the_figures_are_of_value(home, open_home):
    home.put_ad("b", bid=3)
    page = open_home()
    button(page, "Settings…").click()
    page.get_by_label("Objective").select_option("value")
    button(page, "Save").click()
    expect(page.locator("#curves-note")).to_have_text("Nothing has been earned yet.")
    assert (home.get()["objective"], home.get()["policy"]) == ("value", "adaptive")

    for at, decision in enumerate(home.select_batch(*[{"ads": ["a"]}] * 40)[:8]):
        home.convert(decision["decision_id"], f"order-{at}", value=50)
    page.reload()
    expect(page.locator("#curves-title")).to_contain_text("value a selection")
    expect(page.locator("#money dt").first).to_have_text("Value today")
    figures = numbers(row_of(page, "a").locator(".figure:visible"))
    assert figures[1:] == [home.ads()["a"]["mean"], 10, 40, 0, 8, 400]


def test_undoing_a_paste_keeps_an_ad_that_was_shown(home, open_home):
    home.put_ad("a", labels={"size": "s"})
    page = open_home()
    button(page, "Add ads…").click()
    fill(page, "Add", Ads="Ad ID\tBid\tBrand\na\t0,5\tacme\nc\t\t\nd\t2\tzed\n")
    said(page, "Added 2 ads. Changed 1 ad.")
    assert [(ad["bid"], ad["labels"]) for ad in home.ads().values()] == [
        (0.5, {"size": "s", "brand": "acme"}),
        *[(None, {})] * 2,
        (2, {"brand": "zed"}),
    ]
    home.decide("d")
    button(page, "Undo").click()
    said(page, "paused, not deleted")
    ads = home.ads()
    assert {id: ad["status"] for id, ad in ads.items()} == {
        "a": "active",
        "b": "active",
        "d": "paused",
    }
    assert (ads["a"]["bid"], ads["a"]["labels"]) == (None, {"size": "s"})


def test_pasted_text_gives_the_ads_that_were_meant_or_says_why_not(visit, service):
    def read(text, known=()):
        script = """async ([text, known]) => {
          const { pastedAds } = await import("./static/text/pasted.js");
          try { return pastedAds(text, new Map(known.map((id) => [id]))).map(({ id }) => id); }
          catch ({ message }) { return message; }
        }"""
        return page.evaluate(script, [text, list(known)])

    page = visit(service, "/")
    for text in (
        "\ufeffboots\r\n\u200bred hats \r\n\r\nboots\r\n",
        "boots\t\nred hats\t",
        "Ad ID\nboots\nred hats",
        "•\tboots\n•\tred hats",
        "1. boots\n2. red hats",
        '[\n  "boots",\n  "red hats"\n]',
        "brand\tid\nacme\tboots\n\tred hats",
    ):
        assert read(text) == ["boots", "red hats"], text
    assert read('"boots, red"\n-5% off') == ["boots, red", "-5% off"]
    assert read(" a \ncafe\u0301\nx,y", [" a ", "café", "x,y"]) == [" a ", "café", "x,y"]
    for text, cause in {
        "boots, hats": "one id or several",
        "boots\t0.4": "several columns",
        "1.23457E+17": "rounded",
        "x" * 129: "longer than 128",
    }.items():
        assert cause in read(text)


def test_money_leads_and_a_campaign_that_is_behind_stands_out(visit, service, home):
    now = datetime.now(UTC)
    start, end = ((now + timedelta(days)).isoformat() for days in (-3, 1))
    site = Caller(home.http, "0-site")
    site.put(
        zones=["top", "side"],
        campaigns=[
            {"id": "acme", "cpc": 0.5},
            {
                "id": "late",
                "cpm": 4,
                "goal": 100_000,
                "budget": 100,
                "starts_at": start,
                "ends_at": end,
            },
        ],
        ads=[{"id": "a", "campaign": "acme"}, {"id": "b", "campaign": "late"}],
    )
    play(site, 1, lambda rng: {"zone": rng.choice(["top", "side"]), "count": 2}, lambda *_: 0.2)
    site.convert(site.decide("a"), "order-1", value=79.9)
    revenue = sum(row["revenue"] for row in site.report())

    page = visit(service, "/")
    listed = page.get_by_role("row", name="0-site")
    expect(listed).to_contain_text("1 campaign behind")
    assert numbers(listed.get_by_role("cell"))[:2] == [revenue, 79.9]
    listed.get_by_role("link").click()
    expect(page.locator("#money .card")).to_have_count(4)
    assert numbers(page.locator("#money dt + dd")) == [revenue, revenue / 1.001, 79.9, 1]
    assert numbers(row_of(page, "a").locator("[data-column=value]")) == [79.9]
    expect(page.locator("#curves-title")).to_contain_text("revenue per 1,000")

    late = page.locator("#campaigns tbody tr").first
    expect(late.locator(".state")).to_have_text("behind")
    delivered, goal, due, outlook = numbers(late.locator(".gauge").first)
    stored = site.campaigns()["late"]
    assert (delivered, goal, outlook) == (500, 100_000, stored["projected"] / 100_000)
    assert due.expected == pytest.approx(stored["due"], rel=0.01)
    bar, mark = (late.locator(part).first.bounding_box() for part in (".meter", ".mark"))
    assert (mark["x"] - bar["x"]) / bar["width"] == pytest.approx(due.expected / 100_000, abs=0.02)

    report = page.locator("#report")
    for split in ("date", "ad", "zone", "campaign"):
        report.get_by_label(split, exact=True).click()
    button(page, "Show").click()
    rows = site.report(by="zone,campaign")
    names = [row[split] or "–" for row in rows for split in ("zone", "campaign")]
    expect(report.locator("tbody th")).to_have_text(names)
    assert numbers(report.locator(".total"))[:4] == [revenue, 79.9, 1, 1001]
    with page.expect_download() as saved:
        button(page, "Download CSV").click()
    assert saved.value.path().read_text("utf-8-sig").startswith("zone,campaign,")
