"""Revenue over millions of clicks."""

from decimal import Decimal

from adpick.store import lua
from adpick.store.keys import PlacementKeys
from harness.stored_days import plant_day, today
from tests.caller import accepted

# The service's own summing, without the HTTP and the duplicate marks that would take minutes.
_CLICKS = b"""
local day, clicks, price = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local click = {selections = 1, successes = 1, reward = 1, revenue = price}
for _ = 1, clicks do add_to_reports({'0', 'a', 0, false, 0, 0, 0, day, #KEYS - 1}, 1, click) end
save_all()
"""


def row(home):
    (only,) = accepted(home.http.get(f"{home.path}/report"))["rows"]
    return only


def test_millions_of_clicks_add_up_exactly(home, redis, zone):
    counting = lua.Script(*lua.COUNTING)
    add_clicks = redis.register_script(counting.source + _CLICKS)
    place, day = PlacementKeys(home.name), today(zone)
    prices = ["0.07", "19.99", "0.0013", "1234.56"] * 25
    keys = [*counting.own_keys(place.all), *place.reports(day)]
    for price in prices:
        add_clicks(keys=keys, args=[day, 30_000, price])
    assert row(home)["successes"] == 3_000_000
    assert row(home)["revenue"] == float(30_000 * sum(map(Decimal, prices)))


def test_small_prices_are_not_lost_beside_a_large_sum(home, redis, zone):
    """Added plainly to 10¹², each 0.0013 would be rounded by 3%."""
    home.put(default_bid=0.0013)
    plant_day(redis, home.name, today(zone), {"a": "[1,1,1,1e12,0]"})
    for _ in range(100):
        home.batch([{"placement": home.name, "ad": "a", "reward": 1}] * 10)
    assert row(home)["revenue"] == 1_000_000_000_001.30
