"""Getting to a page, and what it says when the service cannot help."""

import re
import subprocess
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from harness.servers import clean_environment
from tests.caller import Caller
from tests.client.test_behind_nginx import prefixed  # noqa: F401
from tests.dashboard.figures import button, earn, ids, numbers, row_of, update

KEYS = {f"ADPICK_{role}_KEY": f"{role}-0123456789abcdef" for role in ("ADMIN", "API", "READ")}


def test_polls_rest_never_overlap_and_stop_while_hidden(visit, service):
    page = visit(service, "/")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 3600"))
    page.evaluate("""async () => {
      const poller = await import("./static/data/poller.js");
      window.polls = 0;
      const load = () => new Promise((answer) => setTimeout(answer, 200, polls++));
      poller.startPolling({ load, show() {}, fail() {}, overdue() {} });
      window.refresh = poller.refresh;
    }""")

    def polls_after(milliseconds):
        page.clock.run_for(milliseconds)
        return page.evaluate("polls")

    assert polls_after(10_100) == 1
    assert polls_after(200) == 2
    page.evaluate("void (refresh(), refresh())")
    assert polls_after(50) == 2
    assert polls_after(100) == 3
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    assert polls_after(60_000) == 3
    page.evaluate("delete document.hidden, document.dispatchEvent(new Event('visibilitychange'))")
    assert polls_after(1) == 4


def test_the_reference_needs_no_other_host_and_offers_the_reward_by_decision_id(visit, service):
    page = visit(service, "/docs")
    page.locator(".opblock-summary-path[data-path='/reward']").click()
    body = page.locator(".opblock.is-open .opblock-section-request-body")
    expect(body).to_contain_text('"reward"')
    assert '"decision_id"' in body.text_content()


@pytest.mark.parametrize("path", ["/", "/docs", "/static/index.html"])
def test_pages_carry_a_content_security_policy(home, path):
    policy = home.http.get(path).headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "frame-ancestors 'none'" in policy


def test_the_lift_audiences_and_money_come_less_often(home, open_home):
    home.put(context=["device"], holdout=0.1)
    page = open_home()
    expect(page.locator("#tile-lift")).to_contain_text("Waiting for traffic")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    page.reload()
    expect(page.locator("#tile-lift")).to_contain_text("Waiting for traffic")
    expect(page.locator(".attribute")).to_have_count(1)
    calls = []
    page.on("request", lambda request: calls.append(re.split("[/?]", request.url)[5]))
    for selections in "123":
        home.select()
        update(page)
        expect(page.locator("#tile-selections dd").first).to_have_text(selections)
    assert set(calls) == {"overview"}
    page.clock.fast_forward(11_000)
    expect(page.locator("#tile-lift")).not_to_contain_text("Waiting for traffic")
    assert (calls.count("lift"), calls.count("context"), calls.count("report")) == (1, 1, 1)


def test_a_wrong_name_is_explained_in_words(visit, service):
    page = visit(service, "/?placement=typo")
    expect(page.locator("#trouble")).to_contain_text("'typo'")
    for name in ("my home", "..", "a/b"):
        page.goto(f"{service.url}/?placement={quote(name)}")
        expect(page.locator("#trouble")).to_contain_text(f"“{name}” is not a placement's name")
        expect(page.locator("#trouble")).not_to_contain_text("^")


def test_behind_a_path_prefix_an_action_reaches_the_ad_that_it_names(visit, home, prefixed):  # noqa: F811
    awkward = ["https://shop.example/boots", "../../v", "a/../b?c#d%2F"]
    home.put(ads=awkward)
    page = visit(SimpleNamespace(url=prefixed), f"/?placement={home.name}")
    for ad in awkward:
        button(page, f"Pause {ad}").click()
        expect(button(page, f"Resume {ad}")).to_be_visible()
    statuses = {id: ad["status"] for id, ad in home.ads().items()}
    assert statuses == {"a": "active", "b": "active"} | dict.fromkeys(awkward, "paused")
    with page.expect_download():
        button(page, "Download CSV").click()
    page.get_by_role("link", name="Placements").click()
    expect(page.locator("#placements")).to_be_visible()


