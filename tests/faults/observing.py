"""What the fault tests ask of a running service."""

from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from harness.servers import wait_for

# Long enough that a busy machine does not pass for an outage, short enough to sit through.
DEADLINE = ("--redis-deadline-ms", "2000")


def assert_unavailable(response):
    assert response.status_code == 503, response.text
    assert response.headers["retry-after"] == "1"
    return response.json()["detail"]


def select_degraded(placement, count, **body):
    replies = [placement.select(**body) for _ in range(count)]
    assert all(reply["degraded"] for reply in replies)
    return replies


def wait_until_writable(placement):
    """Changes no count: a reward for an unknown ad is a 404 only once Redis has seen it."""
    wait_for(lambda: placement.try_reward_ad("nobody", 1).status_code == 404, "Redis to be back")


def unanswered(replies):
    """The counts that these selections leave on the ads a and b."""
    chosen = Counter(reply["ad"] for reply in replies)
    return {ad: (0, 0, chosen[ad]) for ad in "ab"}


def metrics(http):
    """Each sample's value, by its name and then its labels' values in the labels' order."""
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return Counter(
        {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in families
            for sample in family.samples
        }
    )
