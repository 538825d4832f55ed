"""`adpick import`, `export` and `report`, over real HTTP."""

import csv
import io
import json
import re
import shlex
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest

from adpick_client import Client, Unavailable
from harness.servers import free_port
from tests.client.commands import by_ad, saved
from tests.proxy import Proxy

INPUTS = Path(__file__).parent / "inputs"
GUIDE = Path(__file__).parents[2] / "docs" / "import.md"
HEADER = "Ad,Impressions,Clicks\n"


def rows_of(result):
    assert result.stdout_bytes.startswith(b"\xef\xbb\xbfplacement,date,ad,")
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"))))


def test_import_shows_its_plan_and_gives_the_same_result_twice(adpick, client, placement):
    command = ["import", INPUTS / "daily_totals.csv", "--placement", placement]
    plan = adpick(*command, "--dry-run").stdout
    assert "add 2 ads, update 0" in plan
    assert "Big: 10,863 clicks of 540,496 impressions (2.01%)" in plan
    assert by_ad(client, placement, "prior") == {}
    for _ in range(2):
        adpick(*command)
        assert by_ad(client, placement, "prior") == {
            "Big": {"successes": 10_863, "failures": 540_496 - 10_863},
            "Small": {"successes": 178, "failures": 6_583 - 178},
        }


PAIR = [(310, 12_400), (150, 9_800)]
SEARCH = "--clicks-column Interactions --ad-column 'Headline 1'"
SHORTENED = (
    "cropped_square_winter_boots_long_edit_winter_boots_long_edit_..."
    "er_boots_long_edit_winter_boots_long_edit_.mp4 (100000000000001)"
)


@pytest.mark.parametrize(
    ("command", "ads", "figures"),
    [
        ("exact_names_keeps_totals --exact-names", ["straßenschuhe", "strassenschuhe"], PAIR),
        ("total_nbsp_colon", ["Bottes", "Chapeaux"], PAIR),
        ("total_nbsp_status_column", ["Bottes", "Chapeaux"], PAIR),
        ("total_fullwidth_colon", ["靴子", "帽子"], PAIR),
        ("japanese_headings", ["ブーツ", "帽子"], PAIR),
        ("meta_api_clicks_heading", ["7001", "7002"], PAIR),
        ("tiktok_clicks_heading", ["boots", "hats"], PAIR),
        ("ad_manager_api_headings --ad-column Dimension.CREATIVE_NAME", ["boots", "hats"], PAIR),
        ("repeated_heading --ad-column 'Campaign name'", ["Winter", "Summer"], PAIR),
        ("own_report", ["-20% sale", "hats"], [(30, 900), (10, 800)]),
        ("long_name", ["boots", SHORTENED], [(310, 12_400), (1, 40)]),
        ("stray_control_character", ["boots", "hats old"], [(310, 12_400), (0, 0)]),
        (
            f"search_ads_no_id {SEARCH} --ad-column 'Ad group'",
            ["Warm Boots / Men", "Warm Boots / Women", "Dry Hats / Men"],
            [(10, 460), (30, 80), (5, 350)],
        ),
    ],
)
def test_platforms_report_gives_its_ads(adpick, client, placement, command, ads, figures):
    name, *options = shlex.split(command)
    adpick("import", INPUTS / "reports" / f"{name}.csv", *options, "--placement", placement)
    assert by_ad(client, placement, "prior") == {
        ad: {"successes": clicks, "failures": impressions - clicks}
        for ad, (clicks, impressions) in zip(ads, figures, strict=True)
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search_ads_no_id", "add the Ad ID column to the download.*'Interactions'"),
        (f"search_ads_no_id {SEARCH}", 'lines 4 and 5 .* two ads.*--ad-column "Ad group"'),
        ("ad_manager_api_headings", "CREATIVE_NAME' or 'Dimension.CREATIVE_ID'.*--ad-column"),
    ],
)
def test_platforms_report_is_refused_with_its_remedy(adpick, command, message):
    name, *options = shlex.split(command)
    result = adpick("import", INPUTS / "reports" / f"{name}.csv", *options, fails=True)
    assert re.search(message, result.stderr)


def test_plan_shows_new_ads_first_and_a_dry_run_shows_all(adpick, client, placement):
    old = [f"ad {number}" for number in range(12)]
    client.put_placement(placement, ads=old)
    rows = "".join(f"{ad},100,1\n" for ad in [*old, "late", "late"])
    command = ["import", saved("report.csv", HEADER + rows), "--placement", placement]
    assert "  ad 11: 1 click of 100 impressions (1.00%)\n" in adpick(*command, "--dry-run").stdout
    plan = adpick(*command).stdout
    assert "update 12.\n  late: 2 clicks of 200 impressions (1.00%), from 2 rows, new\n" in plan
    assert "and 3 more, which --dry-run lists\n  In all, 14 clicks of 1,400 impressions" in plan


