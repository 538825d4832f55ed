"""The decision log: its events, its cursors and its bounds."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.caller import accepted
from tests.logs import events_as_reported, kinds, log_page, read_log


@pytest.fixture
def home(home):
    home.put(log_megabytes=1)
    return home


def say(home, decision_id, **what):
    return accepted(home.http.post("/reward", json={"decision_id": decision_id, **what}))["status"]


def ids(things):
    return [each["decision_id"] for each in things]


def overflow(home):
    """Makes 1,500 selections, which take about 1.3 MB."""
    names, rng = [f"attribute{number}" for number in range(12)], random.Random(0)
    home.put(context=names)
    bodies = [{"context": {name: rng.randbytes(64).hex() for name in names}} for _ in range(1_500)]
    return [it for at in range(0, 1_500, 500) for it in home.select_batch(*bodies[at : at + 500])]


def test_a_selection_has_all_that_is_known_of_it(home):
    home.put(
        zones=["top"],
        context=["device", "member", "age"],
        campaigns=[{"id": "spring", "cpm": 4}],
        ads=[{"id": "a", "campaign": "spring"}, {"id": "b", "bid": 0.4}],
    )
    context = {"device": 'télé\t"phone"', "member": True, "age": None}
    slots = home.select(zone="top", context=context, count=2)["slots"]
    events = events_as_reported(home)
    prices = {
        "a": {"campaign": "spring", "price": None, "cpm": 4, "revenue": 0.004},
        "b": {"campaign": None, "price": 0.4, "cpm": None, "revenue": 0},
    }
    for number, (slot, event) in enumerate(zip(slots, events, strict=True), 1):
        time = datetime.fromisoformat(event.pop("time"))
        assert abs(time - datetime.now(UTC)) < timedelta(minutes=5)
        assert event == {
            "type": "selection",
            **slot,
            **prices[slot["ad"]],
            "date": time.date().isoformat(),
            "zone": "top",
            "selections": 1,
            "slot": number,
            "context": {"device": 'télé\t"phone"', "member": "true"},
            "reason": "draw",
            "degraded": False,
            "probability": None,
            "candidates": None,
        }


def test_each_counted_outcome_is_there_once_and_no_duplicate(home):
    home.put(campaigns=[{"id": "spring", "cpm": 4}], ads=[{"id": "b", "campaign": "spring"}])
    home.put_ad("a", bid=0.1)
    first, second = home.decide("a"), home.decide("b")
    steps = [
        (first, {"reward": 0}),
        (first, {"reward": 1}),
        (first, {"conversion": "order-1", "value": 79.9}),
        (first, {"conversion": "refund-1", "value": -9.9}),
        (first, {"void": True}),
        (second, {"shown": False}),
        (second, {"reward": 1}),
    ]
    for decision_id, what in steps:
        assert [say(home, decision_id, **what) for _ in "12"] == ["recorded", "duplicate"]
        events = events_as_reported(home)[2:]
    assert ids(events) == [decision_id for decision_id, _ in steps]
    names = ("type", "selections", "reward", "revenue", "conversion", "conversions", "value")
    assert [tuple(event[name] for name in names if name in event) for event in events] == [
        ("reward", 0, 0, 0),
        ("reward", 0, 1, 0.1),
        ("conversion", 0, 0, "order-1", 1, 79.9),
        ("conversion", 0, 0, "refund-1", 0, -9.9),
        ("void", 0, -1, -0.1),
        ("withdrawal", -1, -0.004),
        ("reward", 1, 1, 0.004),
    ]


def test_a_void_that_changes_no_figure_is_still_there(home):
    decision_id = home.decide("a")
    assert home.withdraw(decision_id) == say(home, decision_id, void=True) == "recorded"
    assert kinds(events_as_reported(home)) == [("selection", 1), ("withdrawal", -1), ("void", 0)]


def test_a_reward_by_ad_has_its_revenue_and_any_selection_that_it_added(home):
    home.put(campaigns=[{"id": "acme", "cpc": 0.25}], ads=[{"id": "a", "campaign": "acme"}])
    decision_id = home.decide("a")
    home.reward_ad("a", 1)
    home.reward_ad("a", 1)
    # The reward by ad has answered that selection, so there is none to take back.
    home.withdraw(decision_id)
    assert home.try_reward_ad("unknown", 1).status_code == 404
    events = events_as_reported(home)
    assert kinds(events) == [("selection", 1), ("reward", 0), ("reward", 1), ("withdrawal", 0)]
    for event in events[1:3]:
        assert (event["decision_id"], event["campaign"], event["revenue"]) == (None, "acme", 0.25)


def test_an_amount_keeps_every_digit(home):
    home.put(reward_model="gaussian")
    home.reward(home.decide("a"), -1 / 3)
    assert events_as_reported(home)[1]["reward"] == -1 / 3


def test_the_holdout_has_its_chances_and_candidates(home):
    home.put(holdout=0.5, ads=[{"id": "a", "bid": 1}, "b", "c", "d"])
    for query, candidates, chances in [
        ({}, ["a"], {1}),
        ({"ads": ["c", "b"]}, ["b", "c"], {0.5}),
        ({"count": 2, "exclude": ["d"]}, ["a", "b", "c"], {0.99, 0.01, 0.495, 0.005}),
    ]:
        after = read_log(home)[2]
        replies = home.select_batch(*[query] * 40)
        firsts = [event for event in read_log(home, after)[0] if event["slot"] == 1]
        assert [event["reason"] == "holdout" for event in firsts] == [r["holdout"] for r in replies]
        for event in read_log(home, after)[0]:
            if event["reason"] == "holdout":
                assert event["candidates"] == candidates
                assert round(event["probability"], 12) in chances
            else:
                assert event["candidates"] is event["probability"] is None


def test_a_page_is_bounded_in_bytes_and_lists_up_to_1000_candidates(home):
    names = [f"{number:0100}" for number in range(999)]
    home.put(holdout=0.5, ads=names, log_megabytes=10)
    home.select_batch(*[{}] * 40)
    events, _, after = read_log(home)
    held_out = [event for event in events if event["reason"] == "holdout"]
    assert {(event["probability"], event["candidates"]) for event in held_out} == {(1 / 1001, None)}

    replies = home.select_batch(*[{"exclude": ["a"]}] * 300)
    response = home.http.get(f"{home.path}/log", params={"after": after})
    assert len(response.content) < 9 << 20 and response.json()["remaining"] > 0
    events = read_log(home, after)[0]
    assert ids(events) == ids(replies)
    assert {len(event["candidates"] or ()) for event in events} == {0, 1_000}


def test_events_read_the_same_whatever_changes(home):
    home.put(context=["device"], zones=["top"], campaigns=[{"id": "acme", "cpc": 1}])
    home.put_ad("a", campaign="acme")
    home.reward(home.select(zone="top", context={"device": "phone"})["decision_id"], 1)
    before = events_as_reported(home)
    home.reset()
    home.delete_ad("a")
    accepted(home.http.delete(f"{home.path}/campaigns", params={"id": "acme"}))
    home.put(context=["country"], zones=["side"], reward_window_seconds=60, timezone="Asia/Tokyo")
    reply = home.select(context={"country": "fr", "device": "phone"})
    *same, new = events_as_reported(home)
    assert same == before
    assert (new["decision_id"], new["context"]) == (reply["decision_id"], {"country": "fr"})


@pytest.mark.parametrize("limit", [1, 7, 10_000])
def test_pages_of_any_size_have_each_event_once(home, limit):
    slots = [slot for it in home.select_batch(*[{"count": 2}] * 10) for slot in it["slots"]]
    home.batch([{"decision_id": each, "reward": 1} for each in ids(slots)[:3]])
    assert log_page(home, limit=limit)["remaining"] == max(23 - limit, 0)
    events, missed, after = read_log(home, limit=limit)
    assert (ids(events), missed) == (ids(slots + slots[:3]), 0)
    nothing = {"events": [], "next": after, "missed": 0, "remaining": 0, "enabled": True}
    assert log_page(home, after=after) == nothing


def test_a_full_log_keeps_the_newest_and_counts_what_a_reader_missed(home):
    first = home.select_batch({}, {}, {})
    after = log_page(home, limit=1)["next"]
    replies = first[1:] + overflow(home)
    events, missed, _ = read_log(home, after)
    assert 0 < missed < len(replies) and ids(events) == ids(replies)[missed:]
    assert read_log(home)[:2] == (events, 0)


def test_lowering_it_drops_the_oldest_at_once(home):
    home.put(log_megabytes=2)
    after = log_page(home)["next"]
    overflow(home)
    events, missed, _ = read_log(home, after)
    assert missed == 0
    home.put(log_megabytes=1)
    kept, missed, _ = read_log(home, after)
    assert missed > 0 and kept == events[missed:]


def test_a_cursor_lasts_through_turning_it_off_and_on(home):
    home.select_batch({}, {}, {})
    after = log_page(home, limit=1)["next"]
    home.put(log_megabytes=0)
    home.reward(home.decide("a"), 1)
    page = log_page(home, after=after)
    assert (page["events"], page["missed"], page["enabled"]) == ([], 2, False)
    home.put(log_megabytes=1)
    reply = home.select()
    for cursor, missed in [(after, 2), (page["next"], 0)]:
        events, found_missed, _ = read_log(home, cursor)
        assert (ids(events), found_missed) == (ids([reply]), missed)


def test_a_placement_made_anew_has_a_new_log_that_an_old_cursor_reads(home):
    home.select_batch({}, {}, {})
    after = read_log(home)[2]
    home.delete()
    assert home.http.get(f"{home.path}/log").status_code == 404
    assert home.put(ads=["a"])["log_megabytes"] == 0
    home.select()
    assert read_log(home)[:2] == ([], 0)
    home.put(log_megabytes=1)
    reply = home.select()
    events, missed, _ = read_log(home, after)
    assert (ids(events), missed) == (ids([reply]), 0)


@pytest.mark.parametrize("query", [{"after": "1-2"}, {"limit": 0}, {"limit": 10_001}, {"from": 1}])
def test_a_bad_query_is_refused(home, query):
    assert home.http.get(f"{home.path}/log", params=query).status_code == 422


@pytest.mark.parametrize("megabytes", [-1, 0.5, 100_001, None, "1"])
def test_a_bad_size_is_refused(home, megabytes):
    assert home.try_put(log_megabytes=megabytes).status_code == 422
