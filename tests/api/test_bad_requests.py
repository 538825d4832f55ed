import json

import pytest

UNCHANGED = {"a": (0, 0, 1), "b": (0, 0, 0)}
BAD_JSON = [b"{", b"[]", b"null", b"\xff", b"[" * 100_000, b'{"ads": [%s]}' % (b"9" * 5000)]
BAD_IDS = ['""', '"."', '".."', '"a\\n"', '"\\u0000"', '"\\u0085"', '"\\ud800"', "1.5", "true"]
BAD_IDS += ["null", "[]", json.dumps("x" * 129), "9" * 129]
BAD_NUMBERS = ["NaN", "Infinity", "-Infinity", "1e999", '"1"', "null", "9" * 400]


def assert_refused(response, status=422):
    assert response.status_code == status, response.text
    assert response.json()["detail"]


@pytest.fixture
def decision(home):
    """A decision that stays open, as all else stays as it was."""
    yield home.decide("a")
    assert home.counts() == UNCHANGED


def test_bodies_that_are_no_json_object(home, decision):
    for body in BAD_JSON:
        for path in ("/select", "/reward", "/reward/batch"):
            assert_refused(home.http.post(path, content=body))
        assert_refused(home.http.put(home.path, content=body))


def test_select(home, decision):
    fields = ['"ads": null', '"ads": "a"', '"exclude": null', '"bids": null', '"colour": 1']
    fields += [f'"ads": ["new", {ad}]' for ad in BAD_IDS]
    fields += [f'"bids": {{"a": 1, "b": {bid}}}' for bid in [*BAD_NUMBERS, "-1", "true"]]
    fields.append(f'"ads": {list(range(10_001))}')
    for field in fields:
        assert_refused(
            home.http.post("/select", content=f'{{"placement": "{home.name}", {field}}}')
        )
    for name in ["", "-a", "a b", "a\n", "{a}", "x" * 65, None, 1]:
        assert_refused(home.http.post("/select", json={"placement": name}))


def test_reward(home, decision):
    by_id, by_ad = f'"decision_id": "{decision}"', f'"placement": "{home.name}", "ad": "a"'
    values = [*BAD_NUMBERS, "2", "-1", "0.5", "1.1e15"]
    bodies = [f'{target}, "reward": {value}' for target in (by_id, by_ad) for value in values]
    bodies += [by_id, by_ad, '"reward": 1', f'{by_id}, {by_ad}, "reward": 1']
    bodies += [f'{by_id}, "shown": true', f'{by_id}, "shown": 0', f'{by_ad}, "shown": false']
    bodies += [f'{by_id}, "shown": false, "reward": 1', f'{by_id}, "reward": 1, "colour": 1']
    for body in bodies:
        assert_refused(home.http.post("/reward", content=f"{{{body}}}"))
    too_many = [{"decision_id": decision, "reward": 1}] * 1001
    assert_refused(home.http.post("/reward/batch", json={"rewards": too_many}))


def test_put(home, decision):
    fields = ['"policy": "greedy"', '"policy": null', '"colour": 1', '"\\ud800": 1']
    fields += [f'"reward_window_seconds": {n}' for n in [*BAD_NUMBERS, "0", "2592001", "1.5"]]
    fields += [f'"ads": ["new", {ad}]' for ad in BAD_IDS]
    for field in fields:
        assert_refused(home.http.put(home.path, content=f"{{{field}}}"))
    for field in ['"bid": NaN', '"bid": 0', '"status": "off"', '"prior": {"successes": -1}']:
        assert_refused(home.http.put(home.ad_path("new"), content=f"{{{field}}}"))


def test_a_bad_name_gets_its_rule_in_words(home, decision):
    rule = "The name of a placement, zone, label key or campaign is 1 to 64 of"
    assert rule in home.try_select(zone="a b").text
    assert rule in home.http.get("/placements/a b").text
    assert rule in home.try_select(placement="a b").text
    assert rule in home.http.post("/reward", json={"placement": "", "ad": "a", "reward": 1}).text
    assert rule in home.select_batch({"placement": "a b"})[0]["detail"]
    assert "An attribute's name is 1 to 32 of" in home.try_put(context=["a b"]).text


def test_what_is_no_object_is_refused_without_naming_a_class(home, decision):
    batch = home.http.post("/select/batch", json={"selections": [1]}).json()
    assert batch["results"] == [{"status": "invalid", "detail": "Input should be an object"}]
    for response in (
        *(home.http.post(path, json=[1]) for path in ("/select", "/select/batch", "/reward/batch")),
        *(home.http.put(path, json=[1]) for path in (home.path, home.ad_path("a"))),
        home.try_put(ads=[{"id": "a", "prior": 1}]),
        home.try_put_ad("a", prior=1),
    ):
        assert [each["msg"] for each in response.json()["detail"]] == ["Input should be an object"]


def test_paths_that_hold_no_ad_id(home, decision):
    for ad in ["a%0A", "a%FF", "%2E", "%2E%2E", "x" * 129, ""]:
        assert_refused(home.http.delete(f"{home.path}/ads/{ad}"))
        assert_refused(home.http.put(f"{home.path}/ads/{ad}"))


def test_a_body_may_be_one_mebibyte_however_it_is_sent(home):
    body = json.dumps({"placement": home.name, "ads": ["a"]}).encode().ljust(1 << 20)
    assert home.http.post("/select", content=iter([body[:9], body[9:]])).status_code == 200
    for method, path in [("POST", "/select"), ("PUT", home.path)]:
        assert_refused(home.http.request(method, path, content=body + b" "), 413)
        assert_refused(home.http.request(method, path, content=iter([body, b" "])), 413)
    assert home.counts() == UNCHANGED
