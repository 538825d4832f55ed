"""Reports of many days: paging, streaming and trimming."""

import socket

import httpx
import pytest
from click.testing import CliRunner

from adpick.cli import main
from adpick.clock import date_of
from adpick.errors import Unavailable
from adpick.reporting import trimming
from adpick.store.calls import Outdated
from adpick.store.keys import PlacementKeys
from adpick.store.store import Edit
from adpick.store.transport.link import Link
from adpick_client import Client
from harness.servers import wait_for
from harness.stored_days import plant_day, stored_days, today
from tests.caller import accepted


def report(home, **params):
    return accepted(home.http.get(f"{home.path}/report", params=params))


def listed(home, **params):
    return [(row["date"], row["ad"]) for row in report(home, **params)["rows"]]


def calls(redis, command):
    return redis.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def test_pages_join_up_to_the_whole_report(home, redis, zone):
    expected = []
    for age, count in ((90, 4), (89, 3), (5, 2_500), (1, 1), (0, 1_200)):
        ads = [f"é{number}" if number % 2 else f"z{number}" for number in range(count)]
        plant_day(redis, home.name, today(zone) - age, dict.fromkeys(ads, "[1]"))
        expected += [(str(date_of(today(zone) - age)), ad) for ad in sorted(ads) if age < 90]

    assert listed(home) == expected[:1_000]
    assert report(home, offset=10**30) == {"matching": len(expected), "rows": []}
    pages = [listed(home, offset=offset, limit=701) for offset in range(0, len(expected), 701)]
    assert [row for page in pages for row in page] == listed(home, limit=100_000) == expected
    lines = home.http.get(f"{home.path}/report?format=csv").text.splitlines()
    assert lines[1:] == [f"{day},{ad},1,0,0,0,0,0" for day, ad in expected]
    dates = {"from": str(date_of(today(zone) - 4)), "to": str(date_of(today(zone) - 1))}
    assert listed(home, **dates) == [(dates["to"], "z0")]


def test_a_later_page_of_a_long_day_reads_only_its_own_rows(home, redis, zone):
    for age in (0, 1):
        plant_day(redis, home.name, today(zone) - age, {f"{n:05}": "[1]" for n in range(20_000)})
    report(home, offset=20_000)
    before = calls(redis, "hscan")
    assert listed(home, offset=39_999) == [(str(date_of(today(zone))), "19999")]
    # Reading a day takes 20. The keeper may make one or two meanwhile.
    assert calls(redis, "hscan") - before < 10


def plant_zones(home, redis, day, ads, record="[1]"):
    plant_day(redis, home.name, day, dict.fromkeys(ads, record))
    rows = (f"{ad}\t{number}\t0" for ad in ads for number in (1, 2))
    plant_day(redis, home.name, day, dict.fromkeys(rows, record), split=True)


@pytest.mark.parametrize("by", ["date,zone,ad", "ad,zone"])
def test_a_split_reports_pages_join_up_as_its_days_grow(home, redis, zone, by):
    home.put(zones=["top", "side"])
    for more in ("é", "z"):
        for age, count in ((5, 700), (1, 1), (0, 300)):
            plant_zones(home, redis, today(zone) - age, [f"{more}{n}" for n in range(count)])
        last = report(home, by=by, offset=10**30)
        whole = report(home, by=by, limit=100_000)["rows"]
        assert last == {"matching": len(whole), "rows": []}
        pages = [report(home, by=by, offset=at, limit=701) for at in range(0, len(whole), 701)]
        assert [row for page in pages for row in page["rows"]] == whole
        names = [tuple(row[part] for part in by.split(",")) for row in whole]
        assert names == sorted(set(names))
    assert sum(row["selections"] for row in whole) == 4 * 1_001


def test_a_later_page_of_a_split_report_reads_only_its_own_days(home, redis, zone):
    home.put(zones=["top", "side"])
    for age in range(30):
        plant_zones(home, redis, today(zone) - age, ["a", "b"])
    report(home, by="date,zone", limit=1)
    before = calls(redis, "hscan")
    page = report(home, by="date,zone", offset=59)
    assert (page["matching"], [row["zone"] for row in page["rows"]]) == (60, ["top"])
    assert calls(redis, "hscan") - before < 10


def test_a_row_of_many_records_adds_up_exactly(home, redis, zone):
    home.put(zones=["top", "side"])
    plant_zones(home, redis, today(zone), range(3_000), "[3,1,1,0.1]")
    row = report(home, by="zone")["rows"][0]
    assert (row["selections"], row["successes"], row["revenue"]) == (9_000, 3_000, 300)


def test_a_long_day_shows_a_row_that_took_the_place_of_another(home, redis, zone):
    plant_day(redis, home.name, today(zone), {f"c{n}": "[1]" for n in range(1_500)})
    decision = home.decide("a")
    assert listed(home, limit=1)[0][1] == "a"
    home.withdraw(decision)
    home.decide("b")
    assert listed(home, limit=1)[0][1] == "b"


