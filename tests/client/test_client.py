"""The client against the real service."""

import asyncio
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import urlsplit
from uuid import uuid4

import numpy as np
import pytest

from adpick_client import AsyncClient, Client, Expired, Refused
from tests.proxy import Proxy, collide

AWKWARD_ADS = [
    *["1", "01", "1.0", "a:b", "{a}", "广告", "🎉" * 128, " a ", "a+b", "a?b=c#d", "a;b", "a\\b"],
    *["a/b", "a%2Fb", "%", "%2e%2e", "/", "//a", "a/", "../a", "a/../b", "...", "a/reset"],
]


def counts(client, placement):
    fields = ("successes", "failures", "unanswered")
    ads = client.get_placement(placement)["ads"]
    return {ad["id"]: tuple(ad[field] for field in fields) for ad in ads}


def test_each_kind_of_reward(client, placement):
    clicked, missed, unseen, _ = (client.select(placement, ads=["a"]) for _ in range(4))
    assert (clicked.ad, clicked.degraded) == ("a", False)
    assert [client.reward(clicked.decision_id) for _ in range(2)] == ["recorded", "duplicate"]
    client.reward(missed.decision_id, 0)
    client.withdraw(unseen.decision_id)
    assert counts(client, placement) == {"a": (1, 1, 1)}
    client.reward_ad("a", placement=placement)
    assert client.reward_batch(
        [
            {"placement": placement, "ad": "a", "reward": 0},
            {"decision_id": clicked.decision_id, "reward": 1},
            {"decision_id": "nonsense", "reward": 1},
        ]
    ) == ["recorded", "duplicate", "invalid"]
    assert counts(client, placement) == {"a": (2, 2, 0)}


def test_conversions_and_voids(client, placement):
    decision = client.select(placement, ads=["a"]).decision_id
    statuses = [client.convert(decision, order, Decimal("79.90")) for order in (17, "17")]
    assert statuses == ["recorded", "duplicate"]
    with pytest.raises(Refused, match="another value"):
        client.convert(decision, "17")
    assert [client.void(decision), client.reward(decision)] == ["recorded", "duplicate"]
    (ad,) = client.get_placement(placement)["ads"]
    assert (ad["failures"], ad["conversions"], ad["value"]) == (1, 1, 79.9)


def test_candidates_and_bids(client, placement):
    assert client.select(placement, ads=[], fallback="house") is None
    assert client.select(placement, ads=("a", "b"), exclude={"a"}).ad == "b"
    assert client.select(placement, ads=["a", "b"], bids={"a": 1e12, "b": 1e-12}).ad == "a"


def test_decimals_and_numpy_scalars_are_numbers(client, placement):
    selection = client.select(placement, ads=[np.int64(7)], bids={"7": Decimal("0.40")})
    client.reward(selection.decision_id, np.int64(1))
    assert counts(client, placement) == {"7": (1, 0, 0)}


@pytest.mark.parametrize(
    "ad", [uuid4(), np.int64(7), np.str_("seven"), 7], ids=["UUID", "int64", "str_", "int"]
)
def test_an_id_is_the_same_ad_wherever_it_is_passed(client, placement, ad):
    client.put_ad(ad, placement=placement, status="active")
    assert client.select(placement, ads=[ad], bids={ad: np.float32(0.5)}).ad == str(ad)
    assert client.select(placement, exclude=[ad]) is None
    client.reward_ad(ad, np.True_, placement=placement)
    assert counts(client, placement) == {str(ad): (1, 0, 0)}
    client.delete_ad(ad, placement=placement)
    assert counts(client, placement) == {}


def test_settings_pages_reset_and_delete(client, placement):
    client.put_placement(placement, ads=["a", "b", "c"], reward_window_seconds=60)
    page = client.get_placement(placement, offset=1, limit=1)
    assert (page["reward_window_seconds"], page["total"], len(page["ads"])) == (60, 3, 1)
    selection = client.select(placement)
    client.reset_placement(placement)
    with pytest.raises(Expired):
        client.reward(selection.decision_id)
    client.delete_placement(placement)
    with pytest.raises(Refused) as raised:
        client.select(placement, fallback="house")
    assert raised.value.status == 404


def test_every_legal_ad_id_survives_a_call(client, placement):
    bids = {ad: bid for bid, ad in enumerate(AWKWARD_ADS, 1)}
    for ad, bid in bids.items():
        client.put_ad(ad, placement=placement, bid=bid)
    assert {ad["id"]: ad["bid"] for ad in client.get_placement(placement)["ads"]} == bids
    for ad in AWKWARD_ADS:
        client.delete_ad(ad, placement=placement)
    assert counts(client, placement) == {}


def test_threads_share_a_client(service, client, placement):
    def round_trips():
        return {shared.reward(shared.select(placement, ads=["a"]).decision_id) for _ in range(10)}

    with Proxy(urlsplit(service.url).port) as proxy:
        # All eight threads have a call in flight before any gets its reply.
        held = [proxy.intercept(b"POST /select", hang_up=False) for _ in range(8)]
        with Client(proxy.url.replace("redis", "http"), timeout=30) as shared:
            assert collide([round_trips] * 8, held) == [{"recorded"}] * 8
    assert counts(client, placement) == {"a": (80, 0, 0)}


def run_cleanly(program, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", program, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")


