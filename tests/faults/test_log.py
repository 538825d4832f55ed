"""The decision log agrees with the counts through faults, and stays within its memory."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness.servers import wait_for
from tests.caller import Caller
from tests.faults.observing import DEADLINE, metrics, select_degraded, wait_until_writable
from tests.faults.outages import down, full
from tests.logs import events_as_reported, kinds, log_page, read_log

# Only a command that stores selections, or a reward by decision id, names a block's key.
WRITE = b":block:"
MEGABYTE = 1 << 20


@pytest.fixture
def home(home):
    """Its log starts with two events, which also load the scripts."""
    home.put(log_megabytes=1)
    home.reward(home.decide("b"), 0)
    return home


@pytest.fixture
def cut_off(redis, home, start_service, connect):
    """The placement through a worker that has lost Redis, and a function that mends that."""
    with redis.client() as client:
        client.execute_command("ACL", "SETUSER", "cut", "reset", "on", ">x", "~*", "+@all")
        url = redis.url.replace("//", "//cut:x@")
        worker = Caller(connect(start_service("--redis-url", url, *DEADLINE)), home.name)

        def cut():
            worker.get()
            client.execute_command("ACL", "SETUSER", "cut", "-@scripting")
            return worker

        yield cut, lambda: client.execute_command("ACL", "SETUSER", "cut", "+@all")


def wait_for_events(home, count):
    """Returns those after the first two."""
    wait_for(lambda: len(log_page(home)["events"]) >= 2 + count, "the events")
    return events_as_reported(home)[2:]


def test_a_selection_and_a_reward_that_are_sent_again_are_there_once(deployment, home):
    deployment.proxy.intercept(WRITE, hang_up=True)
    decision_id = select_degraded(home, 1)[0]["decision_id"]
    wait_until_writable(home)
    home.get()
    deployment.proxy.intercept(WRITE, hang_up=True)
    assert home.try_reward(decision_id, 1).status_code == 503
    wait_until_writable(home)
    assert home.reward(decision_id, 1) == "duplicate"
    events = wait_for_events(home, 2)
    assert kinds(events) == [("selection", 1), ("reward", 0)]
    assert {event["decision_id"] for event in events} == {decision_id}


def test_a_selection_that_is_taken_back_gets_a_withdrawal(deployment, home):
    home.put(campaigns=[{"id": "sold", "cpm": 4}], ads=[{"id": "a", "campaign": "sold"}])
    home.put_ad("a", max_selections=5)
    deployment.proxy.intercept(WRITE, hang_up=True)
    assert home.try_select(ads=["a"]).status_code == 204
    wait_until_writable(home)
    selection, withdrawal = events = wait_for_events(home, 2)
    assert kinds(events) == [("selection", 1), ("withdrawal", -1)]
    assert (withdrawal["decision_id"], withdrawal["revenue"]) == (selection["decision_id"], -0.004)


def test_a_refused_commit_leaves_nothing(home, elsewhere):
    # After another replica's selection, one that was drawn ahead is refused and drawn again.
    replies = [replica.select() for _ in range(5) for replica in (home, home, home, elsewhere)]
    logged = [event["decision_id"] for event in events_as_reported(home)[2:]]
    assert logged == [reply["decision_id"] for reply in replies]


@pytest.mark.parametrize("outage", [down, full])
def test_held_selections_come_with_their_own_time(outage, redis, home):
    home.put(context=["device"])
    with outage(redis):
        replies = select_degraded(home, 3, context={"device": "phone"})
        ended = datetime.now(UTC)
    wait_until_writable(home)
    for reply, event in zip(replies, wait_for_events(home, 3), strict=True):
        assert (event["decision_id"], event["degraded"]) == (reply["decision_id"], True)
        assert datetime.fromisoformat(event["time"]) <= ended
        assert event["context"] == {"device": "phone"}


def test_outcomes_that_come_before_their_held_selections(home, cut_off):
    cut, mend = cut_off
    clicked, withdrawn, _ = select_degraded(cut(), 3)
    home.reward(clicked["decision_id"], 1)
    home.withdraw(withdrawn["decision_id"])
    assert kinds(wait_for_events(home, 2)) == [("reward", 1), ("withdrawal", 0)]
    mend()
    assert kinds(wait_for_events(home, 5)[2:]) == [("selection", n) for n in (0, 0, 1)]


def test_selections_that_are_held_across_a_reset_keep_their_ids(home, cut_off):
    cut, mend = cut_off
    (reply,) = select_degraded(cut(), 1)
    home.reset()
    mend()
    assert wait_for_events(home, 1)[0]["decision_id"] == reply["decision_id"]


def test_selections_that_were_held_with_the_log_off_are_missed(home, cut_off):
    cut, mend = cut_off
    home.put(log_megabytes=0)
    select_degraded(cut(), 3)
    home.put(log_megabytes=1)
    after = log_page(home)["next"]
    mend()
    assert wait_for(lambda: log_page(home, after=after)["missed"], "the gap") == 3
    home.select()
    events, missed, _ = read_log(home, after)
    assert (kinds(events), missed) == ([("selection", 1)], 3)


def test_selections_that_are_stored_with_the_log_off_leave_no_key(redis, home, cut_off):
    cut, mend = cut_off
    select_degraded(cut(), 3)
    home.put(log_megabytes=0)
    mend()
    wait_for(lambda: home.get()["totals"]["selections"] == 4, "the selections")
    with redis.client() as client:
        assert client.keys(f"*{home.name}*log*") == []


def test_a_worker_that_has_not_heard_that_it_is_on_draws_again(deployment, home, elsewhere):
    home.put(log_megabytes=0)
    # With a reward since its last selection, the worker fetches the counts before it draws.
    home.reward_ad("a", 1)
    fetching = deployment.proxy.intercept(b",[],", hang_up=False)
    with ThreadPoolExecutor(1) as thread:
        selecting = thread.submit(home.select)
        fetching.wait_until_caught()
        elsewhere.put(log_megabytes=1)
        after = log_page(elsewhere)["next"]
        fetching.released.set()
    events, missed, _ = read_log(home, after)
    assert ([it["decision_id"] for it in events], missed) == (
        [selecting.result()["decision_id"]],
        0,
    )


def test_a_cursor_leads_on_after_redis_has_lost_writes(redis, home):
    """As after a failover to a replica that was behind: the events' numbers come again."""
    with redis.client() as client:
        keys = client.keys(f"adpick:{{{home.name}}}*")
        earlier = {key: client.dump(key) for key in keys}
        home.select_batch({}, {}, {})
        cursors = [log_page(home, limit=limit)["next"] for limit in (2, 3, 5)]
        for key, dump in earlier.items():
            client.restore(key, 0, dump, replace=True)
    replies = [home.select() for _ in range(4)]
    for after in cursors:
        events, missed, _ = read_log(home, after)
        assert [event["decision_id"] for event in events] == [it["decision_id"] for it in replies]
        assert missed == 0


