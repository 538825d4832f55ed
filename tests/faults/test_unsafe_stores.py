"""What the service refuses to start on, and that it says why without telling a password."""

import ssl
import subprocess
import threading
from socketserver import BaseRequestHandler, TCPServer

import pytest

from adpick.errors import UnusableStore
from adpick.store import check_store
from adpick.store.checks import FORMAT_VERSION
from harness.servers import ADPICK, RedisServer, clean_environment, free_port
from harness.topologies import Cluster, Security, Sentinels, lax_certificate
from tests.proxy import Proxy


async def refusal(url):
    with pytest.raises(UnusableStore) as raised:
        await check_store(url)
    return str(raised.value)


def test_serve_names_the_eviction_policy_and_not_the_password(needs_redis, tmp_path):
    security = Security("hunter2")
    with security.start_redis(tmp_path, "--maxmemory-policy", "volatile-lru") as redis:
        environment = clean_environment({"ADPICK_REDIS_URL": security.url("", [redis.port])})
        command = [*ADPICK, "serve", "--port", "0"]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert "maxmemory-policy volatile-lru" in ended.stderr
    assert "Traceback" not in ended.stderr and "hunter2" not in ended.stderr


@pytest.mark.parametrize("hidden", ["-info", "-config"])
async def test_a_policy_is_found_by_info_or_config_and_overrules_the_url(hidden, redis_server):
    with redis_server.client() as client:
        client.execute_command("ACL", "SETUSER", "app", "on", ">x", "~*", "+@all", hidden)
        url = redis_server.url.replace("//", "//app:x@")
        await check_store(url)
        client.config_set("maxmemory-policy", "volatile-lru")
    assert "volatile-lru" in await refusal(url)
    assert "volatile-lru" in await refusal(f"{url}?maxmemory_policy=noeviction")


async def test_a_hidden_policy_is_refused_until_the_url_states_it(needs_redis, tmp_path):
    """As on a hosted Redis, whose INFO leaves the policy out and which has no CONFIG."""
    with (
        RedisServer(tmp_path, "--rename-command", "CONFIG", "") as redis,
        Proxy(redis.port) as proxy,
    ):
        proxy.rewrite = (b"maxmemory_policy:", b"something_hidden:")
        assert "add maxmemory_policy=noeviction" in await refusal(proxy.url)
        assert "allkeys-lru" in await refusal(f"{proxy.url}?maxmemory_policy=allkeys-lru")
        await check_store(f"{proxy.url}?db=1&maxmemory_policy=noeviction")


async def test_a_newer_format_is_refused_and_left_alone(redis_server):
    with redis_server.client() as client:
        client.set("adpick:format", FORMAT_VERSION + 1)
        assert f"format version {FORMAT_VERSION + 1}" in await refusal(redis_server.url)
        assert client.keys() == [b"adpick:format"]


def test_a_running_service_is_not_ready_on_a_newer_format(redis, home):
    with redis.client() as client:
        client.set("adpick:format", FORMAT_VERSION + 1)
        responses = [home.http.get("/readyz"), home.http.put("/placements/new", json={})]
        client.delete("adpick:format")
    for response in responses:
        assert response.status_code == 503
        assert "upgrade adpick" in response.json()["detail"]
    assert f"format version {FORMAT_VERSION + 1}" in responses[0].json()["detail"]


async def test_a_cluster_node_needs_a_cluster_url(needs_redis, tmp_path):
    options = ("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    with RedisServer(tmp_path, *options) as node:
        assert "redis+cluster://" in await refusal(node.url)


async def test_an_option_that_would_garble_replies_is_refused(redis_server):
    assert "decode_responses" in await refusal(f"{redis_server.url}?decode_responses=true")


async def test_a_wrong_password_is_named_but_not_shown(needs_redis, tmp_path):
    with Security("right").start_redis(tmp_path) as redis:
        for topology, path in [("", ""), ("+cluster", "")]:
            message = await refusal(Security("hunter2").url(topology, [redis.port], path))
            assert "password" in message and "hunter2" not in message


async def test_sentinel_mistakes_are_named_without_a_password(needs_redis, tmp_path):
    with Sentinels(tmp_path, Security("hunter2", "swordfish"), count=1) as sentinels:
        await check_store(sentinels.url)
        for right, wrong, cause in [
            ("hunter2", "hunter2x", "password"),
            ("swordfish", "swordfishx", "sentinel_password"),
            ("/counts", "/typo", "typo"),
        ]:
            message = await refusal(sentinels.url.replace(right, wrong))
            assert cause in message
            assert "hunter2" not in message and "swordfish" not in message


@pytest.mark.parametrize("scheme", ["redis", "redis+sentinel", "redis+cluster"])
@pytest.mark.parametrize("delimiter", "/?#")
async def test_an_unencoded_password_is_not_taken_for_a_port(scheme, delimiter, redis_server):
    # The user is 127.0.0.1, and the password starts with digits.
    port = redis_server.port
    message = await refusal(f"{scheme}://127.0.0.1:{port}{delimiter}hunter2@127.0.0.1:{port}/0")
    assert "percent-encode" in message
    assert str(port) not in message and "hunter2" not in message


async def test_tls_checks_the_servers_certificate(security, tmp_path):
    with security.start_redis(tmp_path) as redis:
        url = security.url("", [redis.port])
        await check_store(url)
        for topology in ("", "+cluster"):
            untrusted = security.url(topology, [redis.port]).partition("?")[0]
            message = await refusal(untrusted)
            assert "certificate verify failed" in message and "hunter2" not in message


@pytest.mark.parametrize("topology", [Sentinels, Cluster])
async def test_strict_certificate_checks_can_be_relaxed(topology, security, tmp_path, monkeypatch):
    def strict_context(*arguments, create=ssl.create_default_context, **options):
        """What Python 3.13 and later give by themselves."""
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    lax = Security(certificate=lax_certificate(tmp_path))
    size = {"count": 1} if topology is Sentinels else {}
    with topology(tmp_path, lax, **size) as servers:
        monkeypatch.setattr(ssl, "create_default_context", strict_context)
        single = [lax.url("", [servers.primary.port])] if topology is Sentinels else []
        for url in (servers.url, *single):
            advice = (await refusal(url)).rpartition(" ")[2]
            assert advice == "ssl_exclude_verify_flags=VERIFY_X509_STRICT"
            await check_store(f"{url}&{advice}&maxmemory_policy=noeviction")


async def test_only_a_redis_with_no_append_only_file_is_warned_of(redis_server, caplog):
    await check_store(redis_server.url)
    assert caplog.text == ""
    with redis_server.client() as client:
        client.config_set("appendonly", "no")
    await check_store(redis_server.url)
    assert "Set appendonly yes" in caplog.text


class Protected(BaseRequestHandler):
    """What a Redis in protected mode does to a client that is not on loopback."""

    def handle(self):
        self.request.sendall(b"-DENIED Redis is running in protected mode because...\r\n")


@pytest.mark.parametrize("start", ["redis://", "redis://:hunter2@", "redis+cluster://"])
async def test_protected_mode_is_named(start):
    with TCPServer(("127.0.0.1", 0), Protected) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            message = await refusal(f"{start}127.0.0.1:{server.server_address[1]}/0")
        finally:
            server.shutdown()
    assert "running in protected mode" in message and "hunter2" not in message
