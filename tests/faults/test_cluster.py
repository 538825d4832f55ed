"""Redis Cluster, with a password and TLS. tests/api runs the whole API on one too."""

import asyncio
import re
from contextlib import ExitStack
from itertools import count
from uuid import uuid4

import httpx
import pytest

from adpick.errors import UnusableStore
from adpick.store import check_store
from adpick.store.transport.link import Link
from benchmarks.faults.traffic import Traffic, create, stored_rewards, stored_selections
from harness.servers import Service, wait_for
from harness.topologies import Cluster
from tests.caller import Caller
from tests.faults.linking import APPEND, linked
from tests.faults.observing import (
    DEADLINE,
    assert_unavailable,
    select_degraded,
    unanswered,
    wait_until_writable,
)


@pytest.fixture(scope="module")
def cluster(security, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), security, spare=True) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def service(cluster, tmp_path_factory):
    environment = {"ADPICK_REDIS_URL": cluster.url}
    with Service(tmp_path_factory.mktemp("service"), *DEADLINE, env=environment) as service:
        yield service
    assert "hunter2" not in service.log
    assert "Traceback" not in service.log and "ERROR" not in service.log


@pytest.fixture
def by_shard(cluster, service):
    """A new placement on each primary."""
    placements, prefix = {}, uuid4().hex
    with httpx.Client(base_url=service.url, timeout=60, trust_env=False) as http:
        for number in count():
            name = f"{prefix}-{number}"
            placements.setdefault(cluster.owner(name), Caller(http, name))
            if len(placements) == 3:
                break
        for placement in placements.values():
            wait_until_writable(placement)
        for placement in placements.values():
            placement.put(ads=["a", "b"])
        yield placements


def test_each_placement_lives_on_one_shard(cluster, by_shard):
    for owner, placement in by_shard.items():
        placement.reward(placement.decide("a"), 1)
        pattern = f"*{{{placement.name}}}*"
        assert [node for node in by_shard if cluster.call(node, "KEYS", pattern)] == [owner]


