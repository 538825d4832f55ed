"""The client and the reference page behind a real nginx, set up as the docs say."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from adpick_client import Client, Refused
from harness.servers import CHROMIUM_OFF_THE_NETWORK, PATIENCE_SECONDS, free_port, wait_for

RUNNING = Path(__file__).parents[2] / "docs" / "running.md"
TEMP_FOLDERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture(scope="module")
def prefixed(service, tmp_path_factory):
    """The service's URL through nginx, with a path prefix."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if nginx is None:
        pytest.skip("needs nginx on PATH")
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    location = re.search(r"```nginx\n(.*?)```", RUNNING.read_text("utf-8"), re.S)[1]
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off;
            {" ".join(f"{name}_temp_path {name};" for name in TEMP_FOLDERS)}
            server {{
                listen 127.0.0.1:{port};
                {location.replace("http://127.0.0.1:8000", service.url)}
            }}
        }}""")
    url = f"http://127.0.0.1:{port}/adpick"
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for((folder / "nginx.pid").exists, "nginx to listen")
            httpx.get(f"{url}/healthz").raise_for_status()
            yield url
        finally:
            process.terminate()


def statuses(client, placement):
    return {ad["id"]: ad["status"] for ad in client.get_placement(placement)["ads"]}


def test_a_call_reaches_the_ad_that_it_names(prefixed, client, placement):
    client.put_placement("v", ads=["kept"])
    ads = ["https://shop.example/boots", "../../v", "a//b", "a%2Fb", "a+b &id=c#d", "广告"]
    with Client(prefixed, timeout=30) as proxied:
        proxied.put_placement(placement, ads=ads)
        for ad in ads:
            proxied.put_ad(ad, placement=placement, status="paused")
        assert statuses(client, placement) == dict.fromkeys(ads, "paused")
        for ad in ads:
            proxied.delete_ad(ad, placement=placement)
        assert statuses(client, placement) == {}
        with pytest.raises(Refused) as raised:
            proxied.put_ad("a", placement=f"{placement}-mistyped")
    assert raised.value.status == 404
    assert statuses(client, "v") == {"kept": "active"}


async def test_the_reference_page_can_try_a_call_out(prefixed):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium, args=CHROMIUM_OFF_THE_NETWORK
        )
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        await page.goto(f"{prefixed}/docs")
        await page.click('.opblock-summary-path[data-path="/reward/batch"]')
        await page.get_by_role("button", name="Try it out").click()
        async with page.expect_response("**/reward/batch") as tried:
            await page.get_by_role("button", name="Execute").click()
        response = await tried.value
        assert (response.url, response.status) == (f"{prefixed}/reward/batch", 200)
        await browser.close()
