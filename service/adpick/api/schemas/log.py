"""What the decision log's route takes and answers."""

from typing import Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from adpick import limits
from adpick.api.schemas.queries import Parameters
from adpick.choice.decision import Reason
from adpick.store.log import CURSOR


class LogQuery(Parameters):
    after: str | None = Field(
        None, pattern=CURSOR, description="An earlier page's `next`. Left out: from the oldest."
    )
    limit: int = Field(1_000, ge=1, le=limits.LOG_PAGE_EVENTS)


class LogEvent(TypedDict):
    """A selection has the fields from `slot` to `candidates`.

    `selections`, `successes`, `reward`, `revenue`, `conversions` and `value` are what the event
    added to the report's row for its `date`, `ad`, `zone` and `campaign`.
    """

    type: Literal["selection", "reward", "withdrawal", "void", "conversion"]
    time: str
    decision_id: str | None
    ad: str
    date: str | None
    zone: str | None
    campaign: str | None
    selections: int
    revenue: float
    slot: NotRequired[int]
    context: NotRequired[dict[str, str]]
    price: NotRequired[float | None]
    cpm: NotRequired[float | None]
    reason: NotRequired[Reason]
    degraded: NotRequired[bool]
    probability: NotRequired[float | None]
    candidates: NotRequired[list[str] | None]
    successes: NotRequired[int]
    reward: NotRequired[float]
    conversion: NotRequired[str]
    conversions: NotRequired[int]
    value: NotRequired[float]


class LogPage(TypedDict):
    """`missed` events were dropped unread between `after` and `next`, and `remaining` follow it."""

    events: list[LogEvent]
    next: str
    missed: int
    remaining: int
    enabled: bool