def test_own_report_goes_into_another_placement_only(adpick, client, placement):
    ads = ["x;=1+1;", "'=1", " a ", "A", "Total"]
    client.put_placement(placement, ads=ads)
    for ad in ads:
        client.reward(client.select(placement, ads=[ad]).decision_id)
    Path("own.csv").write_bytes(adpick("report", "--placement", placement).stdout_bytes)
    assert b",x;'=1+1;," in Path("own.csv").read_bytes()
    adpick("import", "own.csv", "--placement", f"{placement}-2")
    one_click = {"successes": 1, "failures": 0}
    assert by_ad(client, f"{placement}-2", "prior") == dict.fromkeys(ads, one_click)
    assert "count twice" in adpick("import", "own.csv", "--placement", placement, fails=True).stderr


def test_fault_in_the_last_row_changes_nothing(adpick, client, placement):
    rows = "".join(f"ad {number},100,1\n" for number in range(1500))
    report = saved("report.csv", f"{HEADER}{rows}last,100,many\n")
    assert "line 1502" in adpick("import", report, "--placement", placement, fails=True).stderr
    assert client.get_placement(placement)["total"] == 0


def test_ads_beyond_one_requests_size_go_in_and_only_the_others_are_paused(
    adpick, client, placement
):
    client.put_placement(placement, ads=["old"])
    ads = [f"{number}{'🎉' * 120}" for number in range(1200)]
    report = saved("report.csv", HEADER + "".join(f"{ad},5,5\n" for ad in ads))
    adpick("import", report, "--placement", placement, "--pause-others")
    assert by_ad(client, placement, "status") == {"old": "paused", **dict.fromkeys(ads, "active")}


def test_import_rides_out_a_lost_answer(adpick, client, placement, monkeypatch):
    put, failures = Client.put_placement, [Unavailable("Redis did not answer", 503)]

    def put_and_fail_once(*arguments, **fields):
        put(*arguments, **fields)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(Client, "put_placement", put_and_fail_once)
    adpick("import", INPUTS / "totals_per_ad.csv", "--placement", placement)
    assert not failures
    assert by_ad(client, placement, "prior")["Hats"] == {"successes": 150, "failures": 9650}


def test_new_spelling_of_a_placements_ad_is_refused(adpick, client, placement):
    client.put_placement(placement, ads=["boots"])
    command = ["import", INPUTS / "totals_per_ad.csv", "--placement", placement]
    assert "'Boots' looks like another spelling of 'boots'" in adpick(*command, fails=True).stderr
    adpick(*command, "--exact-names")
    assert client.get_placement(placement)["total"] == 3


def test_export_survives_an_import_into_an_empty_service(adpick, start_service):
    first, second = (start_service("--in-memory", "--redis-deadline-ms", "10000") for _ in "12")
    ad = {"id": "=größe/1", "bid": 0.1 + 0.2, "prior": {"impressions": 7, "clicks": 7}}
    terms = {"starts_at": "2026-03-01", "ends_at": "2099-01-01T09:30:00+01:00", "min_share": 0.1}
    terms |= {"labels": {"size": "300x250"}, "campaign": None}
    caps = {"max_selections": 9, "max_daily_selections": 3, "status": "paused"}
    settings = {"context": ["device"], "holdout": 0.05, "timezone": "Asia/Tokyo", "report_days": 7}
    settings["conversion_window_seconds"] = 3_600
    with Client(first.url, timeout=30) as client:
        client.put_placement("home", ads=["z", {**ad, **terms, **caps}], default_bid=2, **settings)
        client.put_placement("sales", ads=["01", "1"], reward_model="gaussian", noise_sd=2)
        client.reward(client.select("sales").decision_id, 9.5)
    document = adpick("export", "--url", first.url).stdout
    adpick("import", saved("all.json", document), "--url", second.url)
    assert adpick("export", "--url", second.url).stdout == document

    _, home, _ = json.loads(document)["placements"]
    assert home.items() >= settings.items()
    assert home["ads"][0] == {**ad, **terms, **caps, "prior": {"successes": 7, "failures": 0}}
    assert not re.search("secret|key", document)


@pytest.mark.parametrize(("unanswered", "failures"), [("miss", 92), ("ignore", 91)])
def test_with_counts_adds_what_the_policy_counts(adpick, client, placement, unanswered, failures):
    ad = {"id": "a", "prior": {"successes": 10, "failures": 90}}
    client.put_placement(placement, ads=[ad], unanswered=unanswered)
    decisions = [client.select(placement).decision_id for _ in range(3)]
    client.reward(decisions[0], 1)
    client.reward(decisions[1], 0)
    document = saved("one.json", adpick("export", placement, "--with-counts").stdout)
    adpick("import", document, "--placement", f"{placement}-2")
    assert by_ad(client, f"{placement}-2", "prior") == {
        "a": {"successes": 11, "failures": failures}
    }