def test_a_full_redis_can_still_be_read(redis, home):
    with full(redis):
        assert len(log_page(home)["events"]) == 2


def test_a_user_without_streams_does_all_else_and_is_told_why_not_this(
    redis, start_service, connect
):
    with redis.client() as client:
        rights = ("~*", "+@all", "-@stream")
        client.execute_command("ACL", "SETUSER", "plain", "reset", "on", ">x", *rights)
        service = start_service("--redis-url", redis.url.replace("//", "//plain:x@"), *DEADLINE)
        home = Caller(connect(service), "no-streams")
        home.put(ads=["a"], log_megabytes=0)
        assert home.reward(home.decide("a"), 1) == "recorded"
        assert log_page(home)["enabled"] is False
        refusal = home.try_put(log_megabytes=1, ads=["new"])
        assert refusal.status_code == 409 and "+@stream" in refusal.json()["detail"]
        assert (home.get()["log_megabytes"], [*home.ads()]) == (0, ["a"])

        client.execute_command("ACL", "SETUSER", "plain", "+@stream")
        home.put(log_megabytes=1)
        after = log_page(home)["next"]
        client.execute_command("ACL", "SETUSER", "plain", "-xadd")
        assert home.reward(home.decide("a"), 1) == "recorded"
        assert (home.counts()["a"], read_log(home, after)[:2]) == ((2, 0, 0), ([], 2))


def fill(home, megabytes, batch, candidates):
    """Writes about that much, as holdouts' lists of ids that hardly compress."""
    rng = random.Random(0)
    ads = [rng.randbytes(50).hex() for _ in range(1_000)]
    home.put(ads=ads, holdout=0.5)
    for _ in range(int(megabytes * MEGABYTE / (batch * candidates * 27))):
        home.select_batch(*[{"ads": rng.sample(ads, candidates)} for _ in range(batch)])


def log_bytes(redis, home):
    with redis.client() as client:
        return sum(client.memory_usage(key, samples=0) for key in client.keys(f"*{home.name}*log*"))


@pytest.mark.parametrize(("batch", "candidates"), [(4, 40), (40, 40)])
def test_its_memory_stays_within_a_tenth_of_the_setting(batch, candidates, redis, home):
    fill(home, 2, batch, candidates)
    assert log_bytes(redis, home) == pytest.approx(MEGABYTE, rel=0.1)
    home.delete()
    assert log_bytes(redis, home) == 0


def test_it_leaves_room_in_a_redis_that_is_smaller_than_its_setting(redis, home):
    home.put(log_megabytes=1_000)
    fill(home, 0, 40, 40)
    with redis.client() as client:
        most = int((client.info("memory")["used_memory"] + MEGABYTE) / 0.9)
        client.config_set("maxmemory", most)
        degraded = metrics(home.http)["adpick_degraded_selections_total",]
        fill(home, 4, 40, 40)
        assert metrics(home.http)["adpick_degraded_selections_total",] == degraded
        assert 0 < log_bytes(redis, home) < 2 * MEGABYTE


def test_the_metric_rises_before_a_reader_misses_anything(home):
    def unread():
        return metrics(home.http)["adpick_log_unread_share", home.name]

    after = read_log(home)[2]
    fill(home, 0.7, 40, 40)
    assert 0.5 < wait_for(unread, "the series") < 0.9
    assert read_log(home, after)[1] == unread() == 0
