"""The Python clients' CPU time a call, against a bare `http.client` call to the same service.

Usage: python -m benchmarks.client [--calls N] [--repeats N]
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from adpick_client import AsyncClient, Client
from harness.servers import Service

_KEY = "the-benchmarks-key"
_ADS = [f"ad-{number}" for number in range(10)]


def bare(service: Service, calls: int) -> None:
    headers = {"Authorization": f"Bearer {_KEY}", "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", service.port)) as connection:
        for _ in range(calls):
            body = json.dumps({"placement": "default", "ads": _ADS}).encode()
            connection.request("POST", "/select", body, headers)
            assert json.loads(connection.getresponse().read())["ad"]


def blocking(service: Service, calls: int) -> None:
    with Client(service.url, key=_KEY, timeout=30) as client:
        for _ in range(calls):
            assert client.select(ads=_ADS)


def on_asyncio(service: Service, calls: int) -> None:
    async def run() -> None:
        async with AsyncClient(service.url, key=_KEY, timeout=30) as client:
            for _ in range(calls):
                assert await client.select(ads=_ADS)

    asyncio.run(run())


_CALLERS: dict[str, Callable[[Service, int], None]] = {
    "http.client": bare,
    "Client": blocking,
    "AsyncClient": on_asyncio,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    microseconds: dict[str, list[float]] = {name: [] for name in _CALLERS}
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), env={"ADPICK_API_KEY": _KEY}) as service,
    ):
        # In turns, so that a change in the machine's load falls on all alike.
        for _ in range(arguments.repeats):
            for name, caller in _CALLERS.items():
                started = time.process_time()
                caller(service, arguments.calls)
                microseconds[name].append((time.process_time() - started) / arguments.calls * 1e6)
    print("| caller | CPU a call | against `http.client` |\n|---|---|---|")
    for name, runs in microseconds.items():
        ratio = median(runs) / median(microseconds["http.client"])
        print(f"| `{name}` | {median(runs):.0f} µs | {ratio:.2f} × |")


if __name__ == "__main__":
    main()
