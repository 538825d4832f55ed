"""The ad server's routes: select and reward, one at a time or in batches."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body
from msgspec import to_builtins
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json

from adpick import metrics
from adpick.api import errors
from adpick.api.routes.state import KEY, WorkerEngine
from adpick.api.schemas.fields import refuse_unknown_fields
from adpick.api.schemas.replies import (
    BatchReply,
    RewardReply,
    SelectBatchReply,
    SelectReply,
    problems,
)
from adpick.api.schemas.requests import (
    RewardBatch,
    RewardRequest,
    SelectBatch,
    SelectRequest,
    form_of,
    query_of,
)
from adpick.engine import decision_id
from adpick.engine.engine import Engine
from adpick.engine.queue import Answer
from adpick.engine.rewarder import PLACEMENT_DELETED
from adpick.engine.selector import Selector
from adpick.errors import (
    AdpickError,
    Expired,
    Invalid,
    Unavailable,
    UnknownPlacement,
    UnusableStore,
)
from adpick.store.writes import VOID, Conversion, Outcome

router = APIRouter(tags=["Ad server"], dependencies=[KEY])

_FAULTS = (AdpickError, ValidationError)
_SELECT, _REWARD = TypeAdapter(SelectRequest).validator, TypeAdapter[Any](RewardRequest).validator
_SELECT_FIELDS = SelectRequest.__annotations__.keys()
_REWARD_FIELDS = {
    "decision_id",
    "reward",
    "shown",
    "void",
    "conversion",
    "value",
    "placement",
    "ad",
}
# A body with more bytes than this could hold enough mistakes to take long over.
_SMALL_BODY = 32 * 1024
# Other requests get their turn between these, even if each item is for another placement.
_ITEMS_AT_ONCE = 200


@router.post(
    "/select",
    response_model=SelectReply,
    responses={204: {"description": "No ad is eligible."}} | problems(404, 409),
)
async def select(engine: WorkerEngine, request: SelectRequest) -> dict[str, Any] | None:
    """Draws once from each candidate's posterior and returns the highest draw × bid."""
    answer = await engine.lane(request["placement"]).selector.select(query_of(request))
    return _selected(request, answer, {}) if answer else None


@router.post("/select/batch", response_model=SelectBatchReply, responses=problems())
async def select_batch(engine: WorkerEngine, batch: SelectBatch) -> dict[str, Any]:
    """Makes up to 1,000 selections, with a result for each."""
    requests = await _each(_read_selection, batch.selections)
    absent = await engine.absent({r["placement"] for r in requests if isinstance(r, dict)})

    admitted: dict[str, Selector] = {}

    def start(request: SelectRequest) -> asyncio.Future[Answer | None]:
        name = request["placement"]
        if name in admitted:
            return admitted[name].select(query_of(request), admitted=True)
        if name in absent:
            raise UnknownPlacement(name)
        selector = engine.lane(name).selector
        answer = selector.select(query_of(request))
        admitted[name] = selector
        return answer

    results = []
    for request, answer in zip(requests, await _outcomes(start, requests), strict=True):
        if isinstance(answer, Answer):
            results.append(_selected(request, answer, {"status": "selected"}))
        else:
            results.append(_failed(answer) if answer else {"status": "none"})
    return {"results": results}


@router.post("/reward", response_model=RewardReply, responses=problems(404, 409, 410))
async def reward(engine: WorkerEngine, request: Annotated[RewardRequest, Body()]) -> dict[str, str]:
    """Counts a reward or a conversion, or withdraws or voids a selection. 200 means stored."""
    is_conversion = "conversion" in request
    try:
        placement, target, outcome = _addressed(request)
        status = await engine.lane(placement).rewarder.reward(target, outcome)
    except AdpickError as error:
        metrics.note_reward(_failed(error)["status"], is_conversion=is_conversion)
        raise
    metrics.note_reward(status, is_conversion=is_conversion)
    return {"status": status}


@router.post("/reward/batch", response_model=BatchReply, responses=problems())
async def reward_batch(engine: WorkerEngine, batch: RewardBatch) -> dict[str, Any]:
    """Counts up to 1,000 rewards in the order given, with a result for each."""
    rewards = await _each(lambda item: _addressed(_read_reward(item)), batch.rewards)
    absent = await engine.absent({each[0] for each in rewards if not isinstance(each, Exception)})

    def start(addressed: _Addressed) -> asyncio.Future[str]:
        name, target, outcome = addressed
        if name in absent:
            raise UnknownPlacement(name) if isinstance(target, str) else Expired(PLACEMENT_DELETED)
        return engine.lane(name).rewarder.reward(target, outcome)

    results = [
        _failed(outcome) if isinstance(outcome, Exception) else {"status": outcome}
        for outcome in await _outcomes(start, rewards)
    ]
    for item, result in zip(batch.rewards, results, strict=True):
        metrics.note_reward(result["status"], is_conversion=form_of(item) == "conversion")
    return {"results": results}


