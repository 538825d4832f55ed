"""What `adpick serve` refuses, and how it says so."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import redis
from click.testing import CliRunner

from adpick.cli.serve import serve
from adpick.serving import CannotServe
from adpick.serving.address import Address
from adpick.serving.child_redis import durable_redis, find_redis_server
from harness.servers import ADPICK, PATIENCE_SECONDS, clean_environment, wait_for


def refusal(*cli_args, env=None):
    finished = subprocess.run(
        [*ADPICK, "serve", *cli_args],
        env=clean_environment({"ADPICK_PORT": "0", **(env or {})}),
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert finished.returncode > 0
    assert "Traceback" not in finished.stderr
    assert finished.stderr.count("Error:") == 1
    return finished.stderr


@pytest.mark.parametrize(
    ("cli_args", "env", "cause"),
    [
        (["--in-memory", "--data-dir", "unused"], {}, "Choose one store"),
        (["--in-memory"], {"ADPICK_REDIS_URL": "unused"}, "ADPICK_REDIS_URL"),
        (["--in-memory"], {"ADPICK_WORKERS": "2"}, "one worker"),
        (["--redis-url", ""], {}, "is empty"),
        (["--in-memory", "--port", "70000"], {}, "--port"),
    ],
)
def test_bad_options(cli_args, env, cause):
    assert cause in refusal(*cli_args, env=env)


@pytest.mark.parametrize(
    ("env", "outcome"),
    [
        ({}, "no keys are set"),
        ({"ADPICK_API_KEY": " , "}, "no keys are set"),
        ({"ADPICK_ADMIN_KEY": "key"}, "would listen on 0.0.0.0"),
        ({"ADPICK_READ_KEY": "key"}, "would listen on 0.0.0.0"),
        ({"ADPICK_NO_AUTH": "true"}, "would listen on 0.0.0.0"),
    ],
)
def test_a_public_address_needs_keys_or_no_auth(monkeypatch, env, outcome):
    # In this process and stopped short of binding, so that no test ever serves off loopback.
    def listen(address):
        raise CannotServe(f"would listen on {address.ip}")

    monkeypatch.setattr(Address, "listen", listen)
    monkeypatch.setattr("adpick.cli.serve.exit_cleanly_on_signals", lambda: None)
    monkeypatch.setattr("adpick.cli.serve.log_to_stderr", lambda: None)
    unset = {name: None for name in os.environ if name.startswith("ADPICK_")}
    result = CliRunner().invoke(serve, ["--in-memory", "--host", "0.0.0.0"], env=unset | env)
    assert result.exit_code == 1
    assert outcome in result.stderr


def test_a_taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("--in-memory", "--port", str(port))
    assert f"Port {port} on 127.0.0.1 is already in use" in message


def test_an_unreachable_redis_is_named_without_its_password():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        message = refusal("--redis-url", f"redis://:hunter2@127.0.0.1:{port}")
    assert str(port) in message
    assert "hunter2" not in message


def test_without_redis_on_path_it_stops_and_says_what_to_do(tmp_path):
    message = refusal("--data-dir", str(tmp_path / "data"), env={"PATH": str(tmp_path)})
    assert "apt-get install redis-server" in message
    assert "--in-memory" in message


@pytest.mark.usefixtures("needs_redis")
def test_a_data_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot use the data folder" in refusal("--data-dir", str(tmp_path / "file"))


@pytest.mark.usefixtures("needs_redis")
def test_a_data_folder_in_use(start_service, tmp_path):
    first = start_service("--data-dir", str(tmp_path))
    before = first.descendants()
    assert "Another adpick service is using" in refusal("--data-dir", str(tmp_path))
    assert first.descendants() == before


@pytest.mark.usefixtures("needs_redis")
def test_damaged_data_is_left_alone(tmp_path):
    manifest = tmp_path / "appendonlydir" / "appendonly.aof.manifest"
    manifest.parent.mkdir()
    manifest.write_text("damaged\n")
    message = refusal("--data-dir", str(tmp_path))
    assert "Redis could not start" in message
    assert "manifest" in message
    assert manifest.read_text() == "damaged\n"


def test_a_backup_in_the_data_folder_is_not_passed_over(redis_server, start_service, tmp_path):
    source = start_service("--redis-url", redis_server.url)
    httpx.put(f"{source.url}/placements/kept", json={"ads": ["a"]}).raise_for_status()
    with redis_server.client() as client:
        client.save()
    folder = tmp_path / "the data"
    folder.mkdir()
    shutil.copy(redis_server.folder / "dump.rdb", folder)

    message = refusal("--data-dir", str(folder))
    subprocess.run(shlex.split(re.search(r"^  (mv .*)$", message, re.M)[1]), check=True)
    shutil.copy(redis_server.folder / "dump.rdb", folder)
    restored = start_service("--data-dir", str(folder))
    assert httpx.get(f"{restored.url}/placements/kept").json()["total"] == 1
    assert "dump.rdb is not loaded" in restored.log


@pytest.mark.usefixtures("needs_redis")
@pytest.mark.parametrize(
    ("start", "writer"),
    [
        # As Valkey 9.1 starts its snapshots, but in a format too new for any Valkey too.
        (b"VALKEY999\xfa\x0avalkey-ver\x059.1.0", "Valkey 9.1.0"),
        (b"REDIS0079\xfa\x09redis-ver\x0499.0", "Redis 99.0"),
    ],
)
def test_data_in_another_programs_format_is_not_called_damaged(tmp_path, start, writer):
    snapshot = tmp_path / "appendonlydir" / "appendonly.aof.1.base.rdb"
    snapshot.parent.mkdir()
    snapshot.write_bytes(start + b"\xff")
    manifest = snapshot.with_name("appendonly.aof.manifest")
    manifest.write_text(f"file {snapshot.name} seq 1 type b\n")
    message = refusal("--data-dir", str(tmp_path))
    assert f"written by {writer}" in message
    assert "--fix" not in message
    assert snapshot.read_bytes() == start + b"\xff"


@pytest.mark.usefixtures("needs_redis")
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named(tmp_path, caplog):
    log = tmp_path / "appendonlydir" / "appendonly.aof.1.incr.aof"
    log.parent.mkdir()
    log.symlink_to("/dev/full")
    log.with_name("appendonly.aof.manifest").write_text(f"file {log.name} seq 1 type i\n")
    with durable_redis(tmp_path) as url, redis.Redis.from_url(url) as client:
        with pytest.raises(redis.RedisError):
            client.set("key", 1)
        wait_for(lambda: "Redis ended" in caplog.text, "Redis to give up")
    assert f"The disk that holds {tmp_path} is full" in caplog.text


@pytest.mark.usefixtures("needs_redis")
def test_redis_starts_under_a_locale_that_is_not_installed(start_service, tmp_path):
    # Redis 7.4 and later exit if they cannot set the locale. This makes an older one do the same.
    strict = tmp_path / "redis-server"
    strict.write_text(
        f'#!/bin/sh\n[ -z "$(locale 2>&1 >/dev/null)" ] && exec {find_redis_server()} "$@"\n'
    )
    strict.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    service = start_service(env={"LANG": "xx_YY.UTF-8", "LC_ALL": "", "PATH": path})
    assert httpx.get(f"{service.url}/readyz").status_code == 200
