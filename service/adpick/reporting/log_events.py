"""Turns the decision log's entries into the events that users read.

Each event says what it added to the daily report, under the names of the report's columns.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from adpick.choice.decision import Decision
from adpick.clock import date_of
from adpick.definitions import PlacementSettings
from adpick.engine import decision_id
from adpick.store.log_entries import (
    LoggedOutcome,
    OutcomeNote,
    Selections,
    SelectionsNote,
    parse_body,
    parse_shared,
)
from adpick.store.records import Head

Event = dict[str, Any]

_AS_USUAL = SelectionsNote()
# Besides `selections` and `revenue`, which every event has.
_MEASURES = {
    "reward": ("successes", "reward"),
    "void": ("successes", "reward"),
    "conversion": ("conversions", "value"),
    "withdrawal": (),
}


def events_of(placement: str, shared: bytes, data: bytes, note: bytes) -> Iterator[Event]:
    body = parse_body(data)
    if isinstance(body, LoggedOutcome):
        return iter([_outcome(body, OutcomeNote.parse(note))])
    noted = SelectionsNote.parse(note) if note else _AS_USUAL
    events = _selections(*_opened(placement, shared), body, noted)
    return map(_taken_back, events) if noted.mode == "cancelled" else events


def _selections(
    sealer: decision_id.Sealer, attributes: tuple[str, ...], body: Selections, note: SelectionsNote
) -> Iterator[Event]:
    block, at = int.from_bytes(body.block), body.first
    time, date = _time(body.time_ms), _date(body.day)
    for page in body.pages:
        context = {name: page.values[n] for n, name in enumerate(attributes) if page.values[n]}
        for slot, shown in enumerate(page.slots):
            decision = Decision(
                shown.number,
                body.time_ms,
                body.day,
                slot,
                page.codes,
                shown.reason,
                page.holdout,
                shown.price or 0.0,
                page.zone_number,
                shown.campaign_number,
                shown.cpm or 0.0,
            )
            counted = 0 if at in note.passed_over else 1
            yield {
                "type": "selection",
                "time": time,
                "decision_id": sealer.issue(decision, block, at),
                "ad": shown.ad,
                "date": date,
                "zone": page.zone,
                "campaign": shown.campaign,
                "selections": counted,
                "revenue": counted * decision.cpm / 1000,
                "slot": slot + 1,
                "context": context,
                "price": shown.price,
                "cpm": shown.cpm,
                "reason": shown.reason,
                "degraded": page.degraded or note.mode == "held",
                "probability": shown.probability,
                "candidates": page.candidates,
            }
            at += 1


def _taken_back(selection: Event) -> Event:
    same = {name: selection[name] for name in ("time", "decision_id", "ad", "date", "zone")}
    # Subtracted from 0, since JSON would show a negative zero.
    added = {"selections": -1, "revenue": 0 - selection["revenue"]}
    return {"type": "withdrawal", **same, "campaign": selection["campaign"], **added}


def _outcome(body: LoggedOutcome, note: OutcomeNote) -> Event:
    event = {
        "type": body.kind,
        "time": _time(body.time_ms),
        "decision_id": body.decision and decision_id.spell(body.decision),
        "ad": note.ad,
        "date": _date(note.day),
        "zone": body.zone,
        "campaign": note.campaign,
    }
    for name in ("selections", "revenue", *_MEASURES[body.kind]):
        event[name] = getattr(note.added, name)
    if body.conversion:
        event["conversion"] = body.conversion
    return event


@lru_cache(maxsize=1_024)
def _opened(placement: str, shared: bytes) -> tuple[decision_id.Sealer, tuple[str, ...]]:
    then = parse_shared(shared)
    settings = PlacementSettings(reward_window_seconds=then.reward_window_seconds)
    head = Head(then.epoch, then.secret, 0, "", "", {}, settings)
    return decision_id.Sealer(placement, head), then.attributes


def _time(time_ms: int) -> str:
    return f"{_second(time_ms // 1000)}.{time_ms % 1000:03}Z"


@lru_cache(maxsize=64)
def _second(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


@lru_cache(maxsize=128)
def _date(day: int) -> str | None:
    """A decision id of format 1 has the day 0: its selection is in no report."""
    return date_of(day).isoformat() if day else None
