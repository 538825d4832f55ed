"""Servers for the tests, and the rule that CI skips nothing."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import httpx
import pytest

from adpick.serving.child_redis import find_redis_server
from harness.servers import PATIENCE_SECONDS, RedisServer, Service
from tests.caller import Caller

Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)


@pytest.fixture
def needs_redis() -> None:
    if find_redis_server() is None:
        pytest.skip("needs redis-server or valkey-server on PATH")


@pytest.fixture
def redis_server(
    needs_redis: None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[RedisServer]:
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """A keyless service that tests share, so each must work in a placement of its own."""
    store = [] if find_redis_server() else ["--in-memory"]
    # A slow disk or a busy machine must not pass for an outage here.
    options = [*store, "--redis-deadline-ms", "10000"]
    with Service(tmp_path_factory.mktemp("service"), *options) as shared:
        yield shared


@pytest.fixture
def home(service: Service) -> Iterator[Caller]:
    """A new placement of the shared service, with the ads a and b."""
    with httpx.Client(base_url=service.url, timeout=PATIENCE_SECONDS) as http:
        placement = Caller(http, f"home-{uuid4().hex}")
        placement.put(ads=["a", "b"])
        yield placement


@pytest.fixture
def start_service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Service]]:
    """Starts `adpick serve` with the arguments given. Each is stopped after the test."""
    with ExitStack() as services:

        def start(*cli_args: str, env: Mapping[str, str] | None = None) -> Service:
            folder = tmp_path_factory.mktemp("service")
            return services.enter_context(Service(folder, *cli_args, env=env))

        yield start


@pytest.fixture
def data_sets(request: pytest.FixtureRequest) -> Path:
    """The folder of real data sets, which are not ours to ship."""
    # A test may have changed the working folder by now.
    return request.config.invocation_params.dir / request.config.getoption("--data-sets")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--data-sets", metavar="DIR", help="add the tests on the real data sets in DIR"
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    if config.getoption("--data-sets") is None:
        config.hook.pytest_deselected(items=[i for i in items if "data_sets" in i.fixturenames])
        items[:] = [item for item in items if "data_sets" not in item.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report: Report) -> Report:
    if os.environ.get("CI") == "true" and report.skipped and isinstance(report.longrepr, tuple):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[2]}"
    return report