def test_client_survives_a_fork_and_needs_no_closing(service, client, placement):
    program = """
import os, sys
from adpick_client import Client

client = Client(sys.argv[1], timeout=30)
client.select(sys.argv[2], ads=["a"])
if os.fork():
    assert os.wait()[1] == 0
client.select(sys.argv[2], ads=["a"])
"""
    run_cleanly(program, service.url, placement)
    assert counts(client, placement) == {"a": (0, 0, 3)}


def test_client_survives_a_fork_while_another_thread_has_its_only_connection():
    program = """
import os, signal, socket, threading
from adpick_client import Client

listener = socket.create_server(("127.0.0.1", 0))
client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=30, max_connections=1)
caller = threading.Thread(target=client.select)
caller.start()
parents, _ = listener.accept()
parents.recv(1000)
if not os.fork():
    signal.alarm(20)
    client.select()
    os._exit(0)
listener.settimeout(20)
childs, _ = listener.accept()
childs.recv(1000)
for connection in (childs, parents):
    connection.sendall(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
caller.join()
assert os.wait()[1] == 0, "the child hung"
"""
    run_cleanly(program)


def test_a_child_has_its_own_connection_after_a_fork_that_runs_no_hooks():
    """uWSGI forks in C, as this does."""
    program = """
import ctypes, os, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from adpick_client import Client

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"status": %d}' % self.client_address[1]
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n" % len(body) + body)

server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if not (serving := os.fork()):
    server.serve_forever()
try:
    client = Client(f"http://127.0.0.1:{server.server_port}", timeout=30)
    parents_port = client.reward_ad("a")
    for thread in threading.enumerate()[1:]:
        thread.join()
    if not (child := ctypes.PyDLL(None).fork()):
        os._exit(client.reward_ad("a") == parents_port)
    assert os.waitpid(child, 0)[1] == 0, "the child used its parent's connection"
    client.reward_ad("a")
finally:
    os.kill(serving, 9)
"""
    run_cleanly(program)


def test_async_client_says_when_it_is_on_another_loop(service, placement):
    client = AsyncClient(service.url, timeout=30)
    with asyncio.Runner() as first:
        first.run(client.select(placement))
        with pytest.raises(RuntimeError, match="event loop"):
            asyncio.run(client.select(placement))
        first.run(client.close())


def test_closed_client_says_so(client):
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.select()


def test_both_clients_have_the_same_methods():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(Client) == public(AsyncClient)


def test_slots_context_and_explanations(client, placement):
    client.put_placement(placement, ads=["a", "b", "c"], context=["device", "known"])
    context = {"device": "phone", "known": np.True_}
    strip = client.select(placement, context=context, count=2, explain=True)
    first, second = strip.slots
    assert (first.ad, first.decision_id, first.explain) == (
        strip.ad,
        strip.decision_id,
        strip.explain,
    )
    assert first.ad != second.ad and strip.holdout is False
    assert second.explain["reason"] == "draw" and 0 < second.explain["probability"] < 1
    client.reward(second.decision_id)
    assert counts(client, placement)[second.ad] == (1, 0, 0)
    assert [slot.ad for slot in client.select(placement, ads=["c"]).slots] == ["c"]
    attributes = client.get_context(placement)["attributes"]
    assert {attribute["name"] for attribute in attributes} == {"device", "known"}


def test_a_batch_of_selections(client, placement):
    requests = [{"ads": {"a"}}, {"ads": []}, {"ads": ["a"], "context": {"unknown": 1}}]
    chosen, nothing, refused = client.select_batch(
        {"placement": placement, **request} for request in requests
    )
    assert (chosen.ad, nothing, type(refused)) == ("a", None, Refused)
    assert client.reward(chosen.decision_id) == "recorded"


def test_ads_in_bulk_with_terms(client, placement):
    client.put_ad("old", placement=placement)
    ads = [
        {"id": "later", "starts_at": date(2099, 1, 1), "prior": {"impressions": 90, "clicks": 8}},
        {"id": "over", "ends_at": datetime(2001, 1, 1, tzinfo=UTC)},
    ]
    client.put_placement(placement, ads=ads, pause_others=True)
    found = {ad["id"]: ad for ad in client.get_placement(placement)["ads"]}
    states = {name: ad["state"] for name, ad in found.items()}
    assert states == {"old": "paused", "later": "scheduled", "over": "ended"}
    assert found["later"]["prior"] == {"successes": 8, "failures": 82}
    client.put_ad("later", placement=placement, starts_at=None)
    assert client.select(placement).ad == "later"
    assert placement in [each["name"] for each in client.list_placements()]
    assert len(client.list_placements(offset=1, limit=1)) == 1


def test_lift_and_reports(client, placement):
    client.put_placement(placement, ads=[{"id": "café", "bid": 0.5}], holdout=0.5)
    selections = client.select_batch([{"placement": placement}] * 60)
    client.reward(selections[0].decision_id)
    lift = client.get_lift(placement)
    assert lift["holdout"]["selections"] == sum(each.holdout for each in selections) > 0
    rows = client.get_report(placement, start=date(2001, 1, 1))["rows"]
    assert [sum(row[field] for row in rows) for field in ("selections", "revenue")] == [60, 0.5]
    assert client.get_report(placement, end="2001-01-01")["rows"] == []
    assert f"{rows[0]['date']},café," in client.get_report_csv(placement).decode()
