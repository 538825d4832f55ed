import uuid

import pytest
from click.testing import CliRunner

from adpick.cli import main
from adpick_client import Client


@pytest.fixture
def client(service):
    with Client(service.url, timeout=30) as client:
        yield client


@pytest.fixture
def placement(client):
    name = f"test-{uuid.uuid4().hex}"
    client.put_placement(name)
    return name


@pytest.fixture
def adpick(service, tmp_path, monkeypatch):
    """Runs a command. ADPICK_URL is always set, so that none reaches the default address."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, **variables):
        unset = {"ADPICK_ADMIN_KEY": None, "ADPICK_READ_KEY": None}
        env = {"ADPICK_URL": service.url, **unset, **variables}
        result = CliRunner().invoke(
            main, list(map(str, arguments)), env=env, catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return result

    return run
