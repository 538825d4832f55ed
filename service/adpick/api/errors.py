"""Turns errors into HTTP answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from adpick import errors, limits

_STATUSES = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Expired: 410,
    errors.Invalid: 422,
    errors.Unavailable: 503,
    errors.UnusableStore: 503,
}
_MOST_FIELD_ERRORS = 10
_PATTERNS_IN_WORDS = {
    limits.PLACEMENT_NAME: "The name of a placement, zone, label key or campaign is 1 to 64 of "
    "A-Z, a-z, 0-9, '_', '.' and '-', and starts with a letter or a digit",
    limits.ATTRIBUTE_NAME: "An attribute's name is 1 to 32 of A-Z, a-z, 0-9, '_' and '-', "
    "and starts with a letter",
}

EXPECTED = (errors.AdpickError, HTTPException, RequestValidationError, ValidationError)


def answer(error: Exception) -> JSONResponse:
    """The answer to one of the EXPECTED errors."""
    detail: object
    headers = {"Cache-Control": "no-store"}
    if isinstance(error, RequestValidationError):
        status, detail = 422, _field_errors(error.errors(), ())
    elif isinstance(error, ValidationError):
        status, detail = 422, _field_errors(error.errors(include_input=False), ("body",))
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        headers |= error.headers or {}
        if status == 400:
            # FastAPI's answer to JSON that is not UTF-8 or nests too deeply.
            status, detail = 422, "the body is not valid JSON in UTF-8"
    else:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        detail = str(error)
    if status == 503:
        headers["Retry-After"] = "1"
    return JSONResponse({"detail": detail}, status, headers)


def summary(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    return ": ".join([*map(str, first["loc"][:2]), in_words(first)])


def in_words(error: Mapping[str, Any]) -> str:
    """Pydantic's message, unless that would show a regular expression or name a class."""
    if error["type"] in ("model_type", "model_attributes_type", "dict_type"):
        return "Input should be an object"
    return _PATTERNS_IN_WORDS.get(error.get("ctx", {}).get("pattern"), str(error["msg"]))


def _field_errors(found: Sequence[Mapping[str, Any]], root: tuple[str, ...]) -> list[object]:
    # The input is left out: it may be large, or a NaN that JSON cannot hold.
    return [
        {"type": error["type"], "loc": [*root, *error["loc"]], "msg": in_words(error)}
        for error in found[:_MOST_FIELD_ERRORS]
    ]
