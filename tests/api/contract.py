"""A plain model of what a placement serves and counts. `test_model.py` holds the service to it."""

from collections import Counter, defaultdict
from copy import copy
from dataclasses import dataclass, field

MEASURES = ("selections", "successes", "reward", "revenue", "conversions", "value")


@dataclass(eq=False)
class Campaign:
    id: str | None
    status: str = "active"
    cpc: float | None = None
    cpm: float | None = None
    goal: int | None = None
    delivered: int = 0
    spend: float = 0

    @property
    def is_capped(self):
        return self.goal is not None and self.delivered >= self.goal


@dataclass(eq=False)
class Ad:
    id: str
    paused: bool = False
    in_flight: bool = True
    cap: int | None = None
    used: int | None = None
    labels: dict = field(default_factory=dict)
    campaign: Campaign = field(default_factory=lambda: Campaign(None))
    successes: int = 0
    failures: int = 0
    unanswered: int = 0
    conversions: int = 0
    value: float = 0

    @property
    def state(self):
        if self.paused or self.campaign.status == "paused":
            return "paused"
        if not self.in_flight:
            return "ended"
        is_capped = self.cap is not None and self.used >= self.cap
        return "capped" if is_capped or self.campaign.is_capped else "serving"

    @property
    def delivered(self):
        return None if self.cap is None else self.used

    def label(self, key):
        return self.campaign.id if key == "campaign" else self.labels.get(key)


class Decision:
    """It keeps the zone, the campaign and the prices of its moment."""

    def __init__(self, ad, zone=None, its_id=None):
        self.id, self.ad, self.zone, self.campaign = its_id, ad, zone, ad.campaign
        self.cpc, self.cpm = ad.campaign.cpc or 0, ad.campaign.cpm or 0
        self.state = "open"


class Placement:
    def __init__(self):
        self.ads, self.campaigns = {}, {}
        self.zones, self.separate_by = [], []
        self.known_zones, self.known_labels = set(), set()
        # Each conversion's value, by its id.
        self._converted = {}
        # By ad, zone and campaign.
        self._rows = defaultdict(Counter)

    def ad(self, name):
        return self.ads.setdefault(name, Ad(name))

    def refuses(self, zone=None, only=None, **_):
        return zone not in {None, *self.known_zones} or not self.known_labels.issuperset(only or ())

    def eligible(self, ads=None, exclude=(), only=None, without=None, **_):
        return [
            ad
            for ad in map(self.ad, self.ads if ads is None else ads)
            if ad.state == "serving" and ad.id not in exclude
            if all(ad.label(key) in values for key, values in (only or {}).items())
            if not any(ad.label(key) in values for key, values in (without or {}).items())
        ]

    def clash(self, one, other):
        keys = (key for key in self.separate_by if one.label(key))
        return one is other or any(one.label(key) == other.label(key) for key in keys)

    def select(self, ad, zone, its_id):
        decision = Decision(ad, zone if zone in self.zones else None, its_id)
        ad.unanswered += 1
        self._deliver(decision, 1)
        return decision

    def answer(self, decision, value):
        """Takes a reward, None for a withdrawal, or "void", and returns its status."""
        ad = decision.ad
        is_awaited = decision.state == "open" and ad.unanswered > 0
        match decision.state, value:
            case "open", None:
                self._deliver(decision, -is_awaited)
            case ("open" | None, 0 | 1) | ("open", "void"):
                self._deliver(decision, 1 - is_awaited)
                ad.failures += value != 1
            case 0, 1:
                ad.failures -= 1
            case 1, "void":
                ad.failures += 1
                self._click(decision, -1)
            case 0 | None, "void":
                pass
            case _:
                return "duplicate"
        ad.unanswered -= is_awaited
        if value == 1:
            self._click(decision, 1)
        decision.state = value
        return "recorded"

    def convert(self, decision, conversion, value):
        if conversion in self._converted:
            return "duplicate" if self._converted[conversion] == value else "invalid"
        self._converted[conversion] = value
        decision.ad.conversions += value >= 0
        decision.ad.value += value
        self._report(decision, conversions=int(value >= 0), value=value)
        return "recorded"

    def take(self, decision, body):
        """Takes the rest of a body for /reward, and returns its status in a batch."""
        if decision.ad not in self.ads.values():
            return "expired"
        if "conversion" in body:
            return self.convert(decision, **body)
        return self.answer(decision, "void" if "void" in body else body.get("reward"))

    def reset(self):
        self.ads = {name: copy(ad) for name, ad in self.ads.items()}
        for ad in self.ads.values():
            ad.successes = ad.failures = ad.unanswered = ad.conversions = ad.value = 0

    def report(self, by, today):
        """Each row's measures, by its names."""
        rows = defaultdict(Counter)
        for (ad, zone, campaign), sums in self._rows.items():
            names = {"date": today, "ad": ad, "zone": zone, "campaign": campaign}
            rows[tuple(names[part] for part in by)].update(sums)
        figures = {names: [sums[each] for each in MEASURES] for names, sums in rows.items()}
        return {names: amounts for names, amounts in figures.items() if any(amounts)}

    def _click(self, decision, clicks):
        decision.ad.successes += clicks
        self._report(decision, successes=clicks, reward=clicks, revenue=clicks * decision.cpc)

    def _deliver(self, decision, selections):
        if decision.ad.used is not None:
            decision.ad.used = max(decision.ad.used + selections, 0)
        self._report(decision, selections=selections, revenue=selections * decision.cpm / 1000)

    def _report(self, decision, **amounts):
        campaign = decision.campaign
        self._rows[decision.ad.id, decision.zone, campaign.id].update(amounts)
        campaign.delivered += amounts.get("selections", 0)
        campaign.spend += amounts.get("revenue", 0)
