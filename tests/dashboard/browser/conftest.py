"""Headless Chromium, and pages that fail their test on any script error or policy violation."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.servers import CHROMIUM_OFF_THE_NETWORK, PATIENCE_SECONDS


# Not for the session: while Playwright runs, its event loop shuts out the async tests.
@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OFF_THE_NETWORK)


@pytest.fixture
def visit(browser):
    """Opens a service's page. Options are those of Playwright's `new_context`."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(service, path, **options):
        def note_other_host(request):
            if not request.url.startswith((f"{service.url}/", "data:")):
                faults.append(request.url)

        page = contexts.enter_context(browser.new_context(**options)).new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note_violation)
        page.on("request", note_other_host)
        page.goto(service.url + path)
        return page

    with ExitStack() as contexts:
        yield open_page
    assert faults == []


@pytest.fixture
def open_home(visit, service, home):
    def open_page(query="", **options):
        page = visit(service, f"/?placement={home.name}{query}", **options)
        expect(page.locator("#placement")).to_be_visible()
        return page

    return open_page
