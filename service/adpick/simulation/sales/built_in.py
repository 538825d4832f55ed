"""The sales that have names."""

from adpick.simulation.sales.spec import AdSpec, CampaignSpec, Sale
from adpick.simulation.scenario import AttributeSpec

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
BUILT_IN_SALES = {"sold": SOLD, "budgets": BUDGETS}
