"""The daily reports of several placements as one CSV file, passed on as it arrives."""

import codecs
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import IO
from zoneinfo import ZoneInfo

import urllib3
from click import ClickException

from adpick_client.encoding import placement_path
from adpick_client.endpoint import Endpoint
from adpick_client.messages import PlacementSummary

DAYS_AGO = {"today": 0, "yesterday": 1}
_SILENCE_SECONDS = 120

# A date, a key of DAYS_AGO, or None for no bound.
Day = date | str | None


def write_reports(
    url: str,
    key: str,
    placements: Sequence[PlacementSummary],
    days: tuple[Day, Day],
    by: str,
    out: IO[bytes],
) -> None:
    start, end = days
    for placement in placements:
        name, zone = placement["name"], placement["timezone"]
        query = {"from": _date(start, zone), "to": _date(end, zone), "by": by, "format": "csv"}
        lines = _lines(url, key, placement_path(name, "/report", query), name)
        header = next(lines, b"").removeprefix(codecs.BOM_UTF8)
        if placement is placements[0]:
            # Without the mark, Excel garbles accents.
            out.write(codecs.BOM_UTF8 + b"placement," + header)
        # An ad's id holds no line break, so each line is a row.
        out.writelines(map(f"{name},".encode().__add__, lines))


def _date(day: Day, zone: str) -> date | None:
    if isinstance(day, str):
        return datetime.now(ZoneInfo(zone)).date() - timedelta(DAYS_AGO[day])
    return day


def _lines(url: str, key: str, path: str, name: str) -> Iterator[bytes]:
    """The client keeps a whole answer in memory, so this call is made without it."""
    service = Endpoint(url, key, max_connections=1)
    pool = urllib3.PoolManager(headers=service.headers, retries=False, timeout=_SILENCE_SECONDS)
    try:
        reply = pool.request("GET", service.url + path, redirect=False, preload_content=False)
        with pool, reply:
            is_csv = reply.headers.get("Content-Type", "").startswith("text/csv")
            if reply.status != 200 or not is_csv:
                detail = reply.read(300).decode(errors="replace")
                raise ClickException(f"for {name}, the service answered {reply.status}: {detail}")
            for line in reply:
                if not line.endswith(b"\n"):
                    raise ConnectionError("the answer ended early")
                yield line
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise ClickException(f"the report is incomplete: it broke off in {name}") from error
