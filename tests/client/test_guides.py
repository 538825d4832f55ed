"""Runs the snippets of the docs, in order, against the real service."""

import json
import random
import re
import shlex
import shutil
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from adpick_client import Client
from harness.servers import ADPICK, PATIENCE_SECONDS, Service, clean_environment, free_port
from tests.client.visitors import PHONE, ROBOTS

DOCS = Path(__file__).parents[2] / "docs"
KEYS = {"ADPICK_API_KEY": "guide-api-key", "ADPICK_ADMIN_KEY": "guide-admin-key"}

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")


def snippets(page, language, url):
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    code = "\n".join(block for block in blocks if language != "sh" or "curl" in block)
    # A busy test machine must not pass for an outage.
    code = code.replace("timeout=0.5", "timeout=30").replace("(milliseconds)", "(30000)")
    return code.replace("http://127.0.0.1:8000", url)


def run_python(page, url):
    names = {}
    exec(compile(snippets(page, "python", url), page, "exec"), names)
    return names


def run(*command):
    environment = clean_environment(KEYS | {"no_proxy": "*"})
    return subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE_SECONDS)


def run_commands(page, url, folder):
    script = snippets(page, "sh", url).replace("curl -sS", "curl -sS --fail")
    adpick = f'adpick() {{ {shlex.join(ADPICK)} "$@" --url {url}; }}'
    return run("sh", "-ec", f"cd {shlex.quote(str(folder))}\n{adpick}\n{script}")


def totals(client, placement="home"):
    ads = client.get_placement(placement)["ads"]
    return [sum(ad[field] for ad in ads) for field in ("selections", "successes")]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    options = ["--in-memory", "--redis-deadline-ms", "10000"]
    with Service(tmp_path_factory.mktemp("guide"), *options, env=KEYS) as service:
        yield service.url


@pytest.fixture(scope="module")
def open_url(tmp_path_factory):
    """Of a service with no keys."""
    options = ["--in-memory", "--redis-deadline-ms", "10000", "--seed", "1"]
    with Service(tmp_path_factory.mktemp("pages"), *options) as service:
        yield service.url


@pytest.fixture
def admin(url):
    with Client(url, key=KEYS["ADPICK_ADMIN_KEY"], timeout=30) as client:
        client.put_placement("home", context=["device"])
        client.reset_placement("home")
        yield client


def test_client_page(service, client):
    page = run_python("client.md", service.url)
    assert totals(client, "sidebar") == [2, 1]
    clicked = page["strip"].slots[1].ad
    assert [row["ad"] for row in page["rows"] if row["successes"]] == [clicked]


def test_from_the_click_to_the_checkout(url, admin, monkeypatch):
    monkeypatch.setenv("ADPICK_API_KEY", KEYS["ADPICK_API_KEY"])
    shop, cookies = run_python("conversions.md", url), {}
    decision_id = admin.select("home", ads=["shoes"]).decision_id
    shop["on_click"](decision_id, lambda name, value, **_: cookies.update({name: value}))
    # The second is a reload. The others came through no ad, and with a damaged cookie.
    for jar, order in ((cookies, 7), (cookies, 7), ({}, 8), ({"ad_decision": "damaged"}, 9)):
        shop["on_checkout"](jar, order, Decimal("79.90"))
        shop["on_refund"](order, order, 30)
    with shop["adpick"]:
        shop["send_unsent"]()
    ad = next(ad for ad in admin.get_placement("home")["ads"] if ad["id"] == "shoes")
    assert (ad["successes"], ad["conversions"], ad["value"], shop["unsent"]) == (1, 1, 49.9, [])


@needs_curl
def test_the_guide_with_curl(url, admin):
    admin.delete_placement("home")
    script = snippets("integration.md", "sh", url).replace("curl -sS", "curl -sS --fail")
    output = run("sh", "-ec", script)
    assert '{"status":"recorded"}' in output and '"lift":' in output
    assert totals(admin) == [4, 1]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node on PATH")
