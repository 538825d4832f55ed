"""The values of context attributes and labels, which are kept as text."""

from typing import Annotated, Any

from pydantic import WithJsonSchema
from pydantic_core import PydanticCustomError

from adpick.limits import VALUE_LENGTH

# One character is left for a minus sign.
_NUMBER_LIMIT = 10 ** (VALUE_LENGTH - 1)


def values_as_text(values: dict[str, Any]) -> dict[str, Any]:
    """An unknown value becomes the empty text."""
    for name, value in values.items():
        if type(value) is not str or len(value) > VALUE_LENGTH or not value.isascii():
            values[name] = as_text(name, value)
    return values


def as_text(name: str, value: object) -> str:
    if type(value) is int and abs(value) < _NUMBER_LIMIT:
        return str(value)
    # Half of a surrogate pair, as left by cutting text in JavaScript, cannot be stored.
    if isinstance(value, str) and len(value) <= VALUE_LENGTH:
        return value.encode(errors="replace").decode()
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        fault = 'is a fraction; use ranges, such as "0.5-1"'
    else:
        fault = f"must be text of up to {VALUE_LENGTH} characters, an integer or a boolean"
    raise PydanticCustomError(
        "context_value", "The value of {name} " + fault, {"name": f"{name!r:.40}"}
    )


_VALUE_SCHEMA = {
    "anyOf": [
        {"type": "string", "maxLength": VALUE_LENGTH},
        *({"type": kind} for kind in ("integer", "boolean", "null")),
    ]
}
# As it was sent. It is checked where it is turned into text.
Value = Annotated[Any, WithJsonSchema(_VALUE_SCHEMA)]