def test_from_signing_in_to_an_outage(visit, start_service, redis_server):
    options = ("--redis-url", redis_server.url, "--redis-deadline-ms", "10000")
    service = start_service(*options, env=KEYS)
    page = visit(service, "/")
    headers = {"Authorization": f"Bearer {KEYS['ADPICK_ADMIN_KEY']}"}

    def sign_in(key):
        page.get_by_label("Admin key or read key").fill(key)
        page.keyboard.press("Enter")

    for key, complaint in ("wröng 钥", "not accepted"), (KEYS["ADPICK_API_KEY"], "needs an admin"):
        sign_in(key)
        expect(page.locator("#sign-in")).to_contain_text(complaint)
    sign_in(KEYS["ADPICK_ADMIN_KEY"])
    expect(page.locator("#placements")).to_be_focused()
    with httpx.Client(base_url=service.url, headers=headers, timeout=60) as http:
        home = Caller(http, "default")
        run(page.locator("#getting-started pre").all_inner_texts())
        assert home.get()["totals"] == {"selections": 1, "successes": 1, "failures": 0}
        update(page)
        expect(page.locator("#getting-started")).to_be_hidden()
        turn_pages(page, http)
        home.put(ads=[{"id": "a", "bid": 0.4}])
        earn(home, "a", 1, 1)
    page.get_by_label("A placement's name").fill(" default\t")
    page.keyboard.press("Enter")
    expect(ids(page)).to_have_count(3)

    button(page, "Sign out").click()
    sign_in(KEYS["ADPICK_READ_KEY"])
    expect(page.get_by_text("Read-only")).to_be_visible()
    expect(row_of(page, "a").locator(".bid")).to_have_text("0.4", use_inner_text=True)
    expect(page.locator("#tile-lift")).to_contain_text("Not measured")
    changing = re.compile("Pause|Set the bid|Terms|Reset|holdout|Add|Book|Settings")
    expect(page.get_by_role("button", name=changing)).to_have_count(0)
    with page.expect_download() as saved:
        button(page, "Download CSV").click()
    assert ",a," in saved.value.path().read_text("utf-8-sig")
    button(page, "Sign out").click()
    sign_in(KEYS["ADPICK_ADMIN_KEY"])
    expect(page.get_by_role("button", name=changing)).to_have_count(14)

    trouble = page.locator("#trouble")
    redis_server.kill()
    update(page)
    expect(trouble).to_contain_text(re.compile("Redis .* The figures below are from"))
    expect(page.locator("#freshness")).to_have_text("Not updating")
    button(page, "Pause a").click()
    expect(page.get_by_role("status")).to_contain_text("Could not pause")
    redis_server.start()
    expect(trouble).to_be_hidden()
    button(page, "Try again").click()
    expect(button(page, "Resume a")).to_be_visible()
    service.kill()
    update(page)
    expect(trouble).to_contain_text("The service is unreachable.")


def turn_pages(page, http):
    """Adds placements until the list has a second page, and goes there."""
    for n in range(50):
        Caller(http, f"page-{n:02}").put()
    with page.expect_request("**/placements?offset=0&limit=50"):
        update(page)
    expect(page.locator("#placements .range")).to_have_text("1–50 of 51")
    assert numbers(page.get_by_role("row", name="default")) == [1, 1, 1, 3]
    button(page, "Next").click()
    page.reload()
    expect(page.locator("#placements tbody th")).to_have_text(["page-49"])


def run(commands):
    environment = clean_environment(KEYS | {"no_proxy": "*"})
    subprocess.run(["sh", "-ec", "\n".join(commands)], env=environment, check=True)


def test_getting_started_stays_until_a_decision_is_rewarded(home, open_home):
    for ad in "ab":
        home.delete_ad(ad)
    page = open_home()
    add, select, reward = page.locator("#getting-started pre").all_inner_texts()
    assert "decision_id" in reward
    run([add])
    update(page)
    expect(page.locator("#getting-started .done")).to_have_count(1)
    expect(page.locator("#getting-started pre:visible")).to_have_text([add, select, reward])
    page.reload()
    expect(page.locator("#getting-started pre:visible")).to_have_text([select, reward])
    run([select, reward])
    assert home.get()["totals"] == {"selections": 1, "successes": 1, "failures": 0}
    update(page)
    expect(page.locator("#getting-started")).to_be_hidden()
