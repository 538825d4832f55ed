"""Time zones that a browser does not know."""

from datetime import UTC, datetime
from zoneinfo import available_timezones

import httpx
import pytest
from playwright.sync_api import expect
from pydantic import ValidationError

from adpick.api.schemas.updates import PlacementUpdate
from tests.caller import Caller, accepted


def is_accepted(zone):
    try:
        return PlacementUpdate(timezone=zone).timezone == zone
    except ValidationError:
        return False


@pytest.mark.parametrize("zone", ["Factory", "localtime", "posixrules", "posix/UTC"])
def test_what_is_no_places_zone_is_refused(home, zone):
    reply = home.try_put(timezone=zone)
    assert (reply.status_code, "not an IANA time zone" in reply.text) == (422, True)


def test_the_browser_knows_every_zone_that_is_accepted(open_home):
    zones = list(filter(is_accepted, available_timezones()))
    assert len(zones) > 590
    unknown = """(zones) => zones.filter((timeZone) => {
      try { new Intl.DateTimeFormat("en-US", { timeZone }); } catch { return true; }
    })"""
    assert open_home().evaluate(unknown, zones) == []


def test_a_stored_factory_zone_still_serves(redis_server, start_service, visit):
    options = "--redis-url", redis_server.url, "--redis-deadline-ms", "10000"
    with httpx.Client(base_url=start_service(*options).url) as http:
        Caller(http, "old").put(ads=["a"], timezone="UTC")
    assert redis_server.client().hset("adpick:{old}:head", "timezone", "Factory") == 0
    service = start_service(*options)
    with httpx.Client(base_url=service.url) as http:
        old = Caller(http, "old")
        old.put(report_days=7)
        old.decide("a")
        assert accepted(http.get(f"{old.path}/report"))["matching"] == 1
    expect(visit(service, "/?placement=old").locator("#report-span")).to_contain_text("Factory")


def test_the_dashboard_takes_an_unknown_zone_for_utc(home, open_home):
    def with_unknown_zone(route):
        placement = route.fetch().json()
        if "timezone" in placement:
            placement["timezone"] = "Mars/Olympus"
        route.fulfill(json=placement)

    page = open_home()
    page.route(lambda url: home.path in url, with_unknown_zone)
    before = datetime.now(UTC).date()
    page.reload()
    expect(page.locator("#report-span")).to_contain_text("Mars/Olympus")
    today = page.get_by_label("To", exact=True).input_value()
    assert str(before) <= today <= str(datetime.now(UTC).date())
    page.unroute_all(behavior="ignoreErrors")
