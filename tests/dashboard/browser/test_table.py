"""Finding an ad, on any screen."""

from playwright.sync_api import expect

from tests.dashboard.figures import PHONE, button, earn, ids


def test_the_search_order_and_page_are_kept(home, open_home):
    home.put(ads=[f"ad-{n}" for n in range(3_000)])
    page = open_home("&sort=unknown&page=-1")
    search, shown = page.get_by_label("Search ids"), page.locator("#ads .range")
    button(page, "Ad").click()
    search.fill(" AD-29\u00a0")
    expect(shown).to_have_text("1–25 of 111")
    expect(ids(page).nth(10)).to_have_text("ad-299")
    expect(ids(page).nth(11)).to_have_text("ad-2900")

    button(page, "Next").click()
    expect(ids(page).first).to_have_text("ad-2914")
    expect(ids(page).first).to_be_in_viewport()
    expect(search).to_be_in_viewport()

    def leave_and_come_back():
        page.get_by_role("link", name="Placements").click()
        expect(page.locator("#placements")).to_be_visible()
        page.go_back()

    for come_again in (page.reload, leave_and_come_back):
        come_again()
        expect(search).to_have_value("AD-29")
        expect(shown).to_have_text("26–50 of 111")
        expect(ids(page).first).to_have_text("ad-2914")
    page.goto(page.url.replace("page=2", "page=99"))
    expect(shown).to_have_text("101–111 of 111")


def test_on_a_phone_ids_are_whole_and_buttons_are_in_reach(home, open_home):
    twins = ["summer-sale-300x250-a", "summer-sale-300x250-b"]
    long = [f"{'long' * 15}{middle}{'long' * 15}" for middle in "xy"]
    home.put(ads=[*twins, *long, *(f"ad {n}" for n in range(294))])
    for clicks, ad in enumerate([*twins, *long]):
        earn(home, ad, 50 + 40 * clicks, 10)
    page = open_home(color_scheme="dark", **PHONE)
    expect(page.locator("#bars li").last).to_contain_text("290 others")
    for place in ("#bars", "#ads"):
        expect(page.locator(f"{place} .id")).to_contain_text([*long[::-1], *twins[::-1]])

    def is_cut(selector, width=360):
        return page.locator(selector).evaluate_all(
            """(all, width) => all.some((each) =>
          each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > width)""",
            width,
        )

    assert not is_cut("html, .id, .tiles dd, #ads .scrolls, #ads button")
    labels = page.evaluate(
        """async (ids) => {
          const { shorten } = await import("./static/text/format.js");
          return ids.map((id) => shorten(id, ids));
        }""",
        [*twins, *long, f"{'long' * 30}a", f"{'long' * 30}b"],
    )
    assert len(set(labels)) == 6

    button(page, f"Pause {long[0]}").tap()
    expect(button(page, "Undo")).to_be_in_viewport(ratio=1)
    button(page, f"Terms of {twins[0]}").tap()
    assert not is_cut("dialog, dialog input")
    page.keyboard.press("Escape")
    for width in (700, 1100, 1210):
        page.set_viewport_size({"width": width, "height": 700})
        assert not is_cut("html, #ads .scrolls, #ads button", width)
