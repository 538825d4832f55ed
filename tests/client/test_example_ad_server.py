import html
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from clients.example_ad_server import ADS
from harness.servers import CHROMIUM_OFF_THE_NETWORK, clean_environment, wait_for
from tests.client.visitors import DESKTOP, PHONE, ROBOTS

EXAMPLE = Path(__file__).parents[2] / "clients" / "example_ad_server.py"


@pytest.fixture(scope="module")
def site(service):
    command = [sys.executable, EXAMPLE, "--adpick-url", service.url, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=clean_environment()
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.send_signal(signal.SIGTERM)


@pytest.fixture
def counts(site, client):
    client.put_placement("example", ads=[{"id": ad, "status": "active"} for ad in ADS])
    client.reset_placement("example")

    def counts():
        ads = client.get_placement("example")["ads"]
        return {ad["id"]: (ad["selections"], ad["successes"]) for ad in ads if ad["selections"]}

    return counts


# Async, because Playwright's sync API cannot share a thread with the async tests' event loop.
async def test_click_in_a_browser_is_recorded_once(site, client, counts):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    from playwright.async_api import async_playwright

    client.put_placement("example", ads=["coffee"], pause_others=True)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium, args=CHROMIUM_OFF_THE_NETWORK
        )
        page = await browser.new_page(user_agent=DESKTOP["User-Agent"])
        await page.goto(site)
        assert await page.inner_text("#strip a") == "Fresh coffee & cake <today only>"
        link = await page.get_attribute("#strip a", "href")
        await page.click("#strip a")
        assert await page.inner_text("h1") == "Fresh coffee & cake <today only>"
        await page.goto(site.rstrip("/") + link)
        await browser.close()
    wait_for(lambda: counts()["coffee"][1], "the click to be recorded")
    assert counts() == {"coffee": (1, 1)}


def links(page):
    """The strip's ads in order, each with its link."""
    found = map(html.unescape, re.findall(r'rel="sponsored" href="(.*?)"', page.text))
    return {httpx.URL(link).params["ad"]: link for link in found}


def test_its_page_fits_a_phone(site):
    assert "width=device-width" in httpx.get(site, headers=PHONE, trust_env=False).text


def test_robots_get_the_house_ad_and_their_clicks_do_not_count(site, counts):
    with httpx.Client(base_url=site, trust_env=False) as web:
        strip = links(web.get("/", headers=PHONE))
        *ignored, clicked = strip
        for method, headers in ROBOTS:
            shown = links(web.request(method, "/", headers=headers))
            assert list(shown) == ([] if method == "HEAD" else ["house"])
            assert web.request(method, strip[ignored[0]], headers=headers).is_redirect
        assert web.get("/click", params={"ad": "no such ad"}).status_code == 404
        web.get(strip[clicked], headers=PHONE)
    wait_for(lambda: counts()[clicked][1], "the click to be recorded")
    assert counts() == {clicked: (1, 1), ignored[0]: (1, 0), ignored[1]: (1, 0)}


def test_each_device_comes_to_see_its_own_favourite_first(site, counts):
    def visit(headers, favourite):
        """The visitor looks only at the first slot."""
        strip = links(web.get("/", headers=headers))
        assert len(strip) == 3
        if pleased := next(iter(strip)) == favourite:
            web.get(strip[favourite], headers=headers)
        return pleased

    def most_are_pleased():
        # A choice that ignored the device could please only half of them.
        return sum(visit(PHONE, "games") + visit(DESKTOP, "desks") for _ in range(40)) >= 68

    with httpx.Client(base_url=site, trust_env=False) as web:
        wait_for(most_are_pleased, "the strips to differ by device")