def test_the_guide_in_node(url, admin):
    def run_node(url, ending):
        code = snippets("integration.md", "js", url) + ending
        return json.loads(run("node", "--input-type=module", "--eval", code))

    strip, destination, nothing, unsent = run_node(
        url,
        """
        onClick(strip[1].link);
        onClick("/click?ad=shoes&decision=damaged");
        await sendClicks();
        const nothing = await fillStrip([], "phone", 2);
        console.log(JSON.stringify([strip, destination, nothing, unsent]));
        """,
    )
    assert destination.endswith(strip[1]["ad"])
    assert ([slot["ad"] for slot in nothing], unsent) == (["house"], [])
    clicked = [ad["id"] for ad in admin.get_placement("home")["ads"] if ad["successes"]]
    assert (clicked, totals(admin)) == ([strip[1]["ad"]], [2, 1])

    in_an_outage = run_node(
        f"http://127.0.0.1:{free_port()}",
        """
        onClick("/click?ad=shoes&decision=kept");
        await sendClicks();
        console.log(JSON.stringify([strip.map((slot) => slot.ad), unsent]));
        """,
    )
    assert in_an_outage == [["house"], [{"decision_id": "kept", "reward": 1}]]


def test_the_guide_in_python(url, admin, monkeypatch):
    monkeypatch.setenv("ADPICK_API_KEY", KEYS["ADPICK_API_KEY"])
    guide = run_python("integration.md", url)
    on_click = guide["on_click"]

    def ads(method, headers, bids):
        return dict(guide["fill_strip"](method, headers, bids, count=2))

    with guide["adpick"] as working:
        assert guide["destination"] == f"/shop/{guide['ad']}"
        assert totals(admin) == [2, 1]

        for robot in ROBOTS:
            assert list(ads(*robot, {"shoes": 1})) == ["house"]
            on_click(*robot, guide["strip"][1][1])
        assert list(ads("GET", PHONE, {})) == ["house"]
        assert on_click("GET", PHONE, guide["link"]) == guide["destination"]
        assert on_click("GET", PHONE, "/click?ad=shoes&decision=damaged") == "/shop/shoes"
        assert totals(admin) == [2, 1]

        link = ads("GET", PHONE, {"shoes": 1})["shoes"]
        with Client(f"http://127.0.0.1:{free_port()}") as unreachable:
            guide["adpick"] = unreachable
            assert list(ads("GET", PHONE, {"shoes": 1})) == ["house"]
            # Gives up at once, where the guide's own call would retry for its whole timeout.
            reward = unreachable.reward
            unreachable.reward = lambda *args, timeout: reward(*args, timeout=0.01)
            assert on_click("GET", PHONE, link) == "/shop/shoes"
        guide["adpick"] = working
        guide["send_unsent"]()
        assert (guide["unsent"], totals(admin)) == ([], [3, 2])


@needs_curl
def test_the_guide_to_a_site(start_service, tmp_path):
    url = start_service("--in-memory", "--redis-deadline-ms", "10000").url
    with Client(url, timeout=30) as client:
        for spot, ads in {"home": ["a", "b"], "article": ["b", "c"]}.items():
            client.put_placement(spot, ads=[{"id": ad, "bid": 0.5} for ad in ads])
            for slot in client.select(spot, count=2).slots:
                client.reward(slot.decision_id)
        output = run_commands("site.md", url, tmp_path)
        assert '{"zone":"story","ad":"van","selections":1,' in output
        site = client.get_placement("site")
        assert (site["policy"], site["zones"]) == ("adaptive", ["home", "article"])
        found = {ad["id"]: (ad["bid"], ad["prior"]["successes"]) for ad in site["ads"]}
        assert found == {"a": (0.5, 1), "b": (0.5, 2), "c": (0.5, 1)}


@needs_curl
@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("adaptive.md", '"name":"country"'),
        ("campaigns.md", '{"ad":"a",'),
        ("conversions.md", '"conversions":1,"value":49.9'),
        ("email.md", '{"results":[{"status":"recorded"},{"status":"recorded"}]}'),
        ("log.md", '"log_megabytes":256'),
        ("reports.md", '"lift":null'),
    ],
)
def test_a_pages_commands(page, expected, open_url, tmp_path):
    assert expected in run_commands(page, open_url, tmp_path)


@needs_curl
def test_the_rest_of_a_mailing_gets_the_best_ad(open_url, tmp_path):
    rates, rng = {"boots": 0.05, "hats": 0.3, "socks": 0.05}, random.Random(1)
    run_commands("email.md", open_url, tmp_path)
    with Client(open_url, timeout=30) as client:
        client.reset_placement("newsletter")
        first = client.select_batch([{"placement": "newsletter"}] * 300)
        assert min(Counter(each.ad for each in first).values()) > 60
        client.reward_batch(
            [
                {"decision_id": each.decision_id, "reward": rng.random() < rates[each.ad]}
                for each in first
            ]
        )
        for _ in range(3):
            rest = client.select_batch([{"placement": "newsletter"}] * 1000)
            assert Counter(each.ad for each in rest)["hats"] > 950
