"""The scenarios that have names."""

from adpick.simulation.sales.spec import AdSpec, CampaignSpec, Sale
from adpick.simulation.scenario import (
    AttributeSpec,
    ConversionsSpec,
    Dip,
    LabelSpec,
    Launch,
    Pair,
    Scenario,
    Trouble,
    WearOut,
    ZonesSpec,
)

_TUTORIAL_RATES = (0.1703, 0.1295, 0.0728, 0.1196, 0.2695, 0.0126, 0.1112, 0.2091, 0.0952, 0.0489)


def _audiences(ads: int, *attributes: tuple[int, float], pairs: tuple[Pair, ...] = ()) -> Scenario:
    """Each attribute is its number of values and its affinity."""
    names = ("device", "region", "hour", "section")
    context = {
        name: AttributeSpec(values=values, level=0.3, affinity=affinity)
        for name, (values, affinity) in zip(names, attributes, strict=False)
    }
    return Scenario(
        ads=ads, lognormal=(0.02, 0.4), context=context, pairs=pairs, rounds=300_000, batch=200
    )


def troubled(length: int, rate: float) -> Scenario:
    rates = (*(0.004 + 0.012 * ad / 18 for ad in range(19)), 0.025)
    trouble = Trouble(start=50_000, length=length, rate=rate)
    return Scenario(rates=rates, trouble=trouble, rounds=200_000 + length, batch=100)


_AUDIENCES = _audiences(20, (3, 0.4), (12, 0.3), (4, 0), (6, 0))
_SUITS = ((1, 1, 1), (1, 1, 1), (1.6, 0.7, 0.7), (0.7, 1.6, 0.7), (0.7, 0.7, 1.6))

BUILT_IN = {
    "display": Scenario(ads=80, beta=(10, 3000), rounds=1_000_000, batch=100),
    "needle": Scenario(rates=(0.03,) + (0.01,) * 49, rounds=300_000, batch=30),
    "catalogue": Scenario(ads=500, beta=(4, 400), rounds=500_000, batch=200),
    "churn": Scenario(ads=50, beta=(4, 400), lifetime=200_000, rounds=1_000_000, batch=100),
    "fatigue": Scenario(ads=10, beta=(4, 400), shuffle_every=200_000, rounds=1_000_000, batch=100),
    "tutorial": Scenario(rates=_TUTORIAL_RATES, rounds=10_000),
    "close-pair": Scenario(rates=(0.02, 0.024), rounds=2_000_000, batch=100),
    "night": Scenario(
        ads=10,
        beta=(4, 400),
        dip=Dip(every=200_000, length=80_000, factor=0.4),
        rounds=1_000_000,
        batch=100,
    ),
    "late-clicks": Scenario(ads=20, beta=(4, 400), click_delay=10_000, rounds=500_000, batch=100),
    "chapelle-li": Scenario(ads=10, beta=(4, 4), lifetime=10_000, rounds=1_000_000),
    "chapelle-li-100": Scenario(ads=10, beta=(4, 4), lifetime=10_000, rounds=1_000_000, batch=100),
    "audiences": _AUDIENCES,
    "no-signal": _audiences(20, (3, 0), (12, 0), (4, 0), (6, 0)),
    "pairs": _audiences(
        10, (3, 0), (6, 0), (4, 0), pairs=(Pair(of=("device", "region"), affinity=0.5),)
    ),
    "long-tail": _audiences(50, (3, 0.3), (500, 0.3)),
    "launch": Scenario(
        ads=300,
        beta=(4, 860),
        history=50_000,
        launch=Launch(ads=30, best=1.4),
        rounds=300_000,
        batch=500,
    ),
    "strip": Scenario(ads=20, beta=(4, 200), slots=(1, 0.48, 0.34), rounds=100_000, batch=100),
    "middle-best": Scenario(ads=20, beta=(4, 200), slots=(0.5, 1, 0.3), rounds=100_000, batch=100),
    "week": Scenario(
        ads=40,
        lognormal=(0.006, 0.4),
        context={
            "device": AttributeSpec(values=3, level=0.3, affinity=0.4),
            "region": AttributeSpec(values=12, level=0.3, affinity=0.3, eligible=0.6),
            "section": AttributeSpec(values=4, level=0.3),
        },
        lifetime=1_400_000,
        wear_out=WearOut(half_life=600_000, floor=0.4),
        dip=Dip(every=200_000, length=70_000, factor=0.5),
        click_delay=15_000,
        rounds=1_400_000,
        batch=1_000,
    ),
    "lumps": _AUDIENCES.model_copy(
        update={"slots": (1, 0.5, 0.25), "rounds_per_day": 30_000, "clicks_every": 30_000}
    ),
    "site": Scenario(
        ads=24,
        lognormal=(0.015, 0.15),
        zones=ZonesSpec(values=10, level=0.4),
        context={"device": AttributeSpec(values=3)},
        labels={"advertiser": LabelSpec(values=8, level=0.4, affinity={"device": 0.4})},
        replace_every=16_000,
        rounds=400_000,
        batch=500,
    ),
    # A bait, an ad with many tiny orders, and three that each suit a segment.
    "shop": Scenario(
        rates=(0.05, 0.02, 0.02, 0.02, 0.02),
        context={"segment": AttributeSpec(values=3, level=0.2, factors=_SUITS)},
        conversions=ConversionsSpec(
            per_click=(0.01, 0.15, 0.05, 0.05, 0.05),
            order=(60, 6, 60, 60, 60),
            order_spread=0.8,
            delay=60_000,
        ),
        rounds_per_day=30_000,
        rounds=630_000,
        batch=500,
    ),
    "lost-clicks": troubled(60_000, 0),
    "robot": troubled(2_000, 1),
    "unlucky": Scenario(
        ads=60,
        lognormal=(0.005, 0.4),
        launch=Launch(rate=0.02),
        unlucky=100,
        rounds=200_000,
        batch=100,
    ),
}

# 20,000 requests a day, by the hour.
_MORNING = (500, 300, 200, 100, 100, 200, 400, 700, 900, 1000, 1000, 1000)
_AFTERNOON = (1100, 1100, 1000, 1000, 1000, 1100, 1300, 1400, 1400, 1300, 1100, 800)

SOLD = Sale(
    days=14,
    traffic=_MORNING + _AFTERNOON,
    campaigns=(
        CampaignSpec(id="large", rate=0.02, goal=56_000),
        CampaignSpec(id="medium", rate=0.02, goal=28_000),
        CampaignSpec(id="small", rate=0.02, goal=8_400),
    ),
    ads=(AdSpec(rate=0.02),) * 3,
    rate_spread=0.3,
    context={"audience": AttributeSpec(values=6, level=0.3, affinity=0.5)},
)
BUDGETS = SOLD.model_copy(
    update={
        "campaigns": tuple(
            CampaignSpec(id=name, rate=0.03, cpc=cpc, daily_budget=80 * cpc)
            for name, cpc in (("dear", 1.0), ("middling", 0.5), ("cheap", 0.25))
        ),
        "ads": (AdSpec(rate=0.02, bid=0.05),),
        "click_delay_minutes": 60,
    }
)
NAMED: dict[str, Scenario | Sale] = {**BUILT_IN, "sold": SOLD, "budgets": BUDGETS}
