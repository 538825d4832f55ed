"""What Compose and Kubernetes ask of the command, and what they put in its environment."""

import json
import re
import subprocess
from pathlib import Path

import click
import pytest

from adpick.cli import main
from adpick.cli.serve import serve
from harness.servers import ADPICK, PATIENCE_SECONDS, RedisServer, clean_environment, free_port
from tests.faults.outages import loading

COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"


def service_links(service, protocol, ip):
    """The variables that a Kubernetes Service with a port named http puts in every pod."""
    name, host = service.upper().replace("-", "_"), f"[{ip}]" if ":" in ip else ip
    link, url = f"{name}_PORT_80_{protocol.upper()}", f"{protocol}://{host}:80"
    return {
        f"{name}_SERVICE_HOST": ip,
        f"{name}_SERVICE_PORT": "80",
        f"{name}_SERVICE_PORT_HTTP": "80",
        f"{name}_PORT": url,
        link: url,
        f"{link}_PROTO": protocol,
        f"{link}_PORT": "80",
        f"{link}_ADDR": ip,
    }


@pytest.mark.parametrize("protocol", ["tcp", "udp", "sctp"])
@pytest.mark.parametrize("ip", ["127.0.0.1", "::1"])
def test_a_kubernetes_service_changes_no_option(protocol, ip, monkeypatch):
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    options = [option for command in commands for option in command.params if option.envvar]
    before = [option.value_from_envvar(context) for option in options]
    # Every name that a variable of ours starts with: adpick, adpick-redis, adpick-redis-url…
    names = [option.envvar.split("_") for option in options]
    services = {"-".join(words[: end + 1]) for words in names for end in range(len(words))}
    assert {"ADPICK", "ADPICK-REDIS"} <= services
    for service in services:
        for variable, value in service_links(service, protocol, ip).items():
            monkeypatch.setenv(variable, value)
    assert [option.value_from_envvar(context) for option in options] == before
    assert serve.make_context("serve", []).params["port"] == 8000


def test_a_port_of_the_users_own_is_still_read_and_checked(monkeypatch):
    monkeypatch.setenv("ADPICK_PORT", "8123")
    assert serve.make_context("serve", []).params["port"] == 8123
    monkeypatch.setenv("ADPICK_PORT", "http://localhost:8123")
    with pytest.raises(click.BadParameter):
        serve.make_context("serve", [])


def health_check(program):
    """The arguments that the compose file gives to `program` in a health check."""
    checks = map(json.loads, re.findall(r"test: (\[.*\])", COMPOSE_FILE.read_text("utf-8")))
    [arguments] = [check[2:] for check in checks if check[:2] == ["CMD", program]]
    # Podman 4 splits an argument at its spaces.
    assert not any(" " in argument for argument in arguments)
    return arguments


def run(*command, **variables):
    environment = clean_environment(variables)
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )


def test_the_services_health_check_follows_readyz_and_no_proxy(redis_server, start_service):
    service = start_service("--redis-url", redis_server.url, env={"ADPICK_API_KEY": "key"})
    command = (*ADPICK, *health_check("adpick"))
    proxied = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": ""}
    assert run(*command, ADPICK_URL=service.url, **proxied).returncode == 0

    redis_server.kill()
    unready = run(*command, ADPICK_URL=service.url)
    assert unready.returncode == 1 and "503" in unready.stderr and "Redis" in unready.stderr

    service.kill()
    gone = run(*command, ADPICK_URL=service.url)
    assert gone.returncode == 1 and gone.stderr.startswith("Error: Cannot reach the service")


def test_redis_is_not_healthy_while_it_loads(needs_redis, tmp_path):
    with RedisServer(tmp_path, "--enable-debug-command", "local") as redis:
        command = ("redis-cli", "-p", str(redis.port), *health_check("redis-cli"))
        with loading(redis):
            assert run(*command).returncode == 1
        assert run(*command).returncode == 0
