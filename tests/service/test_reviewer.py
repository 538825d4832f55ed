"""When a worker builds and reviews a model, and what it does with a damaged memory."""

import asyncio
import threading

import numpy as np
import pytest

from adpick.bandit import models
from adpick.bandit.thompson import Thompson
from adpick.choice.decision import Query
from adpick.engine import admin
from adpick.engine.engine import Engine
from adpick.settings import Settings
from adpick.store.journal import EVENT_BYTES
from harness.servers import wait_for
from tests.caller import accepted

PATIENT = ("--redis-deadline-ms", "10000")
MEMORY = "adpick:{home}:memory"


class Counter(Thompson):
    """A model whose memory is the number of events that it has read."""

    reads_journal = True
    built_on = []  # noqa: RUF012

    def __init__(self, settings, memory=b""):
        super().__init__(settings)
        self.events = int(memory) if memory else None
        self.built_on.append(threading.current_thread())

    def review_due(self, evidence):
        return self.events is None

    def review(self, evidence, journal):
        return Counter(self.settings, b"%d" % ((self.events or 0) + len(journal.events)))

    def memory(self):
        return b"%d" % self.events


@pytest.fixture
def counter(monkeypatch):
    monkeypatch.setitem(models._MODELS, ("adaptive", "bernoulli"), Counter)
    return Counter


@pytest.fixture
async def lane(counter, redis_server):
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        lane = engine.lane("home")
        await admin.edit(lane, admin.Amendment({"context": ("device",)}, {"a": {}}))
        yield lane


def model_of(lane):
    return lane.reviewer.model(lane.placement.mirror)


async def until(condition, what):
    await asyncio.to_thread(wait_for, condition, what)


async def test_a_change_of_settings_builds_no_model_on_the_event_loop(lane, counter):
    await lane.selector.select(Query())
    await until(lambda: model_of(lane).events is not None, "the first review")
    counter.built_on.clear()

    await admin.edit(lane, admin.Amendment({"holdout": 0.1, "default_bid": 2.0}, {"b": {}}))
    await lane.selector.select(Query())
    assert counter.built_on == []

    await admin.edit(lane, admin.Amendment({"context": ("device", "country")}))
    await lane.selector.select(Query(context={"country": "DE"}))
    await until(lambda: "country" in model_of(lane).settings.context, "the new model")
    assert model_of(lane).events is not None
    assert threading.current_thread() not in counter.built_on


async def test_one_request_starts_reviews_until_the_backlog_is_read(lane, redis_server):
    with redis_server.client() as redis:
        redis.append("adpick:{home}:journal", bytes(500_000 * EVENT_BYTES))
    await lane.selector.select(Query())
    await until(lambda: (model_of(lane).events or 0) >= 500_000, "the backlog to be read")
    assert model_of(lane).events <= 500_001


def play(placement, turns):
    """Phones click only a, and desktops only b."""
    rng = np.random.default_rng(1)
    for device, liked in [("phone", "a"), ("desktop", "b")] * turns:
        pages = placement.select_batch(*[{"context": {"device": device}}] * 25)
        clicked = [page for page in pages if page["ad"] == liked and rng.random() < 0.5]
        placement.batch([{"decision_id": page["decision_id"], "reward": 1} for page in clicked])


@pytest.mark.parametrize("page", [b"\xff" * 100, None], ids=["garbled", "missing"])
def test_an_unreadable_memory_is_rebuilt(page, redis_server, start_service, connect):
    options = ("--redis-url", redis_server.url, "--seed", "1", *PATIENT)
    first = start_service(*options)
    home = connect(first.url)
    home.put(ads=["a", "b"], context=["device"])
    play(home, 3)
    counts = home.counts()
    first.stop()
    with redis_server.client() as redis:
        name = redis.hget(MEMORY, "pages").split()[0]
        redis.hset(MEMORY, name, page) if page else redis.hdel(MEMORY, name)

    second = start_service(*options)
    home = connect(second.url)
    assert home.counts() == counts
    play(home, 30)
    third = start_service(*options)
    (device,) = accepted(connect(third.url).http.get(f"{home.path}/context"))["attributes"]
    leaders = {each["value"]: each["leaders"][0]["ad"] for each in device["values"]}
    assert leaders == {"phone": "a", "desktop": "b"}
    assert second.log.count("cannot be read") == second.log.count("ERROR") == 1
    assert "adpick_unreadable_memories_total 1.0" in home.http.get("/metrics").text
    assert "ERROR" not in third.log


def mail(placement):
    """One group of selections, so that a review is due after it and no request starts that."""
    placement.put(ads=["a", "b"], context=["device"])
    pages = placement.select_batch(*[{"context": {"device": "phone"}}] * 1_000)
    placement.batch([{"decision_id": page["decision_id"], "reward": 1} for page in pages[::5]])


@pytest.mark.parametrize("route", ["", "/context"])
def test_statistics_start_a_review_that_is_due(route, redis_server, start_service, connect):
    keys = {"ADPICK_ADMIN_KEY": "admin-key-of-the-test", "ADPICK_READ_KEY": "read-key-of-the-test"}
    service = start_service("--redis-url", redis_server.url, *PATIENT, env=keys)
    home, reader = (
        connect(service.url, headers={"Authorization": f"Bearer {key}"}) for key in keys.values()
    )
    mail(home)
    with redis_server.client() as redis:
        before = redis.hget(MEMORY, "pages")
        accepted(reader.http.get(home.path + route))
        wait_for(lambda: redis.hget(MEMORY, "pages") != before, "a review")


@pytest.mark.parametrize("refusal", [("maxmemory", 1), ("min-replicas-to-write", 1)])
def test_statistics_answer_while_redis_takes_no_review(
    refusal, redis_server, start_service, connect
):
    home = connect(start_service("--redis-url", redis_server.url, *PATIENT).url)
    mail(home)
    with redis_server.client() as redis:
        before = redis.hget(MEMORY, "pages")
        redis.config_set(*refusal)
        assert home.get()["totals"]["successes"] == 200
        accepted(home.http.get(f"{home.path}/context"))
        assert redis.hget(MEMORY, "pages") == before
