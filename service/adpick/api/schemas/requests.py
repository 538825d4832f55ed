"""What an ad server may send."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
)

from adpick import limits
from adpick.api.schemas.fields import UNCHECKED, AdId, PlacementName, optional, strict
from adpick.choice.decision import Query
from adpick.definitions import Name
from adpick.engine.placement import DEFAULT
from adpick.store.writes import VOID, Conversion, Outcome
from adpick.values import Value, as_text, values_as_text


def _lists_as_text(wanted: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {key: [as_text(key, value) for value in values] for key, values in wanted.items()}


LabelValues = Annotated[
    dict[Name, Annotated[list[Value], Field(max_length=limits.CANDIDATES)]],
    Field(max_length=limits.KNOWN_LABELS),
    AfterValidator(_lists_as_text),
]
Context = Annotated[
    dict[str, Value],
    Field(max_length=limits.ATTRIBUTES + limits.FORMER_ATTRIBUTES),
    AfterValidator(values_as_text),
]
RewardValue = Annotated[
    Annotated[float, Field(ge=-limits.REWARD_MAGNITUDE, le=limits.REWARD_MAGNITUDE)] | bool,
    Field(description="0 or 1; any number in a gaussian placement."),
]
DecisionId = Annotated[str, Field(max_length=200, description="From /select.")]
# 0 equals False and 1 equals True, and would pass for them.
_NO_NUMBER = BeforeValidator(lambda given: given if isinstance(given, bool) else None)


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
    zone: Name | None = Field(None, description="Which of the placement's zones is being filled.")
    only: LabelValues = optional("Keeps the ads that have, for each label key, one of the values.")
    without: LabelValues = optional("Drops the ads that have any of these labels.")
    count: int = optional("How many slots to fill, each with another ad.", ge=1, le=limits.SLOTS)
    explain: bool = Field(False, description="Adds why each ad was chosen, and how likely it was.")

    def query(self) -> Query:
        return Query(
            self.ads,
            self.exclude or (),
            self.bids,
            self.context,
            self.count or 1,
            self.explain,
            True,
            self.zone,
            self.only,
            self.without,
        )


class DecisionReward(BaseModel):
    """Counts once, however often it is sent."""

    model_config = strict({"decision_id": "from /select", "reward": 1})

    decision_id: DecisionId
    reward: RewardValue

    def outcome(self) -> Outcome:
        return float(self.reward)


class Withdrawal(BaseModel):
    """Takes back a selection that nobody saw."""

    model_config = strict({"decision_id": "from /select", "shown": False})

    decision_id: DecisionId
    shown: Annotated[Literal[False], _NO_NUMBER]

    def outcome(self) -> Outcome:
        return None


class Void(BaseModel):
    """Makes the selection a miss for good, whether its click came before or comes after."""

    model_config = strict({"decision_id": "from /select", "void": True})

    decision_id: DecisionId
    void: Annotated[Literal[True], _NO_NUMBER]

    def outcome(self) -> Outcome:
        return VOID


class DecisionConversion(BaseModel):
    """Counted beside the click, and needs none. A selection may have several."""

    model_config = strict({"decision_id": "from /select", "conversion": "order-17", "value": 79.9})

    decision_id: DecisionId
    conversion: str = Field(
        min_length=1,
        max_length=limits.CONVERSION_ID_LENGTH,
        description="Your id for it. It counts once in the placement.",
    )
    value: float = Field(
        0.0,
        ge=-limits.REWARD_MAGNITUDE,
        le=limits.REWARD_MAGNITUDE,
        description="A refund has a negative value, and an id of its own.",
    )

    def outcome(self) -> Outcome:
        # Minus zero is zero, and no refund.
        return Conversion(self.conversion, self.value or 0.0)


class AdReward(BaseModel):
    """For callers that cannot carry a decision id. Each call counts."""

    model_config = strict({"ad": "a", "reward": 1})

    placement: PlacementName = DEFAULT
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
