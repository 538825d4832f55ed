"""What the placements of the fault run sell, and at what prices."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from benchmarks.faults.traffic import ADS

ZONES = ["top", "foot"]
CPC, CPM = {"clicks": Decimal("0.107")}, {"views": Decimal("33.1")}
CAMPAIGNS = [*CPC, *CPM]
# The first has none, so it earns its campaign's `cpc`.
_BIDS = {ad: Decimal(101 + number) / 1_000 for number, ad in enumerate(ADS) if number}


class Terms(NamedTuple):
    campaign_of: Mapping[str, str]

    def body(self) -> dict[str, object]:
        """For a PUT of the placement."""
        prices = ("cpc", CPC), ("cpm", CPM)
        return {
            "zones": ZONES,
            "campaigns": [{"id": it, kind: float(of[it])} for kind, of in prices for it in of],
            "ads": [
                {
                    "id": ad,
                    "bid": float(_BIDS[ad]) if ad in _BIDS else None,
                    "campaign": self.campaign_of.get(ad),
                }
                for ad in ADS
            ],
        }

    def click_price(self, ad: str) -> Decimal:
        campaign = self.campaign_of.get(ad, "")
        return Decimal(0) if campaign in CPM else _BIDS.get(ad) or CPC[campaign]


def selection_price(campaign: str | None) -> Decimal:
    return CPM.get(campaign or "", Decimal(0)) / 1_000


FIRST_TERMS = Terms({ADS[0]: "clicks", ADS[1]: "clicks", ADS[2]: "views", ADS[-1]: "views"})
# Two ads change campaigns, which must not move what they were selected for before.
LATER_TERMS = Terms({**FIRST_TERMS.campaign_of, ADS[1]: "views", ADS[2]: "clicks"})