def test_counts_never_go_back_into_a_placement_that_has_them(adpick, client, placement):
    def click(name):
        client.reward(client.select(name).decision_id)

    client.put_placement(placement, ads=["a"])
    click(placement)
    document = saved("one.json", adpick("export", placement, "--with-counts").stdout)
    client.put_placement(placement, holdout=0.1)
    before = client.get_placement(placement)
    for options in ([], ["--dry-run"], ["--placement", placement]):
        assert "would count twice" in adpick("import", document, *options, fails=True).stderr
    assert client.get_placement(placement) == before
    adpick("import", saved("plain.json", adpick("export", placement).stdout))

    copy, earned = f"{placement}-2", {"a": {"successes": 1, "failures": 0}}
    for _ in range(2):
        adpick("import", document, "--placement", copy)
        click(copy)
        assert by_ad(client, copy, "prior") == earned

    # The counts that follow a reset are others, and are known by the second in which they began.
    time.sleep(1)
    client.reset_placement(placement)
    click(placement)
    adpick("import", document)
    assert by_ad(client, placement, "prior") == earned


def test_an_export_with_the_zone_factory_is_read_as_utc(adpick, client, placement):
    client.put_placement(placement, timezone="Asia/Tokyo")
    export = adpick("export", placement).stdout.replace("Asia/Tokyo", "Factory")
    assert "Set timezone UTC" in adpick("import", saved("old.json", export)).stdout
    assert client.get_placement(placement)["timezone"] == "UTC"


def test_an_export_whose_shares_rest_on_a_spent_cap_goes_back(adpick, client, placement):
    client.put_placement(placement, ads=[{"id": "march", "max_selections": 1, "min_share": 0.6}])
    client.select(placement, ads=["march"])
    client.put_ad("april", placement=placement, min_share=0.6)
    file = saved("export.json", adpick("export", placement).stdout)
    adpick("import", file)
    refusal = adpick("import", file, "--placement", f"{placement}-2", "--dry-run", fails=True)
    assert "'april' (0.6), 'march' (0.6)" in refusal.stderr


def test_an_exports_plan_is_in_words(adpick, client, placement):
    ads = ["a", {"id": "b", "prior": {"impressions": 4, "clicks": 1}}]
    client.put_placement(placement, ads=ads, context=["device", "country"], default_bid=2)
    document = saved("one.json", adpick("export", placement).stdout)
    assert adpick("import", document, "--placement", f"{placement}-2").stdout.splitlines()[1:] == [
        "  Set policy adaptive; context device, country; default_bid 2.",
        "  a: no prior",
        "  b: 1 click of 4 impressions (25.00%)",
        "Done.",
    ]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ({"name": "b", "ads": [{"id": "x", "bid": -1}]}, "placement 'b', ads.0"),
        ({"name": "b", "ads": ["x", {"id": "x"}]}, "the ad 'x' is listed 2 times"),
        ({"name": "b", "polcy": "adaptive"}, "polcy"),
        ({"name": "b", "policy": "thompson", "context": ["device"]}, "context"),
        ({"name": "b", "ads": [{"id": ad, "min_share": 0.6} for ad in "xy"]}, "min_share"),
        ({"name": "b", "context": ["a b"]}, "An attribute's name is"),
        ({"name": "b", "ads": [{"id": "x", "campaign": "c"}]}, "unknown campaign 'c'"),
        ({"name": "b", "campaigns": [{"id": "c", "goal": 1}]}, "needs ends_at"),
        ({"name": "b", "campaigns": [{"id": "c", "cpc": 0}]}, "placement 'b', campaigns.0.cpc"),
        ({"name": "b", "campaigns": [{"id": "c"}] * 2}, "the campaign 'c' is listed 2 times"),
        ({"name": "b c"}, "cannot name a placement"),
        ([], "placement 2 has no name"),
    ],
)
def test_fault_in_an_export_changes_nothing(adpick, client, placement, faulty, message):
    placements = [{"name": placement, "ads": ["a"]}, faulty]
    document = saved("bad.json", json.dumps({"adpick_export": 1, "placements": placements}))
    assert message in adpick("import", document, fails=True).stderr
    assert client.get_placement(placement)["total"] == 0


