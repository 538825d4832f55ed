"""Under Sentinel, a reward is acknowledged only once no failover can lose it."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from adpick.store.transport.agreement import Agreement, judge_sentinels
from adpick.store.transport.wire import round_trip
from harness.servers import wait_for
from harness.topologies import Sentinels
from tests.caller import Caller
from tests.faults.linking import APPEND, linked
from tests.faults.observing import DEADLINE, assert_unavailable, wait_until_writable
from tests.logs import events_as_reported, read_log


@pytest.fixture
def deploy(needs_redis, start_service, connect, tmp_path):
    """Gives one Sentinel over a primary and its replicas, and a placement with the ad a."""
    with ExitStack() as servers:

        def deploy(replicas=1):
            sentinels = Sentinels(tmp_path, count=1, replicas=replicas, down_after_ms=30_000)
            servers.enter_context(sentinels)
            home = Caller(connect(start_service("--redis-url", sentinels.url, *DEADLINE)), "home")
            home.put(ads=["a"])
            wait_until_writable(home)
            return sentinels, home

        yield deploy


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_planned_failover_loses_no_acknowledged_reward(replicas, deploy):
    sentinels, home = deploy(replicas)
    acknowledged = []

    def click():
        decision = home.decide("a")
        if home.try_reward(decision, 1).is_success:
            acknowledged.append(decision)
        return True

    click()
    sentinels.ask("FAILOVER")
    wait_for(lambda: click() and sentinels.has_failed_over(), "the failover")
    sentinels.primary.kill()
    wait_until_writable(home)
    assert {home.reward(decision, 1) for decision in acknowledged} == {"duplicate"}


def test_neither_a_reward_nor_its_retry_is_answered_before_the_replica_has_it(
    deploy, start_service, connect
):
    sentinels, home = deploy()
    elsewhere = Caller(connect(start_service("--redis-url", sentinels.url, *DEADLINE)), "home")
    assert elsewhere.reward(elsewhere.decide("a"), 0) == "recorded"
    decision = home.decide("a")
    sentinels.replica.freeze()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(home.try_reward, decision, 1)
        wait_for(lambda: elsewhere.counts()["a"][0] == 1, "the primary to have the reward")
        assert home.select()["degraded"] is False
        # It writes nothing, on a connection that never has.
        assert "replica" in assert_unavailable(elsewhere.try_reward(decision, 1))
        assert "replica" in assert_unavailable(first.result())
        assert "replica" in assert_unavailable(elsewhere.try_convert(decision, "order"))
    sentinels.replica.thaw()
    wait_until_writable(home)
    assert home.reward(decision, 1) == "duplicate"


def test_a_reader_of_the_log_sees_nothing_that_a_failover_could_lose(deploy):
    sentinels, home = deploy()
    home.put(log_megabytes=1)
    home.select()
    before, _, after = read_log(home)
    sentinels.replica.freeze()
    home.select()
    assert "replica" in assert_unavailable(home.http.get(f"{home.path}/log"))
    sentinels.replica.thaw()
    wait_until_writable(home)
    sentinels.wait_until_copied(sentinels.primary, sentinels.replica)
    sentinels.ask("FAILOVER")
    wait_for(sentinels.has_failed_over, "the failover")
    sentinels.primary.kill()
    wait_until_writable(home)
    home.select()
    later, missed, _ = read_log(home, after)
    assert (len(later), missed) == (2, 0) and before + later == events_as_reported(home)


def test_a_primary_that_lost_its_last_replica_carries_on_once_it_is_confirmed(
    deploy, start_service, connect
):
    sentinels, home = deploy()
    decision = home.decide("a")
    sentinels.freeze(True)
    sentinels.replica.kill()
    # Past the grace, so that only the silence of the Sentinels keeps it in doubt.
    until = time.monotonic() + 5
    while time.monotonic() < until:
        assert "primary" in assert_unavailable(home.try_reward(decision, 1))
        assert home.select()["degraded"] is False
        time.sleep(0.2)
    sentinels.freeze(False)
    wait_until_writable(home)
    home.reward(decision, 1)
    assert home.counts()["a"][0] == 1

    newcomer = Caller(connect(start_service("--redis-url", sentinels.url, *DEADLINE)), "home")
    assert newcomer.reward(newcomer.decide("a"), 1) == "recorded"


def test_losing_one_of_two_replicas_fails_no_reward(deploy):
    sentinels, home = deploy(replicas=2)
    sentinels.replica.kill()
    assert {home.reward(home.decide("a"), 1) for _ in range(20)} == {"recorded"}


async def test_a_healthy_replica_is_not_doubted_at_the_turn_of_a_second(
    needs_redis, tmp_path, monkeypatch
):
    """Redis can then report a lag of -1."""

    async def at_the_turn(connection, commands):
        replies = await round_trip(connection, commands)
        return [
            re.sub(rb"lag=\d+", b"lag=-1", each) if isinstance(each, bytes) else each
            for each in replies
        ]

    with Sentinels(tmp_path, count=1, down_after_ms=30_000) as sentinels:
        async with linked(sentinels.url) as link:
            assert await link.run(APPEND, [b"list"], 1, replicated=True) == 1
            monkeypatch.setattr("adpick.store.transport.replicas.round_trip", at_the_turn)
            assert await link.run(APPEND, [b"list"], 1, replicated=True) == 2


def view(port, epoch, flags="master"):
    return {
        "ip": "h",
        "port": port,
        "config-epoch": epoch,
        "flags": flags,
        "num-other-sentinels": 2,
    }


US, REPLACING_US = view(1, epoch=5), view(1, 5, "master,failover_in_progress")


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        pytest.param([US, US, US], Agreement.ALL, id="all three"),
        pytest.param([US], Agreement.ENOUGH, id="the only one in the URL"),
        pytest.param([US, US, None], Agreement.ENOUGH, id="one silent"),
        pytest.param([US, None, None], Agreement.TOO_FEW, id="two silent"),
        pytest.param([US, US, REPLACING_US], Agreement.TOO_FEW, id="one is replacing it"),
        pytest.param([US, US, view(2, 6)], Agreement.TOO_FEW, id="one knows a successor"),
        pytest.param([US, US, view(2, 4)], Agreement.ENOUGH, id="one is behind"),
        pytest.param(
            [US, US, view(2, 5, "master,failover_in_progress")],
            Agreement.ENOUGH,
            id="the one that promoted it is still moving the replicas over",
        ),
    ],
)
def test_what_the_sentinels_must_say_to_confirm_a_primary(views, expected):
    assert judge_sentinels(views, ("h", 1)) is expected
