"""A Redis that will not do what it is asked: for want of a user's rights, or of a disk."""

import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest

from adpick.errors import UnusableStore
from adpick.store import check_store
from harness.servers import RedisServer, wait_for
from harness.topologies import Cluster, Sentinels
from tests.caller import Caller
from tests.faults.observing import DEADLINE, assert_unavailable, wait_until_writable

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"


def documented_acl():
    [line] = re.findall(r"^ACL SETUSER adpick .*", MANUAL.read_text("utf-8"), re.MULTILINE)
    return shlex.split(line)


def logged_in(url):
    return url.replace("//", "//adpick:PASSWORD@")


@pytest.mark.parametrize("topology", ["one server", "Sentinel", "Cluster"])
def test_the_documented_acl_is_enough(topology, needs_redis, start_service, connect, tmp_path):
    with ExitStack() as running:
        if topology == "Cluster":
            cluster = running.enter_context(Cluster(tmp_path))
            url, servers = cluster.url, cluster.primaries
        elif topology == "Sentinel":
            sentinels = running.enter_context(Sentinels(tmp_path, count=1))
            sentinels.add_user("watcher", "on", ">x", "+sentinel|masters")
            url = sentinels.url + "/1?sentinel_username=watcher&sentinel_password=x"
            servers = [sentinels.primary]
        else:
            servers = [running.enter_context(RedisServer(tmp_path))]
            url = servers[0].url + "/1"
        clients = [running.enter_context(server.client()) for server in servers]
        for client in clients:
            client.execute_command(*documented_acl())

        service = start_service("--redis-url", logged_in(url), *DEADLINE)
        home = Caller(connect(service), "home")
        home.put(ads=["a", "b"], context=["device"], holdout=0.1)
        home.put_ad("a", bid=2, max_daily_selections=100)
        assert home.reward(home.decide("new"), 1) == home.reward_ad("a", 0) == "recorded"
        assert home.withdraw(home.decide("b")) == "recorded"
        assert home.counts() == {"a": (0, 1, 0), "b": (0, 0, 0), "new": (1, 0, 0)}
        home.select(count=2, context={"device": "phone"})
        pages = ("history", "overview", "context", "lift", "report")
        for path in ("/readyz", "/placements", *(f"{home.path}/{page}" for page in pages)):
            home.http.get(path).raise_for_status()
        home.delete_ad("b")
        home.reset()
        home.delete()
        service.stop()
        assert [entry for client in clients for entry in client.acl_log()] == []


@pytest.mark.parametrize(
    ("withheld", "named"),
    [
        ("-@scripting", "scripts"),
        ("-evalsha", "evalsha"),
        ("-time", "TIME"),
        ("-@bitmap", "BITFIELD"),
        ("-sadd", "SADD"),
        ("-@write", "HSET"),
        ("resetkeys", "adpick:*"),
    ],
)
async def test_a_user_who_lacks_a_right_is_refused_at_start_up(withheld, named, redis):
    with redis.client() as client:
        client.execute_command("ACL", "SETUSER", "adpick", "reset", "on", ">PASSWORD", "~*")
        client.execute_command("ACL", "SETUSER", "adpick", "+@all", withheld)
    with pytest.raises(UnusableStore, match="may not run") as raised:
        await check_store(logged_in(redis.url))
    assert named in str(raised.value) and "PASSWORD" not in str(raised.value)


def test_a_right_that_is_taken_away_later_gives_the_whole_error(redis, home):
    with redis.client() as client:
        client.execute_command("ACL", "SETUSER", "default", "-time")
    detail = assert_unavailable(home.try_reward_ad("a", 1))
    assert re.search(r"can't run this command|no permissions to run", detail)
    assert "user_script" not in detail


def test_a_disk_that_redis_cannot_write_to_is_named(deployment, redis, home):
    # A folder in the snapshot's place fails the save as a full disk does.
    obstacle = redis.folder / "dump.rdb"
    obstacle.unlink(missing_ok=True)
    obstacle.mkdir()
    with redis.client() as client:
        client.config_set("save", "3600 1")
        client.bgsave()
        wait_for(lambda: client.info()["rdb_last_bgsave_status"] == "err", "the save to fail")
        obstacle.rmdir()
        assert "disk is full" in assert_unavailable(home.try_reward_ad("a", 1))
        assert "disk is full" in deployment.service.log
        client.config_set("save", "")
    wait_until_writable(home)