def _selected(request: SelectRequest, answer: Answer, reply: dict[str, Any]) -> dict[str, Any]:
    page, decision_ids = answer.page, answer.decision_ids
    reply["ad"], reply["decision_id"] = page.ads[0], decision_ids[0]
    reply["degraded"] = answer.degraded
    if answer.has_holdout:
        reply["holdout"] = page.decisions[0].reason == "holdout"
    if page.explanations:
        reply["explain"] = to_builtins(page.explanations[0])
    if "count" in request:
        slots = zip(page.ads, decision_ids, strict=True)
        reply["slots"] = [{"ad": ad, "decision_id": its_id} for ad, its_id in slots]
        for slot, explanation in zip(reply["slots"], page.explanations or (), strict=False):
            slot["explain"] = to_builtins(explanation)
    return reply


# A placement's name, a decision or an ad in it, and what to count for that.
_Addressed = tuple[str, decision_id.Claim | str, Outcome]


def _addressed(request: RewardRequest) -> _Addressed:
    if "ad" in request:
        return request["placement"], request["ad"], float(request["reward"])
    claim = decision_id.parse(request["decision_id"])
    if "reward" in request:
        return claim.placement, claim, float(request["reward"])
    if "conversion" in request:
        # Minus zero is zero, and no refund.
        return claim.placement, claim, Conversion(request["conversion"], request["value"] or 0.0)
    return claim.placement, claim, VOID if "void" in request else None


def _read_selection(item: object) -> Any:
    refuse_unknown_fields(item, _SELECT_FIELDS)
    return _SELECT.validate_python(item)


def _read_reward(item: object) -> Any:
    refuse_unknown_fields(item, _REWARD_FIELDS)
    return _REWARD.validate_python(item)


async def _each(step: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    """For each item of a batch, the step's result, or the error that has refused the item."""
    results = []
    for first in range(0, len(items), _ITEMS_AT_ONCE):
        if first:
            await asyncio.sleep(0)
        for item in items[first : first + _ITEMS_AT_ONCE]:
            try:
                results.append(item if isinstance(item, Exception) else step(item))
            except _FAULTS as error:
                results.append(error.with_traceback(None))
    return results


async def _outcomes(start: Callable[[Any], Awaitable[Any]], items: list[Any]) -> list[Any]:
    """Starts the items that are not errors, in order. Returns each one's result or error."""
    outcomes = await _each(start, items)
    for at, pending in enumerate(outcomes):
        if not isinstance(pending, Exception):
            try:
                outcomes[at] = await pending
            except AdpickError as error:
                outcomes[at] = error.with_traceback(None)
    return outcomes


def _failed(error: Exception) -> dict[str, Any]:
    if isinstance(error, ValidationError):
        return {"status": "invalid", "detail": errors.summary(error)}
    status = "expired" if isinstance(error, Expired) else "invalid"
    if isinstance(error, Unavailable | UnusableStore):
        status = "unavailable"
    return {"status": status, "detail": str(error)}


def _reader(
    read_json: Callable[[bytes], Any], read_parsed: Callable[[object], Any]
) -> Callable[[bytes], Any]:
    def read(body: bytes) -> Any:
        if len(body) <= _SMALL_BODY:
            return read_json(body)
        try:
            parsed = from_json(body)
        except ValueError:
            # It fails at the same place, and words that as for a small body.
            return read_json(body)
        return read_parsed(parsed)

    return read


def _batch_reader(batch: type[BaseModel]) -> Callable[[bytes], Any]:
    def read(body: bytes) -> Any:
        try:
            # Unlike the faster parsers, this one leaves a NaN or a broken character to its item.
            parsed = json.loads(body.decode())
        except (ValueError, RecursionError):
            raise Invalid("the body is not valid JSON in UTF-8") from None
        refuse_unknown_fields(parsed, batch.model_fields)
        return batch.model_validate(parsed)

    return read


# The gate validates these bodies and calls the handlers itself; `router` tells OpenAPI of them.
DIRECT_ROUTES: dict[str, tuple[Callable[[bytes], Any], Callable[[Engine, Any], Awaitable[Any]]]] = {
    "/select": (_reader(_SELECT.validate_json, _read_selection), select),
    "/select/batch": (_batch_reader(SelectBatch), select_batch),
    "/reward": (_reader(_REWARD.validate_json, _read_reward), reward),
    "/reward/batch": (_batch_reader(RewardBatch), reward_batch),
}
