"""Ads in bulk, bids, priors, and query strings."""

import pytest

from tests.caller import Caller, accepted


def test_an_ad_object_changes_only_the_fields_that_it_names(home):
    prior = {"impressions": 9000, "clicks": 81}
    home.put(ads=[{"id": "b", "bid": 0.4, "prior": prior}, {"id": 7, "status": "paused"}])
    home.put(ads=["b", {"id": "b", "min_share": 0.1}, "7"])
    b, seven = home.ads()["b"], home.ads()["7"]
    assert (b["bid"], b["min_share"]) == (0.4, 0.1)
    assert b["prior"] == {"successes": 81, "failures": 8919}
    assert seven["status"] == "paused"


def test_pause_others(home):
    home.put(ads=["b", "c"], pause_others=True)
    statuses = {name: ad["status"] for name, ad in home.ads().items()}
    assert statuses == {"a": "paused", "b": "active", "c": "active"}
    assert home.try_put(pause_others=True).status_code == 422


def test_create_says_what_may_be_made(home):
    def put(path, create, *ads):
        body = {"ads": [{"id": ad, "status": "paused"} for ad in ads]}
        return home.http.put(path, params={"create": create}, json=body).status_code

    assert put(home.path, "false", "a", "new") == 404
    assert [ad["status"] for ad in home.get()["ads"]] == ["active", "active"]
    assert put(home.path + "x", "false") == put(home.path + "x", "ads", "a") == 404
    assert put(home.path, "false", "a") == put(home.path, "ads", "new") == 200
    assert home.get()["total"] == 3


@pytest.mark.parametrize("ad", ["https://shop.example/boots?a=1&b=2#c", "../../v", " +%2F"])
def test_an_id_in_the_query_is_exact(home, ad):
    home.put(ads=[ad])
    accepted(home.http.delete(f"{home.path}/ads", params={"id": ad}))
    assert home.ads().keys() == {"a", "b"}
    assert home.http.delete(f"{home.path}/ads", params={"id": ad}).status_code == 404


def test_a_prior_that_could_be_misread_is_refused(home):
    for prior in (
        {"successes": 10},
        {"clicks": 10},
        {"impressions": 10},
        {"impressions": 5, "clicks": 6},
        {"impressions": 5, "clicks": 1, "failures": 4},
    ):
        assert home.try_put_ad("a", prior=prior).status_code == 422
        assert home.try_put(ads=["c", {"id": "a", "prior": prior}]).status_code == 422
    assert home.put_ad("a", prior={"failures": 10})["prior"] == {"successes": 0, "failures": 10}
    assert home.get()["total"] == 2


def test_an_ad_with_no_bid_bids_the_lowest_bid_or_the_default(home):
    def prior(rate):
        return {"impressions": 1e7, "clicks": 1e7 * rate}

    home.put(ads=[{"id": "a", "bid": 0.4, "prior": prior(0.02)}, {"id": "b", "prior": prior(0.01)}])
    assert (home.select()["ad"], home.ads()["a"]["probability_best"]) == ("a", 1)
    assert home.put(default_bid=1)["default_bid"] == 1
    assert (home.select()["ad"], home.ads()["b"]["probability_best"]) == ("b", 1)
    assert home.put(default_bid=None)["default_bid"] is None
    assert home.select()["ad"] == "a"


def test_an_ad_with_a_bid_of_zero_sits_the_request_out(home):
    assert {home.select(bids={"a": 0, "b": 1e-9})["ad"] for _ in range(5)} == {"b"}
    assert home.select(ads=["a"], bids={"a": 0}) is None


def test_every_route_refuses_an_unknown_query_parameter(home):
    paths = accepted(home.http.get("/openapi.json"))["paths"]
    for template in (path for path in paths if path.startswith("/placements")):
        for method in paths[template]:
            path = template.format(name=home.name, id="a")
            response = home.http.request(method, path, params={"craete": "false"})
            assert response.status_code == 422, (method, path)
            assert "craete" in response.text
    assert home.ads().keys() == {"a", "b"}


def test_the_list_of_placements_has_pages(home):
    whole = accepted(home.http.get("/placements"))
    page = accepted(home.http.get("/placements", params={"offset": 1, "limit": 1}))
    assert page == {"total": len(whole["placements"]), "placements": whole["placements"][1:2]}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/select", "{{{}}}".format(",".join(['"x":1'] * 20_000))),
        ("/select", '{{"only":{{{}}}}}'.format(",".join(f'"{key}!":[]' for key in range(20_000)))),
        ("/reward", '{{"ad":"a","reward":1,{}}}'.format(",".join(['"value":NaN'] * 20_000))),
    ],
    ids=["a repeated field", "bad label keys", "a repeated field of another form"],
)
def test_a_large_body_is_checked_no_further_than_its_first_mistake(home, path, body):
    refusal = home.http.post(path, content=body)
    assert (refusal.status_code, len(refusal.json()["detail"])) == (422, 1)


def test_a_body_full_of_mistakes_gets_one_short_refusal(home):
    many = [f"k{n}" for n in range(60_000)]
    unknown, too_many = dict.fromkeys(many, 1), many[:10_001]
    for method, path, body in [
        ("POST", "/select", unknown),
        ("POST", "/reward", unknown),
        ("POST", "/reward/batch", unknown),
        ("PUT", home.path, unknown),
        ("PUT", home.path, {"ads": [{"id": "a", "prior": unknown}]}),
        ("POST", "/select", {"bids": dict.fromkeys(many[:10_000], "x")}),
        ("POST", "/select", {"bids": dict.fromkeys(too_many, 1)}),
        ("POST", "/select", {"exclude": too_many}),
    ]:
        response = home.http.request(method, path, json=body)
        detail = response.json()["detail"]
        assert response.status_code == 422
        assert isinstance(detail, str) or len(detail) == 1


def test_each_reason_for_an_expired_id_is_named(home):
    def reason(decision):
        response = home.try_reward(decision, 1)
        assert response.status_code == 410
        return response.json()["detail"]

    of_deleted_ad, before_reset = home.decide("a"), home.decide("b")
    home.delete_ad("a")
    assert "ad has been deleted" in reason(of_deleted_ad)
    home.reset()
    assert "reset" in reason(before_reset)
    before_delete = home.decide("b")
    home.delete()
    assert "placement has been deleted" in reason(before_delete)


def test_a_batch_names_each_placement_that_does_not_exist(home):
    rewards = [{"placement": f"{home.name}-{n}", "ad": "a", "reward": 1} for n in range(3)]
    other = Caller(home.http, f"{home.name}-1")
    other.put(ads=["a"])
    assert home.batch(rewards) == ["invalid", "recorded", "invalid"]
