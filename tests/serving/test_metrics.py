import httpx
import pytest

from harness.servers import wait_for
from tests.faults.observing import metrics


@pytest.mark.parametrize("workers", ["1", "2"])
def test_error_series_start_at_zero_and_latency_is_a_histogram(needs_redis, start_service, workers):
    with httpx.Client(base_url=start_service("--workers", workers).url) as http:
        seen = dict(metrics(http))
        for route in ("/select", "/select/batch", "/reward", "/reward/batch"):
            for status in ("500", "503"):
                assert seen["adpick_requests_total", route, status] == 0

        for _ in range(5):
            http.post("/select")
        count = "adpick_request_seconds_count", "/select"
        seen = wait_for(lambda: (now := metrics(http))[count] == 5 and now, "five to be counted")
        assert "# TYPE adpick_request_seconds histogram" in http.get("/metrics").text
    bounds = ["0.001", "0.0025", "0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "1.0", "5.0"]
    buckets = [
        dict(seen)["adpick_request_seconds_bucket", le, "/select"] for le in [*bounds, "+Inf"]
    ]
    assert buckets == sorted(buckets) and buckets[-1] == 5
    slowest_bound = float([*bounds, "inf"][buckets.index(5)])
    assert 0 < seen["adpick_request_seconds_sum", "/select"] <= 5 * slowest_bound
