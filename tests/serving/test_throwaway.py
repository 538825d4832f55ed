"""The private service behind `adpick replay`."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psutil
import pytest

from adpick.serving.throwaway import throwaway_service
from harness.servers import clean_environment, is_running, wait_for

CALLER = """
import sys
from adpick.serving.throwaway import throwaway_service

with throwaway_service(None) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


def selections(seed):
    with throwaway_service(seed) as url, httpx.Client(base_url=url) as client:
        return [client.post("/select", json={"ads": list("abcde")}).json()["ad"] for _ in range(30)]


def test_one_seed_gives_one_result_whatever_the_store_and_environment(monkeypatch, tmp_path, capfd):
    first = selections(seed=0)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ADPICK_API_KEY", "key")
    monkeypatch.setenv("ADPICK_SEED", "1")
    monkeypatch.setenv("ADPICK_REDIS_URL", "nonsense")
    assert selections(seed=0) == first
    assert selections(seed=1) != first
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_caller(stop):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as temp,
        subprocess.Popen(
            [sys.executable, "-c", CALLER],
            env=clean_environment({"TMPDIR": temp}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        ) as caller,
    ):
        assert caller.stdout.readline().startswith(b"http://127.0.0.1:")
        started = psutil.Process(caller.pid).children(recursive=True)
        assert started
        os.killpg(caller.pid, stop)
        assert caller.wait() != 0
        if stop == signal.SIGKILL:
            wait_for(lambda: not any(map(is_running, started)), "the service to notice")
        assert not any(map(is_running, started))
        assert list(Path(temp).iterdir()) == []