def test_report_joins_placements_each_in_its_own_time_zone(adpick, start_service):
    keys = {"ADPICK_ADMIN_KEY": "admin-key", "ADPICK_READ_KEY": "read-key"}
    service = start_service("--in-memory", "--redis-deadline-ms", "10000", env=keys)
    # 25 hours apart, so their dates always differ.
    zones = {"east": "Pacific/Kiritimati", "west": "Pacific/Pago_Pago"}
    reader = {"ADPICK_URL": service.url, "ADPICK_READ_KEY": "read-key"}

    def dates():
        return [str(datetime.now(ZoneInfo(zone)).date()) for zone in zones.values()]

    before = dates()
    with Client(service.url, key="admin-key", timeout=30) as client:
        for (name, zone), ad in zip(zones.items(), ["Café, crème", "=1+1"], strict=True):
            client.put_placement(name, ads=[{"id": ad, "bid": 0.5}], timezone=zone)
            client.reward(client.select(name).decision_id)
    today = rows_of(adpick("report", "--from", "today", "--to", "today", **reader))
    earlier = rows_of(adpick("report", "--to", "yesterday", **reader))
    if dates() == before:
        assert ([row["date"] for row in today], earlier) == (before, [])
    rows = rows_of(adpick("report", **reader))
    found = [(row["placement"], row["ad"], float(row["revenue"])) for row in rows]
    assert found == [("east", "Café, crème", 0.5), ("west", "'=1+1", 0.5)]
    assert rows_of(adpick("report", "--placement", "west", **reader)) == rows[1:]

    assert "east" in adpick("export", **reader).stdout
    refused = adpick("import", INPUTS / "totals_per_ad.csv", fails=True, **reader)
    assert re.search("401.*ADPICK_ADMIN_KEY", refused.stderr)


def test_long_report_keeps_every_row_whole(adpick, client, placement):
    ads = [f"{number} {'é' * 100}" for number in range(1000)]
    client.put_placement(placement, ads=ads)
    client.reward_batch({"placement": placement, "ad": ad, "reward": 1} for ad in ads)
    rows = rows_of(adpick("report", "--placement", placement))
    assert sorted((row["placement"], row["ad"]) for row in rows) == [
        (placement, ad) for ad in sorted(ads)
    ]


def test_a_report_that_breaks_off_fails(adpick, service, placement):
    with Proxy(urlsplit(service.url).port) as proxy:
        url = proxy.url.replace("redis", "http")
        command = ["report", "--placement", placement, "--url", url]
        proxy.intercept(b"format=csv", hang_up=True)
        assert "the report is incomplete" in adpick(*command, fails=True).stderr
        # The reply is whole, but its last line is not.
        proxy.rewrite = (b"value\r\n", b"value,,")
        assert "the report is incomplete" in adpick(*command, fails=True).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--from", "01/02/2027"], "write a date as 2027-01-31"),
        (["report", "--placement", "no-such"], "404"),
        (["export", "no-such"], "404"),
        (["export", "a/b"], "cannot name a placement"),
        (["export", "--url", "localhost"], "must look like http://"),
        (["report", "--url", "http://127.0.0.1:{port}"], "no answer from"),
    ],
)
def test_failure_prints_nothing_but_its_cause(adpick, arguments, message):
    result = adpick(*(each.format(port=free_port()) for each in arguments), fails=True)
    assert (result.stdout, message in result.stderr) == ("", True)


def test_guide(adpick, start_service):
    service = start_service("--in-memory", "--redis-deadline-ms", "10000")
    guide = GUIDE.read_text("utf-8")
    for name, content in re.findall(r"`(\S+\.csv)`:\n\n```csv\n(.*?)```", guide, re.S):
        saved(name, content)
    first, swap, *rest = re.findall(r"```sh\n(.*?)```", guide, re.S)

    def run(block):
        for line in block.splitlines():
            command, _, target = line.partition(" > ")
            result = adpick(*shlex.split(command)[1:], ADPICK_URL=service.url)
            Path(target or "output").write_bytes(result.stdout_bytes)
        return result.stdout

    with Client(service.url, timeout=30) as client:
        assert run(first) == re.search(r"```text\n(.*?)```", guide, re.S)[1]
        assert client.get_placement("home")["policy"] == "adaptive"
        chosen = [each.ad for each in client.select_batch([{"placement": "home"}] * 100)]
        assert chosen.count("boots") > 80

        priors = by_ad(client, "home", "prior")
        run(swap)
        states = by_ad(client, "home", "status")
        assert {ad for ad in states if states[ad] == "active"} == {"boots", "scarves", "gloves"}
        assert by_ad(client, "home", "prior").items() >= priors.items()

        for block in rest:
            run(block)
        report = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
        assert sum(int(row["selections"]) for row in report) == 100
        assert by_ad(client, "home-copy", "bid") == by_ad(client, "home", "bid")
