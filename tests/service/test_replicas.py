"""Two service processes on one Redis."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from adpick.store import lua
from harness.servers import wait_for
from tests.proxy import Proxy, collide


@pytest.fixture
def proxies(redis_server):
    with Proxy(redis_server.port) as first, Proxy(redis_server.port) as second:
        yield first, second


@pytest.fixture
def replicas(proxies, start_service, connect):
    options = ("--seed", "1", "--redis-deadline-ms", "10000")
    services = [start_service("--redis-url", proxy.url, *options) for proxy in proxies]
    first, second = (connect(service.url) for service in services)
    first.put()
    return first, second


@pytest.fixture
def at_once(replicas, proxies):
    """Shares out copies of a call. Neither replica hears from Redis until both have called it."""

    def run(copies, call):
        calls = [partial(call, replicas[copy % 2]) for copy in range(copies)]
        return collide(calls, [proxy.intercept(b"{home}", hang_up=False) for proxy in proxies])

    return run


def test_fifty_copies_of_a_reward_count_once(replicas, at_once):
    decision = replicas[0].decide("a")
    statuses = at_once(50, lambda replica: replica.reward(decision, 1))
    assert Counter(statuses) == {"recorded": 1, "duplicate": 49}
    assert replicas[1].counts() == {"a": (1, 0, 0)}


def test_a_new_ad_joins_once_when_both_meet_it(replicas, at_once):
    # Both hold the placement as it is without the ad.
    assert [replica.select() for replica in replicas] == [None, None]
    decisions = at_once(20, lambda replica: replica.decide("new"))
    assert {replicas[0].reward(decision, 1) for decision in decisions} == {"recorded"}
    assert replicas[1].counts() == {"new": (20, 0, 0)}


@pytest.mark.parametrize("step", [lua.SYNC, lua.EDIT], ids=["after its read", "after its write"])
def test_a_put_that_a_delete_interrupts_succeeds(replicas, proxies, step):
    one, other = replicas
    held = proxies[0].intercept(step.sha, hang_up=False)
    with ThreadPoolExecutor(1) as pool:
        putting = pool.submit(one.try_put, ads=["a", "b"])
        held.wait_until_caught()
        other.delete()
        held.released.set()
    assert putting.result().status_code == 200
    assert other.ads().keys() == {"a", "b"}


def test_a_put_succeeds_while_its_own_replica_deletes(replicas, proxies):
    one, other = replicas
    # A script's first call carries its source, and later ones only its hash.
    deletion = proxies[0].intercept(lua.DELETE_PLACEMENT.source[-100:], hang_up=False)
    with ThreadPoolExecutor(2) as pool:
        deleting = pool.submit(one.http.delete, one.path)
        deletion.wait_until_caught()
        proxies[0].intercept(lua.SYNC.sha, hang_up=False).released.set()
        putting = pool.submit(one.try_put, ads=["a", "b"])
        wait_for(lambda: not proxies[0].armed, "the PUT to read the placement")
        deletion.released.set()
    assert (deleting.result().status_code, putting.result().status_code) == (204, 200)
    assert other.ads().keys() == {"a", "b"}


def test_one_seed_gives_each_its_own_stream(replicas):
    replicas[0].put(ads=list(range(100)), unanswered="ignore")
    first, second = ([replica.select()["ad"] for _ in range(20)] for replica in replicas)
    assert sum(a == b for a, b in zip(first, second, strict=True)) <= 3


def test_each_sees_at_once_what_the_other_acknowledged(replicas):
    one, other = replicas
    one.put(ads=["a", "b"])
    other.select()
    one.put_ad("a", status="paused")
    assert other.select(exclude=["b"]) is None
    # Between two of the other's requests, the ads trade slots.
    one.delete_ad("b")
    one.delete_ad("a")
    one.put(ads=["a", "b"])
    one.put_ad("b", status="paused")
    assert other.select()["ad"] == "a"
    assert other.counts() == {"a": (0, 0, 1), "b": (0, 0, 0)}
    one.reset()
    assert other.reward(one.decide("a"), 1) == "recorded"
    one.delete()
    assert other.try_select().status_code == 404


def test_a_draw_from_counts_that_have_changed_is_neither_answered_nor_stored(replicas):
    one, other = replicas
    one.put(ads=["a", "b"])
    one.put_ad("b", prior={"failures": 1e9})
    decisions = [other.select()["decision_id"] for _ in range(3)]
    one.put_ad("a", prior={"failures": 1e12})
    one.put_ad("b", prior={})
    decisions += [other.select()["decision_id"] for _ in range(2)]
    assert one.counts() == {"a": (0, 0, 3), "b": (0, 0, 2)}
    assert {one.reward(decision, 1) for decision in decisions} == {"recorded"}
    assert one.counts() == {"a": (3, 0, 0), "b": (2, 0, 0)}
