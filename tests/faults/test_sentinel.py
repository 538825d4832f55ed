"""Redis Sentinel."""

from benchmarks import failover
from harness.servers import wait_for
from harness.topologies import Sentinels
from tests.caller import Caller
from tests.faults.observing import DEADLINE


def test_killing_the_primary_under_load_fails_no_select(security, start_service, tmp_path):
    """With passwords and TLS, and a primary that has carried on without its replica."""
    with Sentinels(tmp_path, security, down_after_ms=2_000) as sentinels:
        service = start_service(env={"ADPICK_REDIS_URL": sentinels.url})
        books, stored = failover.run(service.url, sentinels, "lag", rewards=500)
        lost = books.acknowledged - stored
    assert books.failed_selects == 0
    assert books.degraded > 0
    assert not stored - books.acknowledged
    # The workers report what the new primary has, not what they saw on the old one.
    assert 0 < lost.total() < books.acknowledged.total() - 500
    assert "hunter2" not in service.log and "swordfish" not in service.log
    assert "Traceback" not in service.log


def test_workers_leave_a_replaced_primary_that_still_takes_writes(
    needs_redis, start_service, connect, tmp_path
):
    with Sentinels(tmp_path, count=1, down_after_ms=30_000) as sentinels:
        home = Caller(connect(start_service("--redis-url", sentinels.url, *DEADLINE)), "home")
        home.put(ads=["a"])
        sentinels.wait_until_copied(sentinels.primary, sentinels.replica)
        # Sentinel can no longer demote it or hang up on its clients, as behind a partition.
        sentinels.call(sentinels.primary, "ACL", "SETUSER", "default", "-multi", "-exec")
        sentinels.call(sentinels.primary, "ACL", "SETUSER", "default", "-slaveof", "-replicaof")
        sentinels.call(sentinels.primary, "ACL", "SETUSER", "default", "-client|kill")
        sentinels.ask("FAILOVER")
        wait_for(sentinels.has_failed_over, "the failover")

        def reaches_the_new_primary():
            home.select()
            return sentinels.call(sentinels.replica, "KEYS", "*:block:*")

        wait_for(reaches_the_new_primary, "a selection on the new primary")
        assert sentinels.call(sentinels.primary, "ROLE")[0] == b"master"
