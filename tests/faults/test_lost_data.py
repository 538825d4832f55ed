"""Redis comes back with less than the workers saw."""

import shutil
import subprocess

import pytest

from harness.servers import wait_for
from harness.topologies import Sentinels
from tests.caller import Caller
from tests.faults.observing import DEADLINE, metrics, select_degraded, wait_until_writable


def come_back_with(redis, backup_file, *placements):
    """Restores a backup as docs/operations.md says to, or nothing."""
    redis.kill()
    shutil.rmtree(redis.folder / "appendonlydir")
    if backup_file:
        shutil.copy(backup_file, redis.folder / "appendonly.aof")
    redis.start()
    for placement in placements:
        wait_until_writable(placement)


@pytest.fixture
def backup(redis, tmp_path):
    if shutil.which("redis-cli") is None:
        pytest.skip("needs redis-cli on PATH")

    def take():
        with redis.client() as client:
            client.config_set("repl-diskless-sync-delay", 0)
        command = ["redis-cli", "-p", str(redis.port), "--rdb", str(tmp_path / "backup.rdb")]
        subprocess.run(command, check=True, capture_output=True)
        return tmp_path / "backup.rdb"

    return take


def test_named_placements_are_not_relearnt_on_an_empty_redis(redis, home, elsewhere):
    stored = elsewhere.decide("a")
    redis.kill()
    held = select_degraded(home, 1)[0]["decision_id"]
    come_back_with(redis, None, home, elsewhere)
    for replica in (home, elsewhere):
        assert replica.try_select(ads=["a"]).status_code == 404
        assert replica.try_reward(stored, 1).status_code == 410
        assert replica.try_reward(held, 1).status_code == 410
    home.put(ads=["a"])
    assert home.counts() == {"a": (0, 0, 0)}


@pytest.mark.parametrize("name", ["default", "named"])
def test_replicas_agree_on_new_decision_ids_after_an_empty_redis(name, deployment):
    one, other = Caller(deployment.http, name), Caller(deployment.other_http, name)
    one.put()
    old = [one.decide("a"), other.decide("a")]
    come_back_with(deployment.redis, None, one, other)
    if name != "default":
        one.put()
    assert other.reward(one.decide("a"), 1) == "recorded"
    assert one.reward(other.decide("a"), 1) == "recorded"
    assert {one.try_reward(each, 1).status_code for each in old} == {410}
    assert one.counts() == other.counts() == {"a": (2, 0, 0)}


def test_workers_forget_what_a_restore_undid(redis, backup, home, elsewhere):
    kept, still_open = home.decide("a"), home.decide("a")
    home.reward(kept, 1)
    saved = backup()

    undone = home.decide("b")
    home.reward(undone, 1)
    home.reward(still_open, 1)
    home.put_ad("c", bid=1e9)
    home.put(unanswered="ignore")
    home.delete_ad("a")
    assert elsewhere.counts() == {"b": (1, 0, 0), "c": (0, 0, 0)}

    come_back_with(redis, saved, home, elsewhere)
    # A write first, so that Redis is again ahead of all that the other replica has seen.
    home.reward_ad("b", 0)
    for replica in (elsewhere, home):
        assert replica.counts() == {"a": (1, 0, 1), "b": (0, 1, 0)}
        assert replica.get()["unanswered"] == "miss"
    statuses = [elsewhere.reward(each, 1) for each in (kept, still_open, undone)]
    assert statuses == ["duplicate", "recorded", "recorded"]
    assert home.select(exclude=["b"])["ad"] == "a"
    assert home.counts() == {"a": (2, 0, 1), "b": (1, 1, 0)}


def test_a_restore_undoes_a_reset(redis, backup, home):
    before_reset = home.decide("a")
    saved = backup()
    home.reset()
    after_reset = home.decide("b")
    come_back_with(redis, saved, home)
    assert home.try_reward(after_reset, 1).status_code == 410
    assert home.reward(before_reset, 1) == "recorded"
    assert home.counts() == {"a": (1, 0, 0), "b": (0, 0, 0)}


def losses(service, placement):
    return service.log.count(f"Redis has lost writes to the placement {placement.name}\n")


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda home: home.reward_ad("a", 1), id="a reward"),
        pytest.param(lambda home: home.put(unanswered="ignore"), id="a setting"),
        pytest.param(lambda home: home.delete_ad("a"), id="an ad's deletion"),
        pytest.param(lambda home: home.reset(), id="a reset"),
        pytest.param(lambda home: (home.delete(), home.put()), id="a new start"),
    ],
)
def test_a_lost_write_is_logged_once(write, deployment, backup, home, elsewhere):
    saved = backup()
    write(home)
    home.get()
    come_back_with(deployment.redis, saved, elsewhere)
    # So that Redis's version is again ahead of the one that the worker saw.
    elsewhere.decide("b")
    wait_until_writable(home)
    assert home.counts() == home.counts() == {"a": (0, 0, 0), "b": (0, 0, 1)}
    assert losses(deployment.service, home) == 1


def test_a_lost_placement_is_logged_even_if_it_was_made_again(deployment, home, elsewhere):
    worker = deployment.service.workers()[0]
    worker.suspend()
    try:
        come_back_with(deployment.redis, None, elsewhere)
        elsewhere.put()
    finally:
        worker.resume()
    wait_until_writable(home)
    assert home.counts() == {}
    assert losses(deployment.service, home) == 1


def test_what_was_meant_and_a_restart_are_no_losses(deployment, home, elsewhere):
    for change in (
        lambda: elsewhere.delete_ad("a"),
        elsewhere.reset,
        lambda: (elsewhere.delete(), elsewhere.put(ads=["a"])),
        deployment.redis.restart,
        elsewhere.delete,
    ):
        home.decide("a")
        change()
        for replica in (home, elsewhere):
            wait_until_writable(replica)
        home.try_select()
    assert losses(deployment.service, home) == 0


def test_a_primary_with_no_append_only_file_is_named_and_so_is_its_loss(
    needs_redis, start_service, connect, tmp_path
):
    """It is back before Sentinel notices, and its replica copies its empty state."""
    with Sentinels(tmp_path, count=1, down_after_ms=30_000) as sentinels:
        primary = sentinels.primary
        sentinels.call(primary, "CONFIG", "SET", "appendonly", "no")
        service = start_service("--redis-url", sentinels.url, *DEADLINE)
        assert "appendonly no" in service.log
        home = Caller(connect(service), "home")
        home.put(ads=["a"])
        assert home.reward(home.decide("a"), 1) == "recorded"
        assert dict(metrics(home.http))["adpick_data_losses_total",] == 0

        come_back_with(primary, None, home)
        wait_for(lambda: not sentinels.call(sentinels.replica, "KEYS", "*{home}*"), "the replica")
        assert home.try_select().status_code == 404
        home.http.get("/placements/default").raise_for_status()
        assert losses(service, home) == losses(service, Caller(home.http, "default")) == 1
        assert metrics(home.http)["adpick_data_losses_total",] == 2
