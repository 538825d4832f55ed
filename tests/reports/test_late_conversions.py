"""What Redis keeps for conversions, and for how long."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from adpick.store.sums import Sums
from harness.servers import wait_for
from harness.shifted_redis import ShiftedRedis, find_libfaketime
from harness.stored_days import stored_days
from tests.caller import Caller, accepted


def test_the_lift_squares_each_selections_total(home, redis):
    home.put(holdout=0.5)
    one, other = home.decide("a"), home.decide("a")
    for number, value in enumerate([3, 4, 1e15, -2, -1e15]):
        home.convert(one, str(number), value=value)
    home.convert(other, "other", value=10)
    records = map(Sums.parse, redis.hvals(f"adpick:{{{home.name}}}:lift"))
    sums = Sums(*map(sum, zip(*records, strict=True)))
    assert (sums.converted_selections, sums.conversions_squares) == (2, 3**2 + 1)
    assert sums.value_squares == 5**2 + 10**2


def test_only_a_void_lengthens_a_block(home, redis):
    decision = home.decide("a")
    home.reward(decision, 1)
    home.convert(decision, "order")
    (block,) = redis.keys(f"adpick:{{{home.name}}}:block:*")
    assert redis.strlen(block) == 3
    home.void(decision)
    assert redis.strlen(block) <= 1_540 and redis.ttl(block) > 0


@pytest.mark.parametrize("zone_now", [None, "x", "y"])
@pytest.mark.parametrize("zone_then", [None, "x"])
def test_a_day_that_began_again_gives_back_only_what_it_has(home, redis, zone_then, zone_now):
    home.put(zones=["x", "y"], ads=[{"id": "a", "bid": 5}])
    clicked, unseen = (home.select(ads=["a"], zone=zone_then)["decision_id"] for _ in range(2))
    home.reward(clicked, 1)
    home.put(report_days=0)
    wait_for(lambda: not stored_days(redis, home.name), "the day to be dropped")
    home.put(report_days=90)
    home.convert(home.select(ads=["a"], zone=zone_now)["decision_id"], "order")
    before = home.report(), home.report(by="zone")
    home.void(clicked)
    if zone_then != zone_now:
        home.withdraw(unseen)
    assert (home.report(), home.report(by="zone")) == before


@pytest.fixture
def shifted(needs_redis, tmp_path):
    if not find_libfaketime():
        pytest.skip("needs libfaketime")
    with ShiftedRedis(tmp_path, datetime.now(UTC)) as server:
        yield server


@pytest.fixture
def days_ago(shifted, start_service):
    """Sets Redis's clock, and gives the placement once the service has followed."""
    service = start_service("--redis-url", shifted.url, "--redis-deadline-ms", "10000")
    with httpx.Client(base_url=service.url, timeout=60) as http:

        def travel(days):
            shifted.set_clock(datetime.now(UTC) - timedelta(days))
            shop = Caller(http, "shop")
            wait_for(lambda: shop.try_put(holdout=0.5).is_success, "Redis to be back")
            return shop

        yield travel


@pytest.mark.parametrize("reward_days", [1, 30])
def test_a_conversion_belongs_to_its_selections_day_until_that_is_dropped(
    days_ago, shifted, reward_days
):
    shop = days_ago(20)
    shop.put(reward_window_seconds=reward_days * 86_400)
    decision = shop.decide("a")
    shop = days_ago(0)
    (before,) = shop.report()
    shop.convert(decision, "kept", value=5)
    assert shop.report() == [before | {"conversions": 1, "value": 5}]
    with shifted.client() as redis:
        shop.put(report_days=10)
        wait_for(lambda: not redis.keys("*:day*"), "the day to be dropped")
        for days in (10, 90):
            shop.put(report_days=days)
            assert shop.convert(decision, f"under {days}", value=5) == "recorded"
            assert stored_days(redis, "shop") == []
    lift = accepted(shop.http.get(f"{shop.path}/lift"))
    assert lift["policy"]["value"] + lift["holdout"]["value"] == shop.ads()["a"]["value"] == 15


def test_ids_are_kept_and_refunds_taken_for_90_days_and_then_freed(days_ago, shifted):
    shop = days_ago(91)
    old = shop.decide("a")
    for first in (0, 1_000, 2_000):
        shop.batch([{"decision_id": old, "conversion": str(first + n)} for n in range(1_000)])
    shop = days_ago(2)
    assert shop.try_convert(old, "late").status_code == 410
    assert shop.convert(old, "refund", value=-1) == "recorded"
    assert shop.convert(shop.decide("a"), "2999") == "duplicate"

    shop = days_ago(0)
    assert shop.try_convert(old, "later refund", value=-1).status_code == 410
    with shifted.client() as redis:
        key = "adpick:{shop}:conversions"
        wait_for(lambda: redis.hkeys(key) == [b"=refund"], "the old ids to be freed")
        assert redis.llen(f"{key}:queue") == 1
        shop.delete()
        assert redis.keys("*{shop}:conv*") == []
