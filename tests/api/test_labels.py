"""Labels, and requests that ask by them."""

import pytest


@pytest.fixture
def site(home):
    home.put(
        campaigns=[{"id": "spring"}],
        ads=[
            {"id": "a", "labels": {"size": "wide", "industry": "cars"}},
            {"id": "b", "labels": {"size": "tall", "industry": "cars"}, "campaign": "spring"},
            {"id": "c", "labels": {"size": "wide", "industry": 7}},
            "d",
        ],
    )
    return home


def eligible(site, **request):
    reply = site.select(count=9, **request)
    return "".join(sorted(slot["ad"] for slot in reply["slots"])) if reply else ""


@pytest.mark.parametrize(
    ("request_", "ads"),
    [
        ({"only": {"size": ["wide"]}}, "ac"),
        ({"only": {"size": ["wide", "tall", "wide", "huge"]}}, "abc"),
        ({"only": {"size": ["wide"], "industry": ["cars"]}}, "a"),
        ({"only": {"industry": [7]}}, "c"),
        ({"only": {"size": []}}, ""),
        ({"only": {}, "without": {}}, "abcd"),
        ({"only": {"campaign": ["spring"]}}, "b"),
        ({"without": {"industry": ["cars"]}}, "cd"),
        ({"without": {"campaign": ["spring"], "industry": ["7"], "never": ["x"]}}, "ad"),
        ({"without": {"size": ["tall"], "campaign": ["spring"]}, "exclude": ["b", "d"]}, "ac"),
        ({"without": {"size": ["tall", "wide"]}, "exclude": ["a"]}, "d"),
        ({"only": {"size": ["wide"]}, "without": {"industry": ["cars"]}}, "c"),
        ({"only": {"size": ["wide"]}, "exclude": ["a", "b"]}, "c"),
        ({"only": {"size": ["wide"]}, "ads": ["b", "c", "d"]}, "c"),
        ({"only": {"size": ["wide"]}, "ads": ["a", "b", "new"], "bids": {"a": 1}}, "a"),
        ({"only": {"size": ["wide"]}, "bids": {"a": 1, "c": 0}}, "a"),
    ],
    ids=str,
)
def test_only_and_without(site, request_, ads):
    assert eligible(site, **request_) == ads


def test_requests_in_one_batch_keep_their_own_labels(site):
    sizes = ["wide", "tall"] * 10
    results = site.select_batch(*({"only": {"size": [size]}} for size in sizes))
    assert [result["ad"] == "b" for result in results] == [size == "tall" for size in sizes]


def test_labels_are_replaced_whole_and_their_keys_stay_known(site):
    assert eligible(site, only={"industry": ["cars"]}) == "ab"
    assert site.put_ad("a", bid=1)["labels"] == {"industry": "cars", "size": "wide"}
    odd = {"size": 'tab\t"\n广', "new": True, "unknown": None}
    assert site.put_ad("a", labels=odd)["labels"] == {"size": odd["size"], "new": "true"}
    assert eligible(site, only={"size": [odd["size"]]}) == "a"
    assert site.put_ad("b", labels=None)["labels"] == {}
    site.delete_ad("c")
    assert eligible(site, only={"industry": ["cars", 7]}) == ""
    site.put_ad("a", status="paused")
    assert eligible(site, only={"new": [True]}) == ""


def test_only_refuses_a_key_that_no_ad_ever_had(site):
    refusal = site.try_select(only={"szie": ["wide"]}, ads=["a", "new"])
    assert refusal.status_code == 422 and "'szie'" in refusal.text
    assert "new" not in site.ads()


@pytest.mark.parametrize(
    "labels",
    [{"campaign": "x"}, {"a b": "x"}, {"a": 0.5}, {"a": "x" * 129}, dict.fromkeys("abcdefghi", 1)],
    ids=range(5),
)
def test_bad_labels_are_refused(home, labels):
    assert home.try_put(ads=[{"id": "a", "labels": labels}]).status_code == 422


def test_a_page_is_shorter_rather_than_hold_rivals(site):
    site.put(separate_by=["industry", "size"], holdout=0.5)
    pages = site.select_batch(*[{"count": 4}] * 200, {"count": 4, "explain": True})
    assert {"".join(sorted(slot["ad"] for slot in page["slots"])) for page in pages} == {
        "ad",
        "bcd",
    }
    assert all(slot["explain"]["rough"] for slot in pages[-1]["slots"])
    assert site.get()["totals"]["selections"] == sum(len(page["slots"]) for page in pages)
