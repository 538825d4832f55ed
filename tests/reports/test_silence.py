"""The series that an alert on one placement's clicks is built on."""

import json

import httpx
import pytest

from adpick.engine.placement import Placement
from adpick.reporting.alerts import MOST_SERIES
from adpick.reporting.watched import SILENCE
from adpick.store.keys import PlacementKeys
from adpick.store.store import Edit
from harness.servers import wait_for
from tests.caller import Caller, accepted
from tests.faults.observing import metrics


def silences(http):
    found = metrics(http).items()
    return {key[1]: value for key, value in found if key[0] == "adpick_missing_successes"}


def serve(placement, selections, clicks):
    body = {"selections": [{"placement": placement.name}] * selections}
    results = accepted(placement.http.post("/select/batch", json=body))["results"]
    if clicks:
        placement.batch(
            [{"decision_id": it["decision_id"], "reward": 1} for it in results[:clicks]]
        )


async def test_only_the_placement_whose_clicks_stopped_has_a_series(
    http, store, server, start_service
):
    broken, healthy, quiet = placements = [Caller(http, name) for name in ("broken", "ok", "quiet")]
    for placement in placements:
        placement.put(ads=["a", "b"])
        serve(placement, 1_000, clicks=99)
        await SILENCE.note(Placement(placement.name, store))
    serve(broken, 1_000, clicks=0)
    serve(healthy, 1_000, clicks=50)
    serve(quiet, 100, clicks=0)

    # 1,000 selections at a rate of (99 + 1) / (1,000 + 1,000).
    wait_for(lambda: silences(http).get("broken") == 50, "the keeper to notice")
    replica = start_service("--redis-url", server.url, "--redis-deadline-ms", "10000")
    with httpx.Client(base_url=replica.url, trust_env=False) as other:
        assert silences(other) == silences(http) == {"broken": 50}
        serve(broken, 1, clicks=1)
        assert silences(other) == silences(http) == {}


async def test_a_reset_a_deletion_or_a_day_without_traffic_ends_the_series(home, store, redis):
    history = f"adpick:{{{home.name}}}:history"

    def retire():
        mark = json.loads(redis.hget(history, "silence"))
        mark[2] -= 86_400_001
        redis.hset(history, "silence", json.dumps(mark))

    for end in (home.reset, retire, home.delete):
        serve(home, 500, clicks=500)
        await SILENCE.note(Placement(home.name, store))
        serve(home, 500, clicks=0)
        await SILENCE.note(Placement(home.name, store))
        assert home.name in silences(home.http)
        end()
        assert home.name not in silences(home.http)


async def after_a_silent_start(home, store, *, late=False, **settings):
    """Ten ads get 200 selections each and no click. Then one of them gets all, at a rate of 20%."""
    home.put(ads=list("abcdefghij"), **settings)
    early = [home.select_batch(*[{"ads": [ad]}] * 200) for ad in "abcdefghij"]
    await SILENCE.note(Placement(home.name, store))
    later = [home.select_batch(*[{"ads": ["a"]}] * 1_000)]
    clicked = [it for results in (early + later if late else later) for it in results[::5]]
    home.batch([{"decision_id": it["decision_id"], "reward": 1} for it in clicked])
    await SILENCE.note(Placement(home.name, store))


async def test_a_silence_that_has_locked_in_one_ad_keeps_its_series_until_a_reset(home, store):
    await after_a_silent_start(home, store)
    assert {it["ad"] for it in home.select_batch(*[{}] * 20)} == {"a"}
    # The keeper may have looked between the last 1,000 selections and their clicks.
    # Otherwise it is 2,000 selections at a rate of 200 / (1,020 + 1,000).
    assert silences(home.http)[home.name] >= 198
    home.reset()
    assert home.name not in silences(home.http)


@pytest.mark.parametrize(
    "case", [{"late": True}, {"policy": "adaptive"}, {"unanswered": "ignore"}], ids=str
)
async def test_a_silence_that_shuts_no_ad_out_ends_with_a_click(home, store, case):
    await after_a_silent_start(home, store, **case)
    assert home.name not in silences(home.http)


async def test_the_series_are_bounded_and_are_the_worst(http, store, redis):
    for number in range(MOST_SERIES + 20):
        place = PlacementKeys(f"never-clicked-{number}")
        await store.edit(place, Edit(edition=None))
        redis.hset(place.part(b"counts"), "total", f"[0,{(10 + number) * 1_000},0,0,0,0]")
        await SILENCE.note(Placement(place.name, store))
    try:
        assert sorted(silences(http).values()) == list(range(30, 30 + MOST_SERIES))
    finally:
        redis.delete("adpick:silent")
