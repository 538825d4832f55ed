"""The routes that report: what each ad got, what the policy gained, and each event."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from datetime import date
from typing import Annotated, Any, Literal, Self

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator, Field, field_validator, model_validator
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from adpick import limits
from adpick.api.routes.placements import as_json
from adpick.api.routes.state import KEY, NamedLane
from adpick.api.schemas.queries import LogQuery, Parameters
from adpick.api.schemas.replies import LiftReply, problems
from adpick.engine.admin import ensure_default
from adpick.errors import AdpickError
from adpick.reporting import spreadsheet
from adpick.reporting.daily import BY_DATE_AND_AD, Daily, Report
from adpick.reporting.days import between
from adpick.reporting.lift import measure_lift
from adpick.reporting.log_pages import read_page
from adpick.reporting.splits import ReportRow, Split
from adpick.store.log import Cursor
from adpick_client.report_replies import LogPage, ReportReply

log = logging.getLogger("adpick")
router = APIRouter(prefix="/placements", tags=["Reports"], dependencies=[KEY])


def _written_as_date(text: object) -> object:
    """Pydantic would also take a number as Unix time, and a midnight in any zone."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(text)):
        raise ValueError("write a date as 2027-01-31")
    return text


Date = Annotated[date, BeforeValidator(_written_as_date)]


class DatesQuery(Parameters):
    start: Date | None = Field(
        None, alias="from", description="The first day, in the placement's time zone."
    )
    end: Date | None = Field(None, alias="to", description="The last day.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError('the date in "from" is after the date in "to"')
        return self


class ReportQuery(DatesQuery):
    by: list[Split] = Field(
        list(BY_DATE_AND_AD), description="What the rows are split by, such as `date,zone`."
    )
    format: Literal["json", "csv"] = "json"
    offset: int = Field(0, ge=0, description="For JSON. A CSV file is always whole.")
    limit: int = Field(1_000, ge=1, le=limits.ADS_PER_PLACEMENT, description="For JSON.")

    @field_validator("by", mode="before")
    @classmethod
    def _split_at_commas(cls, given: list[str]) -> list[str]:
        return list(dict.fromkeys(part.strip() for part in ",".join(given).split(",")))


class _CsvFile(StreamingResponse):
    media_type = "text/csv"

    async def stream_response(self, send: Send) -> None:
        """After a failure the body is left unfinished, which HTTP clients report as an error."""
        try:
            await super().stream_response(send)
        except AdpickError as error:
            log.warning("a report broke off: %s", error)
            # For whoever keeps the file all the same.
            notice = b"INCOMPLETE: the report broke off here. Download it again."
            await send({"type": "http.response.body", "body": notice, "more_body": True})


async def _csv(by: list[Split], pages: AsyncIterator[list[ReportRow]]) -> AsyncIterator[bytes]:
    yield spreadsheet.header(by)
    async for rows in pages:
        yield spreadsheet.as_csv(rows)


class _JsonPage(StreamingResponse):
    """Reads it all first, so that a failure is a 503. Starlette cancels that if the caller leaves.

    It is encoded and sent in parts, since 100,000 rows at once would hold up selections.
    """

    media_type = "application/json"

    def __init__(self, pages: AsyncIterator[list[ReportRow]], report: Report) -> None:
        self._pages, self._report, self._parts = pages, report, list[bytes]()
        super().__init__(_in_turn(self._parts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await super().__call__(scope, receive, send)
        if not self._parts:
            raise ClientDisconnect

    async def stream_response(self, send: Send) -> None:
        parts: list[bytes] = []
        async for rows in self._pages:
            if rows:
                parts.append(b"," * bool(parts) + orjson.dumps(rows)[1:-1])
        self._parts += [b'{"matching":%d,"rows":[' % self._report.matching, *parts, b"]}"]
        self.headers["Content-Length"] = str(sum(map(len, self._parts)))
        await super().stream_response(send)


async def _in_turn(parts: list[bytes]) -> AsyncIterator[bytes]:
    for part in parts:
        yield part
        await asyncio.sleep(0)


@router.get(
    "/{name}/report",
    response_model=ReportReply,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}} | problems(404),
)
async def get_report(
    request: Request, lane: NamedLane, query: Annotated[ReportQuery, Query()]
) -> Response:
    """A row for every day and ad with traffic, or split as `by` says. The date sorts first."""
    daily: Daily = request.state.daily
    placement = lane.placement
    # Refreshing also brings back `default` after a delete.
    await placement.refresh()
    report = await daily.report(placement.keys, between(query.start, query.end), query.by)
    if query.format == "csv":
        disposition = f'attachment; filename="{placement.name}-report.csv"'
        lines = _csv(query.by, daily.rows(report))
        return _CsvFile(lines, headers={"Content-Disposition": disposition})
    return _JsonPage(daily.rows(report, query.offset, query.limit), report)


@router.get("/{name}/lift", response_model=LiftReply, responses=problems(404))
async def get_lift(lane: NamedLane, query: Annotated[DatesQuery, Query()]) -> dict[str, Any]:
    """How much more the policy earns a selection than the holdout's even rotation."""
    placement = lane.placement
    settings = (await placement.refresh()).head.settings
    days = between(query.start, query.end)
    return await measure_lift(placement.store.reports, placement.keys, settings, days)


@router.get("/{name}/log", response_model=LogPage, responses=problems(404))
async def get_log(lane: NamedLane, query: Annotated[LogQuery, Query()]) -> Response:
    """Every counted event after a cursor, in the order of counting. It needs `log_megabytes`."""
    placement = lane.placement
    await ensure_default(placement)
    after = Cursor.parse(query.after) if query.after else None
    return as_json(await read_page(placement.store.log, placement.keys, after, query.limit))