async def test_one_shard_that_may_evict_is_refused(cluster):
    for node in cluster.primaries:
        cluster.call(node, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        try:
            with pytest.raises(UnusableStore, match="maxmemory-policy allkeys-lru"):
                await check_store(cluster.url)
        finally:
            cluster.call(node, "CONFIG", "SET", "maxmemory-policy", "noeviction")


@pytest.mark.parametrize("faults", [["kill"], ["kill", "freeze"]], ids=" and ".join)
def test_shards_that_are_away_leave_the_others_healthy(faults, by_shard):
    """The dead node makes workers ask for the layout, which the frozen one never gives."""
    held = {}
    with ExitStack() as repairs:
        for fault in faults:
            node, stranded = by_shard.popitem()
            getattr(node, fault)()
            repairs.callback(node.start if fault == "kill" else node.thaw)
            held[stranded] = select_degraded(stranded, 5)
            assert_unavailable(stranded.try_reward(held[stranded][0]["decision_id"], 1))
        for _ in range(100):
            for placement in by_shard.values():
                reply = placement.select()
                assert reply["degraded"] is False
                assert placement.reward(reply["decision_id"], 1) == "recorded"
    for stranded, replies in held.items():
        wait_until_writable(stranded)
        # The worker held the reward that it refused.
        expected, clicked = unanswered(replies), replies[0]["ad"]
        expected[clicked] = (1, 0, expected[clicked][2] - 1)
        wait_for(lambda s=stranded, e=expected: s.counts() == e, "what was held")


def migrate_amid_commands(cluster, name):
    """Leaves the slot half moved until Redis has turned a command away."""
    source = cluster.owner(name)

    def redirections():
        return re.findall(
            rb"_(?:ASK|TRYAGAIN):count=\d+", cluster.call(source, "INFO", "errorstats")
        )

    before = redirections()
    cluster.migrate(name, lambda: wait_for(lambda: redirections() != before, "a redirection"))


def test_nothing_is_lost_or_fails_while_slots_migrate_under_load(cluster, service, by_shard):
    names = [placement.name for placement in by_shard.values()]
    create(service.url, names)
    with Traffic(service.url, names) as traffic:
        for name in names * 2:
            traffic.wait_for_rewards(100)
            migrate_amid_commands(cluster, name)
        traffic.wait_for_rewards(100)
    assert traffic.books.failed_selects == 0
    assert stored_rewards(service.url, names) == traffic.books.acknowledged
    assert stored_selections(service.url, names) == traffic.books.decisions


def test_no_script_is_cut_short_by_a_migration(cluster, by_shard):
    """Redis stops a script at the first key that is missing from a slot on the move."""
    _, placement = by_shard.popitem()
    decision = placement.decide("a")
    resets = []

    def reset_once():
        if not resets:
            resets.append(placement.http.post(f"{placement.path}/reset"))

    cluster.migrate(placement.name, reset_once)
    assert_unavailable(resets[0])
    assert placement.reward(decision, 1) == "recorded"
    assert placement.counts()["a"] == (1, 0, 0)


def test_a_stalled_migration_is_an_outage_of_that_placement_alone(cluster, by_shard):
    _, moving = by_shard.popitem()
    held = []

    def serve():
        held.extend(select_degraded(moving, 3))
        # Refused at once, where a wait would end in "did not answer".
        assert "slot" in assert_unavailable(moving.try_reward_ad("a", 1))
        assert not any(placement.select()["degraded"] for placement in by_shard.values())

    cluster.migrate(moving.name, serve)
    wait_until_writable(moving)
    assert moving.counts() == unanswered(held)


async def test_commands_keep_their_order_through_a_migration(cluster):
    key, replies = b"{moving}", []
    async with linked(cluster.url) as link:
        await link.run(APPEND, [key], -1)
        migrating = asyncio.ensure_future(
            asyncio.to_thread(migrate_amid_commands, cluster, "moving")
        )
        while not migrating.done():
            replies.append(link.run(APPEND, [key], len(replies)))
            await asyncio.sleep(0.001)
        await asyncio.gather(migrating, *replies)
        stored = await link.command("LRANGE", key, 1, -1)
    assert list(map(int, stored)) == list(range(len(replies)))


def test_a_promoted_replica_takes_over(cluster, by_shard):
    primary, placement = by_shard.popitem()
    replica = cluster.replicate(primary)
    first = placement.select()
    cluster.wait_until_copied(primary, replica)
    primary.kill()
    held = select_degraded(placement, 5)
    cluster.call(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    wait_until_writable(placement)
    assert placement.counts() == unanswered([first, *held])
    assert placement.reward(first["decision_id"], 1) == "recorded"

    # Hands the slots back, for the tests that follow.
    primary.start()
    wait_for(lambda: cluster.call(primary, "ROLE")[0] == b"slave", "the old primary to rejoin")
    cluster.wait_until_copied(replica, primary)
    cluster.call(primary, "CLUSTER", "FAILOVER", "TAKEOVER")
    wait_for(lambda: cluster.call(replica, "ROLE")[0] == b"slave", "the replica to step down")
    wait_for(lambda: cluster.owner(placement.name) is primary, "the nodes to agree")
    wait_until_writable(placement)
    assert placement.get()["totals"] == {"selections": 6, "successes": 1, "failures": 0}


def test_a_reward_waits_for_its_shards_replica(cluster, by_shard):
    primary, placement = by_shard.popitem()
    replica = cluster.replicate(primary)
    cluster.wait_until_copied(primary, replica)
    # Another shard may have just lost this replica.
    for each in (placement, *by_shard.values()):
        wait_until_writable(each)
    decision = placement.decide("a")
    replica.freeze()
    try:
        assert "replica" in assert_unavailable(placement.try_reward(decision, 1))
        assert placement.select()["degraded"] is False
        for other in by_shard.values():
            assert other.reward(other.decide("a"), 1) == "recorded"
        # The other primaries confirm it, and it carries on alone.
        wait_until_writable(placement)
        assert placement.reward(decision, 1) == "duplicate"
    finally:
        replica.thaw()


def test_a_primary_carries_on_when_its_replica_is_taken_out_of_the_cluster(cluster, by_shard):
    """Workers may still list that node, which now knows of no primary at all."""
    primary, placement = by_shard.popitem()
    replica = cluster.replicate(primary)
    cluster.wait_until_copied(primary, replica)
    wait_until_writable(placement)
    cluster.call(replica, "CLUSTER", "RESET")
    wait_until_writable(placement)
    assert placement.reward(placement.decide("a"), 1) == "recorded"


async def test_a_link_closes_at_whatever_moment(cluster):
    for turns in range(40):
        link = Link(cluster.url, 60)
        await link.open(b"any")
        for _ in range(turns):
            await asyncio.sleep(0)
        _, hanging = await asyncio.wait([asyncio.ensure_future(link.close())], timeout=10)
        assert not hanging
