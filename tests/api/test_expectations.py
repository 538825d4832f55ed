"""A PUT with `expect` changes nothing that another caller has changed."""

import pytest


def of_ad(**fields):
    return {"ads": [{"id": "a", **fields}]}


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(lambda n: {"holdout": n / 10}, id="a setting"),
        pytest.param(lambda n: {"separate_by": [f"key{n}"]}, id="a list"),
        pytest.param(lambda n: of_ad(bid=n or None), id="a bid"),
        pytest.param(lambda n: of_ad(labels={"size": n} if n else None), id="labels"),
        pytest.param(lambda n: {"campaigns": [{"id": "c", "cpc": n or None}]}, id="a campaign"),
    ],
)
def test_only_the_expected_value_is_replaced(home, values):
    home.put(**values(0))
    # The second is the same call again, as after a lost reply.
    for _ in range(2):
        home.put(**values(1), expect=values(0))
    refusal = home.try_put(**values(2), timezone="Asia/Tokyo", expect=values(0))
    assert (refusal.status_code, "changed meanwhile" in refusal.text) == (409, True)
    assert home.put(**values(2), expect=values(1))["timezone"] == "UTC"


def test_what_was_deleted_is_not_brought_back(home):
    home.delete_ad("a")
    assert home.try_put(**of_ad(bid=2), expect=of_ad(bid=None)).status_code == 404
    home.delete()
    assert home.try_put(holdout=0.1, expect={"holdout": 0}).status_code == 404
