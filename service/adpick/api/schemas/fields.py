"""The parts that requests are made of."""

from collections.abc import Collection
from typing import Annotated, Any, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    WithJsonSchema,
    create_model,
    model_validator,
)
from pydantic_core import core_schema
from typing_extensions import TypedDict

from adpick import limits
from adpick.definitions import public_fields
from adpick.errors import Invalid

_CONTROL = r"\x00-\x1f\x7f-\x9f"
# No control characters, and neither `.` nor `..`, which HTTP clients rewrite in a path.
_AD_PATTERN = rf"^(?:\.?[^.{_CONTROL}]|\.\.[^{_CONTROL}])[^{_CONTROL}]*$"
_AD_TEXT = core_schema.str_schema(strict=True, max_length=128, pattern=_AD_PATTERN)
_AD_NUMBER = core_schema.no_info_after_validator_function(
    str, core_schema.int_schema(strict=True, gt=-(10**127), lt=10**128)
)
_AD_ID = core_schema.union_schema(
    [_AD_TEXT, _AD_NUMBER],
    mode="left_to_right",
    custom_error_type="ad_id",
    custom_error_message=(
        "An ad id is an integer, or 1 to 128 characters of text without control characters, "
        "other than . and .."
    ),
)

AdId = Annotated[
    str,
    GetPydanticSchema(lambda _type, _handler: _AD_ID),
    WithJsonSchema(
        {
            "type": "string",
            "minLength": 1,
            "maxLength": 128,
            "pattern": _AD_PATTERN,
            "examples": ["a"],
        }
    ),
]
PlacementName = Annotated[str, Field(pattern=limits.PLACEMENT_NAME)]
# OpenAPI names the type, but the value comes through as it was sent, for the route to validate.
UNCHECKED = GetPydanticSchema(
    lambda kind, schema_of: core_schema.json_or_python_schema(
        json_schema=schema_of(kind), python_schema=core_schema.any_schema()
    )
)


def optional(description: str = "", **constraints: Any) -> Any:
    """A field that is None when left out, but that a caller may not set to null."""
    if description:
        constraints["description"] = description
    return Field(
        default=None,
        json_schema_extra=lambda schema: schema.pop("default", None),  # type: ignore[arg-type]
        **constraints,
    )


def strict(*examples: dict[str, Any]) -> ConfigDict:
    return ConfigDict(
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": list(examples)},
    )


def refuse_unknown_fields(body: Any, known: Collection[str]) -> None:
    """Pydantic would make an error for each, however many there are."""
    if isinstance(body, dict) and len(body) > len(known):
        name = next(name for name in body if name not in known)
        raise Invalid(f"the body has unknown fields, such as {name!a:.40}")


class Update(BaseModel):
    """The body of a PUT, or an object in it."""

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, body: object) -> object:
        refuse_unknown_fields(body, cls.model_fields)
        return body


def update_of(definition: type) -> Any:
    """A base class with the definition's public fields, each of which may be left out."""
    fields: Any = {name: (hint, optional()) for name, hint in public_fields(definition).items()}
    return create_model(definition.__name__, __base__=Update, **fields)


def reply_of(definition: type) -> Any:
    """A base class with the definition's public fields, without their checks."""
    types = get_type_hints(definition)
    return TypedDict("Reply", {name: types[name] for name in public_fields(definition)})  # type: ignore[operator]
