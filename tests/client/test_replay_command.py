"""`adpick replay` and `adpick demo`, over real HTTP."""

import json
import re
import signal
import subprocess
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from adpick.cli import main
from harness.servers import ADPICK, clean_environment, free_port, is_running

INPUTS = Path(__file__).parent / "inputs"
CLEAN = INPUTS / "clean.csv"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def adpick(*arguments, key=None):
    return CliRunner().invoke(
        main, list(map(str, arguments)), env={"ADPICK_ADMIN_KEY": key}, catch_exceptions=False
    )


def placement_of(result):
    return re.search(r"\?placement=(\S+)", result.output)[1]


def stored(client, result, field):
    return {ad["id"]: ad[field] for ad in client.get_placement(placement_of(result))["ads"]}


def test_result_agrees_with_the_service_and_each_run_has_its_own_placement(service, client):
    ads = ["z", "a/b", "广告", "01"]
    Path("clicks.csv").write_text(",".join(ads) + "\n" + "0,0,1,0\n" * 80, encoding="utf-8")
    first = adpick("replay", "clicks.csv", "--url", service.url, "--rounds", 60, "--json")
    second = adpick("replay", "clicks.csv", "--url", service.url, "--policy", "adaptive")

    report = json.loads(first.stdout)
    assert list(report["selections"]) == ads
    assert report["rounds"] == sum(report["selections"].values()) == 60
    assert report["total_reward"] == report["selections"]["广告"] > 30
    assert stored(client, first, "selections") == report["selections"]
    assert not any(stored(client, first, "unanswered").values())
    assert sum(stored(client, second, "selections").values()) == 80
    assert client.get_placement(placement_of(second))["policy"] == "adaptive"
    assert Path("histogram.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("policy", [[], ["--policy", "thompson"]])
def test_each_zone_gets_its_own_figures(service, client, policy):
    rows = "".join(f"{it},1,0\n/,0,1\n/,1,1\n,0,0\n" for it in ("Café page", "Cafe\u0301\xa0page"))
    Path("clicks.csv").write_text("Spot,a,b\n" + rows * 5, encoding="utf-8")
    command = ["replay", "clicks.csv", "--zone-column", "spot", "--url", service.url, *policy]
    result = adpick(*command, "--json", "--rounds", 39)
    zones, name = json.loads(result.stdout)["zones"], placement_of(result)
    fields = ("zone", "rounds", "uniform_reward", "best_ad", "best_ad_reward")
    assert [[zone[field] for field in fields] for zone in zones] == [
        ["Cafe_page", 10, 5, "a", 10],
        ["zone2", 20, 15, "b", 20],
        [None, 9, 0, "a", 0],
    ]
    rows = client.get_report(name, by=["zone"])["rows"]
    assert {row["zone"]: row["successes"] for row in rows} == {
        zone["zone"]: zone["total_reward"] for zone in zones
    }
    assert client.get_placement(name)["policy"] == ("thompson" if policy else "adaptive")
    assert "in 20 rounds; uniform choice 15; best in hindsight 20 (b)" in adpick(*command).stdout


def test_a_logs_zones_are_each_held_against_their_own_rows(service):
    rows = "".join(f"{ad},top,1,phone\n{ad},foot,0,phone\n" for ad in "ab" * 20)
    Path("log.csv").write_text("ad,zone,click,device\n" + rows)
    columns = ["--ad-column", "ad", "--reward-column", "click", "--context-column", "device"]
    command = ["replay", "log.csv", *columns, "--zone-column", "zone", "--url", service.url]
    zones = json.loads(adpick(*command, "--json").stdout)["zones"]
    assert [(it["zone"], it["rows"], it["logged_click_rate"]) for it in zones] == [
        ("top", 40, 1),
        ("foot", 40, 0),
    ]
    assert "against uniform choice's 100.00% (91.24% to 100.00%)" in adpick(*command).stdout


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (["top", "Top"], "'top' on line 2 and 'Top' on line 3"),
        (range(257), "over 256 zones"),
        (["", "--"], "'zone' is empty"),
    ],
)
def test_zones_that_the_service_cannot_take_are_refused(service, zones, message):
    Path("clicks.csv").write_text("zone,a,b\n" + "".join(f"{zone},0,1\n" for zone in zones))
    result = adpick("replay", "clicks.csv", "--zone-column", "zone", "--url", service.url)
    assert result.exit_code == 1 and message in result.stderr


