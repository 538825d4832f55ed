"""Starting, stopping and killing `adpick serve` with a Redis of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import pytest
import redis

from harness.servers import is_running, kill_all, wait_for

pytestmark = pytest.mark.usefixtures("needs_redis")


@pytest.fixture
def temp_folder():
    """A TMPDIR of the test's own, short enough for a socket and awkward in a URL."""
    with tempfile.TemporaryDirectory(prefix="a %20?#", dir="/tmp") as folder:
        yield Path(folder)


def click_once(service):
    decision = httpx.post(f"{service.url}/select", json={"ads": ["a"]}).json()
    reward = {"decision_id": decision["decision_id"], "reward": 1}
    assert httpx.post(f"{service.url}/reward", json=reward).json() == {"status": "recorded"}


def successes(service):
    (ad,) = httpx.get(f"{service.url}/placements/default").json()["ads"]
    return ad["successes"]


def own_redis(service):
    (server,) = [each for each in service.descendants() if each.name().endswith("-server")]
    return server


def test_its_redis_is_private_and_durable_whatever_the_paths(start_service, tmp_path):
    data_dir = tmp_path / ("long" * 40) / 'it\'s "my" $data; #1\n广告'
    env = {"TMPDIR": str(data_dir.parent)}
    data_dir.parent.mkdir()
    service = start_service("--data-dir", str(data_dir), env=env)
    socket_path = Path((data_dir / "redis.lock").read_text())
    with redis.Redis(unix_socket_path=str(socket_path), decode_responses=True) as client:
        config = client.config_get("*")
    expected = {
        "port": "0",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
        "dir": str(data_dir),
    }
    assert {name: config[name] for name in expected} == expected
    assert socket_path.parent.stat().st_mode & 0o077 == 0
    assert data_dir.stat().st_mode & 0o077 == 0

    assert service.stop() == 0
    assert service.descendants() == []
    assert not socket_path.parent.exists()


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_stop_finishes_the_request_in_flight_and_leaves_nothing(
    start_service, temp_folder, workers
):
    service = start_service("--workers", workers, env={"TMPDIR": str(temp_folder)})
    body = b'{"ads": ["a"]}'
    head = (
        "POST /select HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", service.port)) != 0

    with socket.create_connection(("127.0.0.1", service.port)) as caller:
        caller.sendall(head.encode())
        assert b"100 Continue" in caller.recv(100)
        if workers == "1":
            service.process.terminate()
        else:
            os.killpg(service.pid, signal.SIGINT)  # Ctrl-C reaches the whole group
        wait_for(refuses_connections, "the shutdown to begin")
        os.killpg(service.pid, signal.SIGINT)
        time.sleep(0.3)  # uvicorn looks for a forced exit ten times a second
        caller.sendall(body)
        reply = caller.makefile("rb").read()

    assert reply.startswith(b"HTTP/1.1 200")
    assert b'"degraded":false' in reply
    assert service.process.wait() == 0
    wait_for(lambda: not service.descendants(), "its processes to end")
    assert list(temp_folder.iterdir()) == []
    assert "Traceback" not in service.log


def test_it_comes_back_whole_after_kill_9(start_service, tmp_path, temp_folder):
    def start(*cli_args):
        options = ["--data-dir", str(tmp_path), "--redis-deadline-ms", "10000", *cli_args]
        return start_service(*options, env={"TMPDIR": str(temp_folder)})

    first = start("--workers", "2")
    click_once(first)
    orphan = own_redis(first)
    first.process.kill()
    first.process.wait()

    second = start("--port", str(first.port))
    assert not is_running(orphan)
    wait_for(lambda: not first.descendants(), "the orphaned workers to end")
    click_once(second)
    second.kill()

    third = start()
    assert successes(third) == 2
    third.stop()
    assert list(temp_folder.iterdir()) == []


def test_a_killed_redis_and_killed_workers_are_replaced(start_service):
    service = start_service("--workers", "2", "--redis-deadline-ms", "10000")
    click_once(service)
    kill_all([own_redis(service), *service.workers()])

    wait_for(lambda: httpx.get(f"{service.url}/readyz", timeout=60).is_success, "recovery")
    assert successes(service) == 1
    assert len(service.workers()) == 2
    assert "restarting it" in service.log


def test_a_copy_of_a_live_data_folder_leaves_the_original_serving(start_service, tmp_path):
    original = start_service("--data-dir", str(tmp_path / "a"), "--redis-deadline-ms", "10000")
    click_once(original)
    shutil.copytree(tmp_path / "a", tmp_path / "b")

    copy = start_service("--data-dir", str(tmp_path / "b"), "--redis-deadline-ms", "10000")
    click_once(original)
    assert (successes(original), successes(copy)) == (2, 1)
    assert Path((tmp_path / "a" / "redis.lock").read_text()).is_socket()


def test_a_stop_while_the_app_is_loading_is_a_clean_one():
    program = """
import signal, socket
from adpick.api import app
from adpick.serving import process, workers
from adpick.settings import Settings

def load(settings, create_app=app.create_app):
    # As Python 3.11 does with any error in a __set_name__.
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException as error:
        raise RuntimeError from error
    return create_app(settings)

app.create_app = load
process.exit_cleanly_on_signals()
workers.run_one_worker(Settings(None), socket.create_server(("127.0.0.1", 0)))
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
