"""What the report and lift routes answer, as OpenAPI describes it."""

from typing_extensions import TypedDict

from adpick.reporting.daily import ReportRow


class ReportReply(TypedDict):
    """`matching` counts the rows of all the pages."""

    matching: int
    rows: list[ReportRow]


class GroupTotals(TypedDict):
    selections: int
    reward: float
    revenue: float


class LiftReply(TypedDict):
    """A lift of 0.2 is 20% more a selection. Where a figure is null, `reason` says why."""

    policy: GroupTotals
    holdout: GroupTotals
    lift: float | None
    interval: tuple[float, float] | None
    revenue_lift: float | None
    revenue_interval: tuple[float, float] | None
    reason: str | None
