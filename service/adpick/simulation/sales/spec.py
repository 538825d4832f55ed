"""A sale: the campaigns, the ads beside them, and the traffic that they share."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from adpick import limits
from adpick.definitions import Cap, Money, Price, Status
from adpick.simulation.scenario import (
    MAX_ROUNDS,
    AttributeSpec,
    Name,
    Scenario,
    Share,
    Spread,
    Table,
)

MINUTES_A_DAY = 1_440
# So small that no factor meets the ceiling on rates.
UNIT_RATE = 1e-9
Day = Annotated[int, Field(ge=1, le=366)]


class AdSpec(Table):
    rate: Share
    bid: Price | None = None
    # By attribute, the values that it is eligible for. They count from 1, the commonest first.
    only: dict[str, tuple[Annotated[int, Field(ge=1)], ...]] = Field(default={})


class Change(Table):
    """An operator's, as that day begins."""

    day: Day
    status: Status | None = None
    goal: Cap | None = None


class CampaignSpec(AdSpec):
    """A campaign, and its one ad."""

    id: Name
    first_day: Day = 1
    last_day: Day | None = None
    goal: Cap | None = None
    cpc: Price | None = None
    cpm: Price | None = None
    daily_budget: Money | None = None
    budget: Money | None = None
    changes: tuple[Change, ...] = ()
    alternatives = (("cpc", "cpm"),)

    @model_validator(mode="after")
    def _has_sound_terms(self) -> Self:
        if (self.budget, self.daily_budget) != (None, None) and not (self.cpc or self.cpm):
            raise ValueError("a budget needs cpc or cpm")
        return self


class Sale(Table):
    days: Day
    # The requests in each period of `traffic_minutes`, from midnight on. The list is repeated.
    traffic: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=1)]
    traffic_minutes: Annotated[int, Field(ge=10, le=MINUTES_A_DAY)] = 60
    campaigns: Annotated[tuple[CampaignSpec, ...], Field(max_length=limits.CAMPAIGNS)]
    # Those that are in no campaign.
    ads: Annotated[tuple[AdSpec, ...], Field(max_length=limits.CANDIDATES)] = ()
    # Each run multiplies each rate by a factor with this spread.
    rate_spread: Spread = 0.0
    context: dict[Name, AttributeSpec] = Field(default={}, max_length=limits.ATTRIBUTES)
    click_delay_minutes: Annotated[float, Field(ge=0, le=MINUTES_A_DAY)] = 0.0
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.0

    @property
    def all_ads(self) -> tuple[AdSpec, ...]:
        """By row."""
        return (*self.campaigns, *self.ads)

    @property
    def world(self) -> Scenario:
        """Draws the visitors, and rates that are `UNIT_RATE` × each ad's factor."""
        rates = UNIT_RATE, self.rate_spread
        return Scenario(rounds=1, ads=len(self.all_ads), lognormal=rates, context=self.context)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len({each.id for each in self.campaigns}) < max(len(self.campaigns), 1):
            raise ValueError("campaigns must have at least one item, and no id twice")
        if max(self.traffic) * self.days * MINUTES_A_DAY / self.traffic_minutes > MAX_ROUNDS:
            raise ValueError(f"the peak of traffic, kept up for days, is over {MAX_ROUNDS:,}")
        for each in self.campaigns:
            if not each.first_day <= (each.last_day or self.days) <= self.days:
                raise ValueError(f"{each.id} needs first_day ≤ last_day ≤ days")
        for name, values in (pair for ad in self.all_ads for pair in ad.only.items()):
            if name not in self.context or max(values, default=0) > self.context[name].values:
                raise ValueError(f"only: context has no {name!r} with the values {list(values)}")
        # Building it checks the context.
        _ = self.world
        return self
