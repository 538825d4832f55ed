"""What the report and lift routes answer, as OpenAPI describes it."""

from typing import Any

from typing_extensions import TypedDict

from adpick.store.sums import MEASURES, Sums


def _measures(*left_out: str) -> Any:
    types = {name: Sums.__annotations__[name] for name in MEASURES if name not in left_out}
    return TypedDict("Measures", types)  # type: ignore[operator]


class _Names(TypedDict, total=False):
    date: str
    ad: str
    zone: str | None
    campaign: str | None


class ReportRow(_Names, _measures()):  # type: ignore[misc]
    """It has the names that `by` lists. `date` is in the placement's time zone.

    `revenue` sums reward × the price at selection, and `cpm` ÷ 1,000 for each selection.
    `value` is that of the conversions, less refunds.
    """


class ReportReply(TypedDict):
    """`matching` counts the rows of all the pages."""

    matching: int
    rows: list[ReportRow]


class GroupTotals(_measures("successes")):  # type: ignore[misc]
    pass


class LiftReply(TypedDict):
    """A lift of 0.2 is 20% more a selection. Where a figure is null, `reason` says why.

    It says nothing of conversions, or of value, where neither group has any. `reasons` has the same
    by the figure's name. The days are the first and the last of those asked for that had a holdout,
    and the last of them that had a reward by ad.
    """

    policy: GroupTotals
    holdout: GroupTotals
    lift: float | None
    interval: tuple[float, float] | None
    revenue_lift: float | None
    revenue_interval: tuple[float, float] | None
    conversion_lift: float | None
    conversion_interval: tuple[float, float] | None
    value_lift: float | None
    value_interval: tuple[float, float] | None
    reason: str | None
    reasons: dict[str, str]
    first_day: str | None
    last_day: str | None
    last_day_by_ad: str | None
