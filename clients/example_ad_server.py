"""A small ad server: it shows a strip of ads that adpick selects by device, and reports the clicks.

Start `adpick serve`, run this file, and open the address that it prints.
"""

import argparse
import asyncio
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator
from functools import lru_cache
from html import escape
from urllib.parse import urlencode

from aiohttp import web
from crawleruseragents import is_crawler  # type: ignore[import-untyped]

from adpick_client import AdpickError, AsyncClient, Slot

PLACEMENT = "example"
# Ad id: headline.
ADS = {
    "shoes": "Running shoes, 20% off",
    "coffee": "Fresh coffee & cake <today only>",
    "trips": "A weekend in the mountains",
    "books": "Three novels for the price of two",
    "games": "A puzzle for the ride home",
    "desks": "Standing desks, delivered",
}
SLOTS = 3
DEVICES = ("phone", "desktop")
HOUSE_AD = "house"
HEADLINES = {**ADS, HOUSE_AD: "Advertise here"}

NO_STORE = {"Cache-Control": "no-store"}

log = logging.getLogger("example_ad_server")
# The list is long, and most visitors share a few User-Agents.
is_robot = lru_cache(maxsize=10_000)(is_crawler)


class AdServer:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self.reports: set[asyncio.Task[None]] = set()

    async def show(self, request: web.Request) -> web.Response:
        device = device_of(request)
        slots = await self._select(device) if is_a_person(request) else ()
        strip = "".join(ad_link(slot, device) for slot in slots or [Slot(HOUSE_AD, None)])
        other = next(each for each in DEVICES if each != device)
        return page(
            f'<ol id="strip">{strip}</ol>'
            f"<p>These ads were chosen for a {device}. Reload for others. Keep clicking one, and "
            f'it will appear more often. <a href="/?device={other}">See them as a {other}</a>.</p>'
        )

    async def click(self, request: web.Request) -> web.Response:
        ad = known_ad(request)
        if (decision_id := request.query.get("decision")) and is_a_person(request):
            # The visitor does not wait for this.
            report = asyncio.create_task(self._report_click(decision_id))
            self.reports.add(report)
            report.add_done_callback(self.reports.discard)
        # The destination comes from the ad, never from the URL, which anyone can write.
        query = urlencode({"ad": ad, "device": device_of(request)})
        raise web.HTTPFound(f"/landing?{query}", headers=NO_STORE)

    async def landing(self, request: web.Request) -> web.Response:
        headline = escape(HEADLINES[known_ad(request)])
        back = f"/?device={device_of(request)}"
        return page(f'<h1>{headline}</h1><p><a href="{back}">Back to the ads</a></p>')

    async def _select(self, device: str) -> tuple[Slot, ...]:
        try:
            selection = await self._client.select(
                PLACEMENT, ads=ADS, context={"device": device}, count=SLOTS, timeout=0.5
            )
        except AdpickError as error:
            log.warning("Showing the house ad: %s", error)
            return ()
        return selection.slots if selection else ()

    async def _report_click(self, decision_id: str) -> None:
        try:
            await self._client.reward(decision_id, 1, timeout=10)
        except AdpickError as error:
            log.warning("A click was not recorded: %s", error)


def is_a_person(request: web.Request) -> bool:
    agent = request.headers.get("User-Agent", "")
    purpose = request.headers.get("Sec-Purpose", "") + request.headers.get("Purpose", "")
    is_a_visit = request.method == "GET" and "prefetch" not in purpose
    return is_a_visit and bool(agent) and not is_robot(agent)


def device_of(request: web.Request) -> str:
    # The query lets one browser play both. A real ad server would go by the header alone.
    if request.query.get("device") in DEVICES:
        return request.query["device"]
    return "phone" if "Mobi" in request.headers.get("User-Agent", "") else "desktop"


def ad_link(slot: Slot, device: str) -> str:
    query = urlencode({"ad": slot.ad, "decision": slot.decision_id or "", "device": device})
    headline = escape(HEADLINES[slot.ad])
    return f'<li><a rel="sponsored" href="/click?{escape(query)}">{headline}</a></li>'


def known_ad(request: web.Request) -> str:
    ad = request.query.get("ad", "")
    if ad not in HEADLINES:
        raise web.HTTPNotFound(text="No such ad.")
    return ad


def page(body: str) -> web.Response:
    head = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head += "<title>Example ad server</title>"
    return web.Response(
        text=f'<!doctype html><html lang="en">{head}{body}</html>',
        content_type="text/html",
        headers=NO_STORE,
    )


def serve(adpick_url: str, port: int) -> None:
    # Creating a placement takes the admin key. A real ad server would hold only the API key.
    key = os.environ.get("ADPICK_ADMIN_KEY", "").partition(",")[0]
    client = AsyncClient(adpick_url, key=key)
    server = AdServer(client)
    listener = socket.create_server(("127.0.0.1", port))

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with client:
            await client.put_placement(PLACEMENT, context=["device"], timeout=10)
            print(f"Ads: http://127.0.0.1:{listener.getsockname()[1]}/")
            print(f"What adpick has learnt: {adpick_url}/?placement={PLACEMENT}", flush=True)
            yield
            await asyncio.gather(*server.reports)

    app = web.Application()
    app.router.add_get("/", server.show)
    app.router.add_get("/click", server.click)
    app.router.add_get("/landing", server.landing)
    app.cleanup_ctx.append(lifetime)
    web.run_app(app, sock=listener, print=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adpick-url", default="http://127.0.0.1:8000")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    try:
        serve(arguments.adpick_url.rstrip("/"), arguments.port)
    except (AdpickError, OSError, OverflowError, ValueError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