def test_a_csv_that_breaks_off_is_an_error_and_says_so(home, redis, zone):
    # More than the sockets hold, so the service has to wait for the reader.
    records = {f"{n:0120}": "[1]" for n in range(30_000)}
    for age in range(4):
        plant_day(redis, home.name, today(zone) - age, records)
    small_buffer = httpx.HTTPTransport(
        socket_options=[(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)]
    )
    url, received = home.http.base_url.join(f"{home.path}/report?format=csv"), bytearray()
    with httpx.Client(transport=small_buffer, timeout=60) as slow, slow.stream("GET", url) as reply:
        home.delete()
        with pytest.raises(httpx.RemoteProtocolError):
            for chunk in reply.iter_raw():
                received += chunk
    assert received.splitlines()[-1].startswith(b"INCOMPLETE")


def test_lowering_report_days_drops_the_older_days_and_keeps_the_lift(home, redis, zone):
    now, lift_key = today(zone), f"adpick:{{{home.name}}}:lift"
    for age in range(95):
        plant_day(redis, home.name, now - age, {"a": "[1]"})
    fields = [f"{now - age} {rest}" for age in (799, 800) for rest in ("5000 policy 0", "by_ad")]
    redis.hset(lift_key, mapping=dict.fromkeys(fields, "[1]"))

    for days in (3, 0):
        home.put(report_days=days)
        kept = list(range(now - days + 1, now + 1))
        assert listed(home) == [(str(date_of(day)), "a") for day in kept]
        wait_for(lambda days=days: redis.zcard(f"adpick:{{{home.name}}}:days") == days, "a trim")
        assert stored_days(redis, home.name) == kept
    assert set(redis.hkeys(lift_key)) == {field.encode() for field in fields[:2]}
    home.reward(home.decide("a"), 1)
    assert stored_days(redis, home.name) == []


async def test_a_placement_that_nobody_uses_is_trimmed_too(store, redis, monkeypatch):
    monkeypatch.setattr(trimming, "_PAUSE_SECONDS", 0)
    await store.edit(PlacementKeys("unused"), Edit(edition=None))
    for age in (10, 200):
        plant_day(redis, "unused", (now := today()) - age, {"a": "[1]"})
    await trimming.trim_all(store)
    assert stored_days(redis, "unused") == [now - 10]


async def test_nothing_is_dropped_on_the_word_of_redis_clock_alone(store, redis, monkeypatch):
    await store.edit(PlacementKeys("early"), Edit(edition=None))
    plant_day(redis, "early", day := today() - 200, {"a": "[1]"})
    monkeypatch.setattr(trimming, "steady_ms", lambda: day * 86_400_000)
    await trimming.trim(store, "early")
    assert stored_days(redis, "early") == [day]


async def test_nothing_is_dropped_by_settings_that_have_since_changed(home, store, redis, zone):
    plant_day(redis, home.name, day := today(zone) - 50, {"a": "[1]"})
    calendar = await store.reports.calendar(PlacementKeys(home.name))
    home.put(report_days=800)
    with pytest.raises(Outdated):
        await store.reports.trim(calendar, day + 1, 0)
    assert stored_days(redis, home.name) == [day]


async def test_a_deletion_that_is_cut_short_leaves_no_day(home, store, redis, zone, monkeypatch):
    plant_day(redis, home.name, today(zone), {"a": "[1]"})
    home.decide("a")
    command = Link.command

    def away_before_unlink(link, name, *arguments):
        if name == "UNLINK":
            raise Unavailable("Redis is away")
        return command(link, name, *arguments)

    monkeypatch.setattr(Link, "command", away_before_unlink)
    with pytest.raises(Unavailable):
        await store.delete(PlacementKeys(home.name))
    assert stored_days(redis, home.name) == []


def test_the_client_and_the_command_read_the_routes(home, zone):
    home.put(ads=[{"id": "=é", "bid": 0.4}], holdout=0.5)
    home.reward(home.decide("=é"), 1)
    url, day = str(home.http.base_url), date_of(today(zone))
    with Client(url, timeout=60) as client:
        assert client.get_report(home.name, start=day, end=day) == report(home)
        lift = client.get_lift(home.name, start=day)
        assert lift["policy"]["revenue"] + lift["holdout"]["revenue"] == 0.4
        assert client.get_report_csv(home.name).decode().endswith(f"{day},'=é,1,1,1,0.4,0,0\r\n")
    options = ["report", "--url", url, "--placement", home.name, "--from", "today"]
    assert CliRunner().invoke(main, options).stdout_bytes.decode("utf-8-sig").splitlines() == [
        "placement,date,ad,selections,successes,reward,revenue,conversions,value",
        f"{home.name},{day},'=é,1,1,1,0.4,0,0",
    ]