def test_text_report_says_what_was_left_out(service):
    result = adpick("replay", INPUTS / "totals_row.csv", "--url", service.url, "--rounds", 10)
    assert "Left out line 8" in result.stdout
    assert "The data ended after 6 of the 10 rounds." in result.stdout
    assert re.search(r"uniform choice +2 .*\n +best ad in hindsight +4 +Ad 3", result.stdout)


def test_log_counts_only_rows_where_the_service_agrees(service, client):
    shown = np.random.default_rng(1).choice(["good", "bad"], size=200)
    Path("log.csv").write_text("ad,click\n" + "".join(f"{ad},{ad == 'good'}\n" for ad in shown))
    columns = ["--ad-column", "ad", "--reward-column", "click"]
    result = adpick("replay", "log.csv", *columns, "--url", service.url, "--json")

    report = json.loads(result.stdout)
    assert (report["rows"], report["rounds"]) == (200, sum(report["selections"].values()))
    assert 60 < report["rounds"] < 140
    assert report["click_rate"] == report["selections"]["good"] / report["rounds"] > 0.8
    assert stored(client, result, "selections") == report["selections"]
    assert stored(client, result, "unanswered") == {"good": 0, "bad": 0}


def test_admin_key_is_sent(start_service):
    service = start_service("--in-memory", env={"ADPICK_ADMIN_KEY": "new-key"})
    refused = adpick("replay", CLEAN, "--url", service.url)
    assert refused.exit_code == 1
    assert re.search("401.*ADPICK_ADMIN_KEY", refused.stderr)
    assert adpick("replay", CLEAN, "--url", service.url, key="new-key,old-key").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([CLEAN], "no answer from"),
        ([CLEAN, "--url", "localhost:8000"], "must look like http://"),
        ([CLEAN, "--plot", "missing/out.png"], "cannot write the picture"),
        ([CLEAN, "--plot", "x" * 300 + ".png"], "cannot write the picture"),
        ([CLEAN, "--plot", "out.txt"], "must end in .png"),
        ([CLEAN, "--ad-column", "ad"], "must be given together"),
        ([CLEAN, "--context-column", "Ad 1", "--policy", "thompson"], "needs --policy adaptive"),
        ([INPUTS / "empty_cell.csv"], "line 4, column 2 ('Ad 2')"),
        (["missing.csv"], "does not exist"),
    ],
)
def test_bad_input_is_found_before_the_first_request(arguments, message, tmp_path):
    # Nothing listens, so any request would end in the first message.
    result = adpick("replay", "--url", f"http://127.0.0.1:{free_port()}", "--json", *arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_one_seed_gives_one_result():
    first, second = (adpick("demo", "--seed", 7, "--rounds", 150, "--json") for _ in range(2))
    assert "The data is generated" in first.stderr
    assert json.loads(first.stdout)["rounds"] == 150
    assert first.stdout == second.stdout


@pytest.mark.parametrize(
    ("rounds", "moment"),
    [(3, "Still serving"), (10_000, "Watch it")],
    ids=["after the last round", "during the replay"],
)
def test_watch_serves_until_ctrl_c_and_leaves_nothing(rounds, moment):
    command = [*ADPICK, "demo", "--watch", "--rounds", str(rounds)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=clean_environment(), **pipes) as demo:
        try:
            output = ""
            while moment not in output and (line := demo.stdout.readline()):
                output += line
            url = re.search(r"(\S+)/\?placement=demo\n", output)[1]
            assert httpx.get(f"{url}/placements/demo", trust_env=False).json()["total"] == 10
            started = psutil.Process(demo.pid).children(recursive=True)
            demo.send_signal(signal.SIGINT)
            _, errors = demo.communicate(timeout=60)
        finally:
            demo.kill()
    assert demo.returncode == 0
    assert "Traceback" not in errors and "Aborted" not in errors
    assert started
    assert not any(map(is_running, started))


def test_tutorial_file_gives_the_textbook_result(data_sets):
    result = adpick("replay", data_sets / "Ads_CTR_Optimisation.csv", "--seed", 1, "--json")
    report = json.loads(result.stdout)
    assert (report["rounds"], report["best_ad_reward"]) == (10_000, 2695)
    # The 1st and 99th percentiles of 2,000 runs of the textbook loop.
    assert 2523 <= report["total_reward"] <= 2630
    assert 8410 <= report["selections"]["Ad 5"] <= 9538


def context_options(columns):
    return [word for column in columns for word in ("--context-column", column)]


@pytest.mark.parametrize("kind", ["click file", "log"])
def test_context_column_earns_more_than_any_one_ad(kind):
    generator = np.random.default_rng(1)
    phones, shown = generator.integers(2, size=(2, 1500))
    if kind == "log":
        lines = ["Is phone,ad,click", *map("{},{},{}".format, phones, shown, phones == shown)]
        options = ["--ad-column", "ad", "--reward-column", "click"]
    else:
        lines = ["desk,Is phone,game", *(f"{1 - phone},{phone},{phone}" for phone in phones)]
        options = ["--rounds", 750]
    Path("data.csv").write_text("\n".join(lines))
    options += ["--context-column", "Is phone", "--seed", 1, "--json"]
    report = json.loads(adpick("replay", "data.csv", *options).stdout)
    assert len(report["selections"]) == 2
    # Either ad by itself earns half.
    assert report["total_reward"] > 0.7 * report["rounds"]


def test_demo_with_audiences_plays_a_strip_and_a_holdout(service, client):
    result = adpick("demo", "--audiences", "--rounds", 1200, "--url", service.url, "--json")
    report, name = json.loads(result.stdout), placement_of(result)
    assert stored(client, result, "selections") == report["selections"]
    assert sum(report["selections"].values()) == 3 * 1200
    assert sum(stored(client, result, "successes").values()) == report["total_reward"] > 0
    assert client.get_placement(name)["context"] == ["device", "country", "browser"]
    assert client.get_lift(name)["holdout"]["selections"] > 0


def test_the_site_demo_plays_zones_and_campaigns(service, client):
    result = adpick("demo", "--site", "--rounds", 800, "--url", service.url, "--json")
    report, name = json.loads(result.stdout), placement_of(result)
    assert stored(client, result, "selections") == report["selections"]
    assert sum(stored(client, result, "successes").values()) == report["total_reward"] > 0
    zones = client.get_report(name, by=["zone"])["rows"]
    assert [row["zone"] for row in zones] == ["article", "footer", "home"]
    spends = [campaign["spend"] for campaign in report["campaigns"]]
    assert sum(row["revenue"] for row in zones) == pytest.approx(sum(spends))
    assert (len(spends), max(spends) > 0) == (6, True)


def test_a_short_demo_gives_no_slot_factors(service):
    result = adpick("demo", "--audiences", "--rounds", 100, "--url", service.url)
    assert re.search("slot factors +too few clicks to tell", result.stdout)


def header_of(path):
    return path.read_text().partition("\n")[0].split(",")


# The best of five settings of Vowpal Wabbit 9.11 earned about these.
@pytest.mark.parametrize(("name", "least"), [("nursery", 11_570), ("letter", 10_510)])
def test_context_on_real_click_files(data_sets, name, least):
    path = data_sets / f"{name}_clicks.csv"
    options = context_options(each for each in header_of(path) if not each.startswith("ad "))
    result = adpick("replay", path, *options, "--seed", 1, "--json")
    assert json.loads(result.stdout)["total_reward"] >= least


def test_context_that_hardly_matters_does_no_harm(data_sets):
    path = data_sets / "hillstrom_log.csv"
    options = ["--ad-column", "segment", "--reward-column", "visit", "--seed", 1, "--json"]
    result = adpick("replay", path, *options, *context_options(header_of(path)[:6]))
    # The best mailing gets 18.3% visits, and the next 15.1%.
    assert json.loads(result.stdout)["click_rate_interval"][1] > 0.183
