"""What an ad server may send."""

from typing import Annotated, Any, Literal, NotRequired, TypeAlias, final

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    with_config,
)
from typing_extensions import TypedDict

from adpick import limits
from adpick.api.schemas.fields import UNCHECKED, AdId, PlacementName, strict
from adpick.choice.decision import Query
from adpick.definitions import Name
from adpick.engine.placement import DEFAULT
from adpick.values import Value, as_text, values_as_text


def _lists_as_text(wanted: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {key: [as_text(key, value) for value in values] for key, values in wanted.items()}


LabelValues = Annotated[
    dict[Name, Annotated[list[Value], Field(max_length=limits.CANDIDATES)]],
    Field(max_length=limits.KNOWN_LABELS, fail_fast=True),
    AfterValidator(_lists_as_text),
]
Context = Annotated[
    dict[str, Value],
    Field(max_length=limits.ATTRIBUTES + limits.FORMER_ATTRIBUTES),
    AfterValidator(values_as_text),
]
_Amount = Annotated[float, Field(ge=-limits.REWARD_MAGNITUDE, le=limits.REWARD_MAGNITUDE)]
RewardValue = Annotated[
    _Amount | bool, Field(description="0 or 1; any number in a gaussian placement.")
]
DecisionId = Annotated[str, Field(max_length=200, description="From /select.")]
# 0 equals False and 1 equals True, and would pass for them.
_NO_NUMBER = BeforeValidator(lambda given: given if isinstance(given, bool) else None)
_Placement = Annotated[PlacementName, Field(default=DEFAULT)]
_Ads = Annotated[list[AdId], Field(max_length=limits.CANDIDATES, fail_fast=True)]
# A key that is no ad id can only be a bid for some other ad, and those are ignored.
_Bids = Annotated[
    dict[str, Annotated[float, Field(ge=0)]], Field(max_length=limits.CANDIDATES, fail_fast=True)
]


# These are dicts, which pydantic makes in half the time of a model.
@with_config(strict({"ads": ["a", "b", "c"]}) | {"use_attribute_docstrings": True})
class SelectRequest(TypedDict):
    placement: _Placement
    ads: NotRequired[_Ads]
    """The candidates; new ones join the placement. Left out: every active ad."""
    exclude: NotRequired[_Ads]
    """Ads that must not be chosen."""
    bids: NotRequired[_Bids]
    """A price for each candidate that has no bid of its own. An ad priced at 0 sits out."""
    context: NotRequired[Context]
    """Who is looking: a value for each of the placement's attributes."""
    zone: NotRequired[Name | None]
    """Which of the placement's zones is being filled."""
    only: NotRequired[LabelValues]
    """Keeps the ads that have, for each label key, one of the values."""
    without: NotRequired[LabelValues]
    """Drops the ads that have any of these labels."""
    count: NotRequired[Annotated[int, Field(ge=1, le=limits.SLOTS)]]
    """How many slots to fill, each with another ad."""
    explain: Annotated[bool, Field(default=False)]
    """Adds why each ad was chosen, and how likely it was."""


def query_of(request: SelectRequest) -> Query:
    return Query(
        request.get("ads"),
        request.get("exclude", ()),
        request.get("bids"),
        request.get("context"),
        request.get("count", 1),
        request["explain"],
        True,
        request.get("zone"),
        request.get("only"),
        request.get("without"),
    )


@final
@with_config(strict({"decision_id": "from /select", "reward": 1}))
class DecisionReward(TypedDict):
    """Counts once, however often it is sent."""

    decision_id: DecisionId
    reward: RewardValue


@final
@with_config(strict({"decision_id": "from /select", "shown": False}))
class Withdrawal(TypedDict):
    """Takes back a selection that nobody saw."""

    decision_id: DecisionId
    shown: Annotated[Literal[False], _NO_NUMBER]


@final
@with_config(strict({"decision_id": "from /select", "void": True}))
class Void(TypedDict):
    """Makes the selection a miss for good, whether its click came before or comes after."""

    decision_id: DecisionId
    void: Annotated[Literal[True], _NO_NUMBER]


@final
@with_config(strict({"decision_id": "from /select", "conversion": "order-17", "value": 79.9}))
class DecisionConversion(TypedDict):
    """Counted beside the click, and needs none. A selection may have several."""

    decision_id: DecisionId
    conversion: Annotated[
        str,
        Field(min_length=1, max_length=limits.CONVERSION_ID_LENGTH),
        Field(description="Your id for it. It counts once in the placement."),
    ]
    value: Annotated[
        _Amount,
        Field(default=0.0, description="A refund has a negative value, and an id of its own."),
    ]


@final
@with_config(strict({"ad": "a", "reward": 1}))
class AdReward(TypedDict):
    """For callers that cannot carry a decision id. Each call counts."""

    placement: _Placement
    ad: AdId
    reward: RewardValue


def form_of(reward: object) -> str | None:
    if not isinstance(reward, dict):
        return None
    if "decision_id" not in reward:
        return "by ad" if "ad" in reward else None
    if "conversion" in reward:
        return "conversion"
    return "void" if "void" in reward else "withdrawal" if "shown" in reward else "by decision"


RewardRequest: TypeAlias = Annotated[
    Annotated[DecisionReward, Tag("by decision")]
    | Annotated[Withdrawal, Tag("withdrawal")]
    | Annotated[Void, Tag("void")]
    | Annotated[DecisionConversion, Tag("conversion")]
    | Annotated[AdReward, Tag("by ad")],
    Field(examples=[{"decision_id": "from /select", "reward": 1}]),
    Discriminator(
        form_of,
        custom_error_type="reward_form",
        custom_error_message="Send decision_id with reward, conversion, shown: false or "
        "void: true; or ad and reward with an optional placement",
    ),
]


# A batch's items are validated one by one, so that a bad one does not spoil the rest.
class RewardBatch(BaseModel):
    model_config = strict({"rewards": [{"decision_id": "from /select", "reward": 1}]})

    rewards: list[Annotated[RewardRequest, UNCHECKED]] = Field(max_length=limits.REWARDS_PER_BATCH)


class SelectBatch(BaseModel):
    model_config = strict({"selections": [{"ads": ["a", "b"]}, {"ads": ["b", "c"]}]})

    selections: list[Annotated[SelectRequest, UNCHECKED]] = Field(
        max_length=limits.SELECTIONS_PER_BATCH
    )
