"""What is simulated: the ads, their audiences, the page, and how they change."""

import math
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from adpick import limits
from adpick.definitions import Objective

MAX_ADS = 100_000
MAX_ROUNDS = 1_000_000_000
MAX_BATCH = 1_000_000
# Ads × the values of all attributes and pairs.
MAX_AFFINITIES = 10_000_000
ZONE = "zone"

Share = Annotated[float, Field(ge=0, le=1)]
Shape = Annotated[float, Field(gt=0, le=1e12)]
Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
Spread = Annotated[float, Field(ge=0, le=10)]
_AS_LIST = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
Shares = Annotated[tuple[Share, ...], _AS_LIST]
Amounts = Annotated[tuple[Shape, ...], _AS_LIST]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,31}$")]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    # Pairs of keys of which only one may be given.
    alternatives: ClassVar[tuple[tuple[str, str], ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys_and_booleans(cls, table: object) -> object:
        for key, value in table.items() if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                names = {"key": key, "keys": ", ".join(cls.model_fields)}
                raise PydanticCustomError("unknown_key", "{key} (the keys are {keys})", names)
            # Strict mode would do this, but would also refuse `rounds = 1e6`.
            if any(isinstance(v, bool) for v in (value if isinstance(value, list) else [value])):
                raise ValueError(f"{key}: expected a number, not true or false")
        return table

    @model_validator(mode="after")
    def _has_one_of_each_alternative(self) -> Self:
        fields = type(self).model_fields
        for pair in self.alternatives:
            if all(getattr(self, key) != fields[key].default for key in pair):
                raise ValueError(f"give either {' or '.join(pair)}, but not both")
        return self


class Dip(Table):
    """All rates are multiplied by `factor` for the last `length` of each `every` rounds."""

    every: Rounds
    length: Rounds
    factor: Share

    @model_validator(mode="after")
    def _fits_its_period(self) -> Self:
        if self.length >= self.every:
            raise ValueError("length must be less than every")
        return self


class Trouble(Table):
    """For `length` rounds from `start`, every selection is clicked with this chance.

    With 0 the clicks are lost, and with 1 they are a robot's. Regret goes by the true rates.
    """

    start: Annotated[int, Field(ge=0, le=MAX_ROUNDS)]
    length: Rounds
    rate: Share


class RobotSpec(Table):
    """It makes this share of all clicks, on the ad with the median rate, and each is voided."""

    share: Annotated[float, Field(ge=0, lt=1)]
    void_after: Rounds


class ConversionsSpec(Table):
    """Clicks lead to purchases, and regret is in their value."""

    # What `adaptive` aims at. The other policies know only clicks.
    objective: Objective = "value"
    # The mean purchases a click, and the mean order. Each is for all ads, or for each of `rates`.
    per_click: Shares
    order: Amounts = (1.0,)
    # The spreads of the logarithms: of `per_click` between ads, and of single orders.
    spread: Spread = 0.0
    order_spread: Spread = 0.0
    # The power of its own click rate that an ad's purchases go by. The rest goes by another ad's.
    likeness: Share = 1.0
    # The mean number of rounds by which a purchase follows its selection.
    delay: Annotated[int, Field(ge=0, le=MAX_ROUNDS)] = 0


class WearOut(Table):
    """With age, an ad's rate sinks towards `floor` times what it was when new."""

    # In rounds. Each ad's own is between half and twice this.
    half_life: Rounds
    floor: Share = 0.0


class AttributeSpec(Table):
    """The k-th value comes with the weight 1/k. Spreads are standard deviations of log rates."""

    values: Annotated[int, Field(ge=1, le=1_000_000)]
    # The spread between the values, for all ads alike.
    level: Spread = 0.0
    # The spread between the values, for each ad by itself.
    affinity: Spread = 0.0
    # The chance that an ad is a candidate in the requests that have a value.
    eligible: Annotated[float, Field(gt=0, le=1)] = 1.0
    # For each of `rates`, what each value multiplies it by.
    factors: tuple[tuple[Shape, ...], ...] = ()


class ZonesSpec(AttributeSpec):
    values: Annotated[int, Field(ge=1, le=limits.ZONES)]


class LabelSpec(Table):
    """The ads are dealt out evenly among its values. A new ad has those of the one it replaces."""

    values: Annotated[int, Field(ge=1, le=MAX_ADS)]
    # The spread between the values.
    level: Spread = 0.0
    # By attribute: the spread between the attribute's values, for each of the label's.
    affinity: dict[str, Spread] = {}


class Pair(Table):
    """Each ad has an affinity for each combination of two attributes' values."""

    of: tuple[str, str]
    affinity: Spread


class PriorSpec(Table):
    impressions: Annotated[float, Field(ge=0, le=limits.PRIOR_COUNT)]
    clicks: Annotated[float, Field(ge=0)]

    @model_validator(mode="after")
    def _has_enough_impressions(self) -> Self:
        if self.clicks > self.impressions:
            raise ValueError("clicks must not exceed impressions")
        return self


class Launch(Table):
    """More ads, with no history: `ads` ordinary ones, and one at `best` × the highest rate."""

    ads: Annotated[int, Field(ge=0, le=MAX_ADS)] = 0
    best: Shape | None = None
    # Instead of `best`, that ad's own rate.
    rate: Share | None = None
    alternatives = (("best", "rate"),)

    @property
    def all_ads(self) -> int:
        return self.ads + (self.best is not None or self.rate is not None)


class Scenario(Table):
    # A round is one request.
    rounds: Rounds
    batch: Annotated[int, Field(ge=1, le=MAX_BATCH)] = 1
    rounds_per_day: Annotated[int, Field(ge=100, le=MAX_ROUNDS)] = 200_000

    # Either the rates themselves, with a bid and a prior for each if wanted,
    rates: Annotated[tuple[Share, ...], Field(max_length=MAX_ADS)] | None = None
    bids: tuple[Shape, ...] | None = None
    priors: tuple[PriorSpec, ...] | None = None
    # or how many to draw in each run, from a Beta or from a median and a spread.
    ads: Annotated[int, Field(ge=1, le=MAX_ADS)] | None = None
    beta: tuple[Shape, Shape] | None = None
    lognormal: tuple[Share, Spread] | None = None
    launch: Launch | None = None

    # The spread of the logarithms of drawn bids.
    bid_spread: Spread = 0.0
    # Each ad starts with a prior of this many impressions at its true rate.
    history: Annotated[int, Field(ge=0, le=limits.PRIOR_COUNT)] = 0
    context: Annotated[dict[Name, AttributeSpec], Field(max_length=limits.ATTRIBUTES)] = {}
    zones: ZonesSpec | None = None
    labels: Annotated[dict[Name, LabelSpec], Field(max_length=limits.LABELS)] = {}
    pairs: tuple[Pair, ...] = ()
    # What each slot of the page multiplies a rate by.
    slots: Annotated[tuple[Share, ...], Field(max_length=limits.SLOTS)] = (1.0,)

    # The mean number of rounds before an ad is replaced by a new one.
    lifetime: Rounds | None = None
    # Instead, the oldest ad is replaced this often.
    replace_every: Rounds | None = None
    shuffle_every: Rounds | None = None
    dip: Dip | None = None
    wear_out: WearOut | None = None
    # The mean number of rounds by which a click follows its selection.
    click_delay: Rounds | None = None
    # Clicks are held, and sent together after every so many rounds.
    clicks_every: Rounds | None = None
    trouble: Trouble | None = None
    # The first so many selections of the ad with the highest rate get no click.
    unlucky: Rounds | None = None
    robot: RobotSpec | None = None
    conversions: ConversionsSpec | None = None

    alternatives = (
        ("beta", "lognormal"),
        ("lifetime", "replace_every"),
        ("bids", "bid_spread"),
        ("priors", "history"),
    )

    @property
    def all_ads(self) -> int:
        launched = self.launch.all_ads if self.launch else 0
        return (self.ads or len(self.rates or ())) + launched

    @property
    def attributes(self) -> dict[str, AttributeSpec]:
        """What requests differ by: the context, and then the zone."""
        return self.context | ({ZONE: self.zones} if self.zones else {})

    @model_validator(mode="after")
    def _has_one_source_of_rates(self) -> Self:
        if self.rates is None:
            if self.ads is None or not (self.beta or self.lognormal):
                raise ValueError("give either rates, or both ads and beta (or lognormal)")
            if self.lifetime is not None and self.lifetime < self.all_ads:
                raise ValueError("lifetime must be at least ads: one replacement a round at most")
        elif not self.rates:
            raise ValueError("rates is empty")
        elif self.ads is not None or self.beta or self.lognormal:
            raise ValueError("give either rates, or ads and beta, but not both")
        for key in ("lifetime", "replace_every", "launch", "labels"):
            if self.rates and getattr(self, key):
                raise ValueError(f"{key} needs ads and beta, to draw the rates of new ads")
        if self.all_ads > MAX_ADS:
            raise ValueError(f"ads and launch come to more than {MAX_ADS:,} ads")
        return self

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        if not self.slots:
            raise ValueError("slots is empty")
        for key, other in (("bids", "bid_spread"), ("priors", "history")):
            listed = getattr(self, key)
            if listed is not None and len(listed) != len(self.rates or ()):
                raise ValueError(f"{key} needs one item for each of rates; or use {other}")
        return self

    @model_validator(mode="after")
    def _reactions_fit(self) -> Self:
        if self.conversions and (self.trouble or self.unlucky):
            raise ValueError("conversions cannot be combined with trouble or unlucky")
        if self.robot and (self.click_delay or self.clicks_every):
            raise ValueError("robot cannot be combined with click_delay or clicks_every")
        for key in ("per_click", "order") if self.conversions else ():
            if len(getattr(self.conversions, key)) not in (1, len(self.rates or (0,))):
                raise ValueError(f"conversions {key} needs one number, or one for each of rates")
        return self

    @model_validator(mode="after")
    def _context_fits(self) -> Self:
        if self.zones and ZONE in self.context:
            raise ValueError("give either zones or an attribute named zone, but not both")
        attributes = self.attributes
        for name, its in attributes.items():
            if its.factors and list(map(len, its.factors)) != [its.values] * len(self.rates or ()):
                raise ValueError(
                    f"{name} factors needs, for each of rates, a number for each value"
                )
        values = sum(attribute.values for attribute in attributes.values())
        for key, label in self.labels.items():
            if unknown := label.affinity.keys() - attributes.keys():
                raise ValueError(f"labels {key} affinity: there is no attribute {min(unknown)!r}")
            values += sum(attributes[name].values for name in label.affinity)
        for pair in self.pairs:
            if len(attributes.keys() & pair.of) < 2:
                raise ValueError(f"pairs: {list(pair.of)} must name two attributes of context")
            values += math.prod(attributes[name].values for name in pair.of)
        if values * self.all_ads > MAX_AFFINITIES:
            raise ValueError(f"ads × the values of context and pairs is over {MAX_AFFINITIES:,}")
        return self
