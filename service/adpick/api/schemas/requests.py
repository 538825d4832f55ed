"""What an ad server may send."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    field_validator,
)
from pydantic_core import PydanticCustomError

from adpick import limits
from adpick.api.schemas.fields import UNCHECKED, AdId, PlacementName, optional, strict
from adpick.choice.decision import Query
from adpick.engine.placement import DEFAULT

_VALUE_LENGTH = 128


def _values_as_text(context: dict[str, Any]) -> dict[str, Any]:
    """An unknown value becomes the empty text."""
    for attribute, value in context.items():
        if type(value) is not str or len(value) > _VALUE_LENGTH or not value.isascii():
            context[attribute] = _as_text(attribute, value)
    return context


def _as_text(attribute: str, value: object) -> str:
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    # Half of a surrogate pair, as left by cutting text in JavaScript, cannot be stored.
    if isinstance(value, str) and len(value) <= _VALUE_LENGTH:
        return value.encode(errors="replace").decode()
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53):
        fault = 'is a fraction; use ranges, such as "0.5-1"'
    elif isinstance(value, int | float) and abs(value) < 10 ** (_VALUE_LENGTH - 1):
        return str(int(value))
    else:
        fault = f"must be text of up to {_VALUE_LENGTH} characters, an integer or a boolean"
    raise PydanticCustomError(
        "context_value", "The value of {name} " + fault, {"name": f"{attribute!r:.40}"}
    )


_VALUE_SCHEMA = {
    "anyOf": [
        {"type": "string", "maxLength": _VALUE_LENGTH},
        *({"type": kind} for kind in ("integer", "boolean", "null")),
    ]
}
Context = Annotated[
    dict[str, Annotated[Any, WithJsonSchema(_VALUE_SCHEMA)]],
    Field(max_length=limits.ATTRIBUTES + limits.FORMER_ATTRIBUTES),
    AfterValidator(_values_as_text),
]
RewardValue = Annotated[
    Annotated[float, Field(ge=-limits.REWARD_MAGNITUDE, le=limits.REWARD_MAGNITUDE)] | bool,
    Field(description="0 or 1; any number in a gaussian placement."),
]
DecisionId = Annotated[str, Field(max_length=200, description="From /select.")]


class SelectRequest(BaseModel):
    model_config = strict({"ads": ["a", "b", "c"]})

    placement: PlacementName = DEFAULT
    ads: list[AdId] = optional(
        "The candidates; new ones join the placement. Left out: every active ad.",
        max_length=limits.CANDIDATES,
        fail_fast=True,
    )
    exclude: list[AdId] = optional(
        "Ads that must not be chosen.", max_length=limits.CANDIDATES, fail_fast=True
    )
    # A key that is no ad id can only be a bid for some other ad, and those are ignored.
    bids: dict[str, Annotated[float, Field(ge=0)]] = optional(
        "A price for each candidate that has no bid of its own. An ad priced at 0 sits out.",
        max_length=limits.CANDIDATES,
        fail_fast=True,
    )
    context: Context = optional("Who is looking: a value for each of the placement's attributes.")
    count: int = optional("How many slots to fill, each with another ad.", ge=1, le=limits.SLOTS)
    explain: bool = Field(False, description="Adds why each ad was chosen, and how likely it was.")

    def query(self) -> Query:
        slots, exclude = self.count or 1, self.exclude or ()
        return Query(self.ads, exclude, self.bids, self.context, slots, self.explain, True)


class DecisionReward(BaseModel):
    """Counts once, however often it is sent."""

    model_config = strict({"decision_id": "from /select", "reward": 1})

    decision_id: DecisionId
    reward: RewardValue


class Withdrawal(BaseModel):
    """Takes back a selection that nobody saw."""

    model_config = strict({"decision_id": "from /select", "shown": False})

    decision_id: DecisionId
    shown: Literal[False]

    @field_validator("shown", mode="before")
    @classmethod
    def _is_no_number(cls, shown: object) -> object:
        # 0 equals False, and would pass for it.
        return shown if isinstance(shown, bool) else None


class AdReward(BaseModel):
    """For callers that cannot carry a decision id. Each call counts."""

    model_config = strict({"ad": "a", "reward": 1})

    placement: PlacementName = DEFAULT
    ad: AdId
    reward: RewardValue


def _form_of(reward: object) -> str | None:
    if not isinstance(reward, dict):
        return None
    if "decision_id" not in reward:
        return "by ad" if "ad" in reward else None
    return "withdrawal" if "shown" in reward else "by decision"


RewardRequest: TypeAlias = Annotated[
    Annotated[DecisionReward, Tag("by decision")]
    | Annotated[Withdrawal, Tag("withdrawal")]
    | Annotated[AdReward, Tag("by ad")],
    Field(examples=[{"ad": "a", "reward": 1}]),
    Discriminator(
        _form_of,
        custom_error_type="reward_form",
        custom_error_message="Send decision_id and reward, decision_id and shown: false, "
        "or ad and reward with an optional placement",
    ),
]


# A batch's items are validated one by one, so that a bad one does not spoil the rest.
class RewardBatch(BaseModel):
    model_config = strict({"rewards": [{"ad": "a", "reward": 1}, {"ad": "b", "reward": 0}]})

    rewards: list[Annotated[RewardRequest, UNCHECKED]] = Field(max_length=limits.REWARDS_PER_BATCH)


class SelectBatch(BaseModel):
    model_config = strict({"selections": [{"ads": ["a", "b"]}, {"ads": ["b", "c"]}]})

    selections: list[Annotated[SelectRequest, UNCHECKED]] = Field(
        max_length=limits.SELECTIONS_PER_BATCH
    )
