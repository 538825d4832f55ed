"""Slow answers, lost replies, stray clicks and other callers do no harm, and are put in words."""

import re

from playwright.sync_api import expect

from tests.dashboard.figures import PHONE, button, complaint, ids, update


def stop_the_clock(page):
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 3600"))


def test_slow_answers_delay_neither_the_next_poll_nor_the_warning_for_long(visit, service):
    page = visit(service, "/")
    stop_the_clock(page)
    page.evaluate("""async () => {
      const { startPolling } = await import("./static/data/poller.js");
      Object.assign(window, { polls: 0, warnedAt: null });
      const load = () => new Promise((answer) => ++polls < 3 && setTimeout(answer, 40_000));
      startPolling({ load, show() {}, fail() {}, overdue: () => (warnedAt = polls) });
    }""")
    page.clock.run_for(2 * (40_000 + 30_000) + 15_100)
    assert page.evaluate("[polls, warnedAt]") == [3, 3]


def test_a_download_that_hangs_is_given_up(open_home):
    page = open_home()
    page.route("**/report?*format=csv*", lambda _route: None)
    stop_the_clock(page)
    button(page, "Download CSV").click()
    page.clock.fast_forward(61_000)
    expect(page.locator("#report .error")).to_have_text("The service has stopped answering.")
    expect(button(page, "Download CSV")).to_be_enabled()


def test_next_stays_under_the_pointer_and_a_row_takes_no_unaimed_click(home, open_home):
    home.put(ads=[f"ad-{n}" for n in range(51)])
    page = open_home("&sort=id&order=asc")
    ids(page).last.scroll_into_view_if_needed()
    button(page, "Next").hover()
    for shown in ("26–50 of 53", "51–53 of 53"):
        page.mouse.down()
        page.mouse.up()
        expect(page.locator("#ads .range")).to_have_text(shown)
        expect(ids(page).first).to_be_in_viewport()
    expect(page.locator("button:hover")).to_have_text("Next")

    drop = button(page, "Pause b").bounding_box()["y"] - button(page, "Next").bounding_box()["y"]
    page.evaluate(f"document.body.style.translate = '0 {-drop}px'")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("button:hover")).to_have_text("Pause")
    assert {ad["status"] for ad in home.ads().values()} == {"active"}


def test_the_old_bid_can_be_put_back_after_a_lost_reply(home, open_home):
    home.put_ad("a", bid=2)
    page = open_home()
    page.route("**/*create=false", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Set the bid of a").click()
    page.keyboard.type("50\n")
    expect(complaint(page)).to_contain_text("may have been made")
    assert home.ads()["a"]["bid"] == 50
    page.keyboard.type("2\n")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert home.ads()["a"]["bid"] == 2


def test_another_callers_change_is_overwritten_only_after_a_warning(home, open_home):
    page = open_home()
    opener, status = page.get_by_label("Set the bid of a"), page.get_by_role("status")
    opener.click()
    page.keyboard.type("2\n")
    expect(status).to_contain_text("now bids 2")
    home.put_ad("a", bid=3)
    button(page, "Undo").click()
    expect(status).to_contain_text("has had its bid changed meanwhile")
    assert home.ads()["a"]["bid"] == 3
    button(page, "Overwrite it").click()
    expect(opener).to_have_text("Set")

    opener.click()
    home.put_ad("a", bid=4)
    page.keyboard.type("5\n")
    expect(complaint(page)).to_contain_text("Nothing was saved")
    assert home.ads()["a"]["bid"] == 4
    page.keyboard.press("Enter")
    expect(opener).to_have_text("5")


def test_refusals_are_in_the_pages_words(home, open_home):
    home.put(
        ads=[{"id": "ends_at (0.5)", "min_share": 0.6}, {"id": "a", "starts_at": "2027-01-01"}]
    )
    page = open_home()
    button(page, "Terms of a").click()
    for label, text, words in [
        (
            "Minimum share (%)",
            "50",
            r"add up to 110% .* 100% .* 'ends_at \(0.5\)' \(60%\), 'a' \(50%",
        ),
        ("Ends", "2026-01-01", "would end before it starts"),
        ("Ends", "2999-01-01T00:00:00+25:00", "nor a time with an offset"),
    ]:
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(complaint(page)).to_contain_text(re.compile(words))
        page.get_by_label(label, exact=True).fill("")
    for status, detail, words in [
        (503, "Redis did not answer: TimeoutError", "Redis did not answer. The change may"),
        (401, "send a valid key as Authorization: Bearer", "The key is no longer accepted."),
    ]:
        reply = {"status": status, "json": {"detail": detail}}
        page.route("**/*create=false", lambda route, _, reply=reply: route.fulfill(**reply))
        button(page, "Save").press("Enter")
        expect(complaint(page)).to_contain_text(words)


def test_undo_is_one_tab_away_and_covers_nothing(home, open_home):
    home.put(ads=["a" * 100])
    page = open_home(**PHONE)
    button(page, f"Pause {'a' * 100}").press("Enter")
    expect(button(page, "Undo")).to_be_visible()
    page.keyboard.press("Tab")
    expect(button(page, "Undo")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(button(page, f"Resume {'a' * 100}")).to_be_focused()

    update(page)
    page.evaluate("scrollTo(0, 1e6)")
    report, bar = (page.locator(part).bounding_box() for part in ("#report", "#outcome"))
    assert report["y"] + report["height"] <= bar["y"]


def test_a_search_puts_the_exact_id_first_however_it_is_encoded(home, open_home):
    home.put(ads=["1 café", "cafe\u0301", "a café"])
    page = open_home("&sort=id&order=asc&search=caf%C3%A9")
    expect(ids(page)).to_have_text(["cafe\u0301", "1 café", "a café"])


def test_choosing_a_zone_fetches_its_slots_without_waiting_for_a_poll(open_home, home):
    home.put(zones=["top", "side"])
    home.select(zone="top", count=2)
    page = open_home()
    stop_the_clock(page)
    page.reload()
    expect(page.locator("#zone")).to_be_visible()
    with page.expect_request(lambda request: "zone=side" in request.url):
        page.locator("#zone").select_option("side")
