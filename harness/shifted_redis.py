"""A Redis whose clock can be set, by way of libfaketime."""

import os
import time
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from harness.servers import RedisServer


def find_libfaketime() -> Path | None:
    found = (Path("/usr").glob(f"{folder}/faketime/libfaketime.so.1") for folder in ("*", "*/*"))
    return next((path for paths in found for path in paths), None)


class ShiftedRedis(RedisServer):
    """Its clock runs on at the usual speed, also while it is down."""

    def __init__(self, folder: Path, now: datetime) -> None:
        self.ahead = round(now.timestamp() - time.time())
        super().__init__(folder)

    def set_clock(self, now: datetime) -> None:
        self.ahead = round(now.timestamp() - time.time())
        self.restart()

    def seconds_until(self, moment: datetime) -> float:
        return max(moment.timestamp() - time.time() - self.ahead, 0)

    def start(self) -> None:
        shift = {
            # Debian's Redis starts under libfaketime only if libc follows it.
            "LD_PRELOAD": f"{find_libfaketime()} libc.so.6",
            "FAKETIME": f"{self.ahead:+d}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        with patch.dict(os.environ, shift):
            super().start()
