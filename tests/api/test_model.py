"""Random calls against the service and against a plain model of the contract."""

from datetime import UTC, datetime, timedelta
from itertools import combinations, permutations
from uuid import uuid4

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.api.contract import MEASURES, Campaign, Decision, Placement
from tests.caller import Caller

AD_IDS, ZONE_NAMES = ["a", "b", "广/告"], ["top", "foot"]
ADS = st.sampled_from(AD_IDS)
CAMPAIGNS = st.sampled_from(["x", "y"])
LABELS = st.dictionaries(st.sampled_from(["brand", "size"]), st.sampled_from(["x", "y"]))
KEYS = st.sampled_from(["brand", "size", "campaign"])
WANTED = st.dictionaries(KEYS, st.lists(st.sampled_from(["x", "y"]), min_size=1), max_size=2)
REQUESTS = st.fixed_dictionaries(
    {"zone": st.sampled_from([*ZONE_NAMES, None])}, optional={"only": WANTED, "without": WANTED}
)
# Sums of these prices are exact as floats.
PRICES = st.sampled_from([(0.5, None), (None, 250), (2, None), (None, 125), (None, None)])
VALUES = st.sampled_from([0, 1])
ANSWERS = [{"reward": 1}, {"reward": 0}, {"shown": False}, {"void": True}]
CONVERSIONS = st.fixed_dictionaries(
    {"conversion": st.sampled_from("pqrstu"), "value": st.sampled_from([2.5, 0, -1])}
)
HTTP_STATUSES = {"recorded": 200, "duplicate": 200, "invalid": 409, "expired": 410}
RECENT = st.integers(1, 4)
SPLITS = [by for n in range(1, 5) for by in combinations(("date", "ad", "zone", "campaign"), n)]


class Contract(RuleBasedStateMachine):
    def __init__(self, http):
        super().__init__()
        self.service = Caller(http, f"model-{uuid4().hex}")
        self.decisions, self.steps = [], 0
        self.create()

    def create(self):
        # It is about noon there, so the run lies within one day.
        now = datetime.now(UTC)
        self.service.put(timezone=f"Etc/GMT{now.hour - 12:+d}")
        self.model, self.today = Placement(), now.date()

    @initialize(is_site=st.sampled_from([1, 1, 1, 0]), labels=st.tuples(LABELS, LABELS, LABELS))
    def begin(self, is_site, labels):
        self.select(["a"], [], {})
        if is_site:
            self.set_zones(ZONE_NAMES, "adaptive")
            self.set_separation(["brand", "campaign"])
            self.set_campaign("x", (0.5, None), "active", None)
            self.set_campaign("y", (None, 250), "active", None)
            for name, its_labels, campaign in zip(AD_IDS, labels, "xyy", strict=True):
                self.label_ad(name, its_labels, campaign)
            self.fill_pages_in_a_batch([{"zone": zone} for zone in ZONE_NAMES], 3)

    @rule(ads=st.lists(ADS, min_size=1), exclude=st.lists(ADS, max_size=1), request=REQUESTS)
    def select(self, ads, exclude, request):
        request = {"ads": ads, "exclude": exclude, **request}
        if self.model.refuses(**request):
            assert self.service.try_select(**request).status_code == 422
        else:
            reply = self.service.select(**request)
            self.check_page(request, [reply] if reply else [])

    @rule(requests=st.lists(REQUESTS, min_size=1, max_size=3), count=st.sampled_from([3, 2]))
    def fill_pages_in_a_batch(self, requests, count):
        requests = [{"count": count, **request} for request in requests]
        for request, result in zip(requests, self.service.select_batch(*requests), strict=True):
            if self.model.refuses(**request):
                assert result["status"] == "invalid"
            else:
                assert result["status"] == ("selected" if result.get("slots") else "none")
                self.check_page(request, result.get("slots", []))

    def check_page(self, request, slots):
        model = self.model
        eligible, page = model.eligible(**request), [model.ads[slot["ad"]] for slot in slots]
        assert not any(model.clash(*pair) for pair in combinations(page, 2))
        assert len(page) <= request.get("count", 1)
        for ad in eligible if len(page) < request.get("count", 1) else ():
            # Pacing may leave out an ad whose campaign has a goal.
            assert ad.campaign.goal is not None or any(model.clash(ad, other) for other in page)
        for ad, slot in zip(page, slots, strict=True):
            assert ad in eligible and ad.state == "serving"
            self.decisions.append(model.select(ad, request.get("zone"), slot["decision_id"]))

    @rule(back=RECENT, bodies=st.lists(st.sampled_from(ANSWERS) | CONVERSIONS, max_size=4))
    def follow_a_decision(self, back, bodies):
        decision = self.decisions[-min(back, len(self.decisions))]
        for body in bodies:
            response = self.service.http.post("/reward", json={"decision_id": decision.id} | body)
            status = self.model.take(decision, body)
            assert response.status_code == HTTP_STATUSES[status]
            assert response.is_error or response.json() == {"status": status}

    @rule(name=ADS, value=VALUES)
    def reward_by_ad(self, name, value):
        ad = self.model.ads.get(name)
        assert self.service.try_reward_ad(name, value).status_code == (200 if ad else 404)
        if ad:
            self.model.answer(Decision(ad), value)

    @rule(name=ADS, cap=st.none() | st.integers(0, 6), in_flight=st.sampled_from([1, 1, 0]))
    def set_terms(self, name, cap, in_flight):
        ends_at = "2999-01-01" if in_flight else "2001-01-01"
        self.service.put(ads=[{"id": name, "max_selections": cap, "ends_at": ends_at}])
        ad = self.model.ad(name)
        if ad.used is None and cap is not None:
            ad.used = ad.successes + ad.failures + ad.unanswered
        ad.cap, ad.in_flight = cap, in_flight

    @rule(name=ADS, paused=st.booleans())
    def pause_or_resume(self, name, paused):
        self.service.put_ad(name, status="paused" if paused else "active")
        self.model.ad(name).paused = paused

    @rule(name=ADS, labels=LABELS, campaign=CAMPAIGNS | st.none())
    def label_ad(self, name, labels, campaign):
        model, is_known = self.model, campaign in {None, *self.model.campaigns}
        response = self.service.try_put_ad(name, labels=labels or None, campaign=campaign)
        assert response.status_code == (200 if is_known else 422)
        if is_known:
            ad = model.ad(name)
            ad.labels, ad.campaign = labels, model.campaigns.get(campaign, Campaign(None))
            model.known_labels.update(labels, ["campaign"] if campaign else [])

    @rule(name=ADS)
    def delete_ad(self, name):
        response = self.service.http.delete(self.service.ad_path(name))
        assert response.status_code == (204 if self.model.ads.pop(name, None) else 404)

    @rule(
        zones=st.lists(st.sampled_from(ZONE_NAMES)),
        policy=st.sampled_from(["thompson", "adaptive"]),
    )
    def set_zones(self, zones, policy):
        self.service.put(zones=zones, policy=policy)
        self.model.zones = zones
        self.model.known_zones.update(zones)

    @rule(keys=st.lists(KEYS, max_size=2))
    def set_separation(self, keys):
        self.service.put(separate_by=keys)
        self.model.separate_by = keys

    @rule(
        name=CAMPAIGNS,
        prices=PRICES,
        status=st.sampled_from(["active", "active", "paused"]),
        room=st.none() | st.integers(0, 2),
    )
    def set_campaign(self, name, prices, status, room):
        campaign = self.model.campaigns.setdefault(name, Campaign(name))
        goal = None if room is None else campaign.delivered + room
        terms = {"cpc": prices[0], "cpm": prices[1], "status": status, "goal": goal}
        ends_at = str(self.today + timedelta(1))
        self.service.put(campaigns=[{"id": name, "ends_at": ends_at, **terms}])
        vars(campaign).update(terms)

    @rule(name=CAMPAIGNS, frees_its_ads=st.booleans())
    def delete_campaign(self, name, frees_its_ads):
        ads = [ad for ad in self.model.ads.values() if ad.campaign.id == name]
        while ads and frees_its_ads:
            self.label_ad(ads[-1].id, ads.pop().labels, None)
        response = self.service.http.delete(f"{self.service.path}/campaigns", params={"id": name})
        expected = 409 if ads else 204 if self.model.campaigns.pop(name, None) else 404
        assert response.status_code == expected

    @precondition(lambda self: self.steps > 10)
    @rule(keep_ads=st.booleans())
    def reset_or_recreate(self, keep_ads):
        if keep_ads:
            self.service.reset()
            self.model.reset()
        else:
            self.service.delete()
            self.create()

    @invariant()
    def counts_agree(self):
        reply = self.service.get()
        fields = ("state", "delivered", "labels", "successes", "failures", "unanswered")
        fields += ("conversions", "value")
        assert {ad["id"]: [ad[field] for field in fields] for ad in reply["ads"]} == {
            name: [getattr(ad, field) for field in fields] for name, ad in self.model.ads.items()
        }
        for name, total in reply["totals"].items():
            assert total == sum(ad[name] for ad in reply["ads"])

    @invariant()
    def accounts_agree(self):
        listed = self.service.campaigns().values()
        assert {it["id"]: (it["delivered"], it["spend"], it["spend_today"]) for it in listed} == {
            it.id: (it.delivered, it.spend, it.spend) for it in self.model.campaigns.values()
        }

    @invariant()
    def the_next_split_of_the_report_agrees(self):
        self.steps += 1
        by = SPLITS[self.steps % len(SPLITS)]
        rows = self.service.report(by=",".join(by))
        found = {tuple(map(row.get, by)): [row[each] for each in MEASURES] for row in rows}
        assert len(found) == len(rows) and found == self.model.report(by, str(self.today))


def test_every_order_of_click_zero_withdrawal_void_and_conversion(http):
    contract = Contract(http)
    contract.set_campaign("x", (0.5, None), "active", None)
    contract.label_ad("a", {}, "x")
    for number, order in enumerate(permutations(range(len(ANSWERS) + 1))):
        bodies = [*ANSWERS, {"conversion": str(number), "value": 2.5}]
        # Each comes again, after all the others.
        bodies = [bodies[at] for at in order * 2]
        contract.select(["a"], [], {})
        decision = contract.decisions[-1]
        statuses = contract.service.batch([{"decision_id": decision.id} | it for it in bodies])
        assert statuses == [contract.model.take(decision, body) for body in bodies]
        contract.counts_agree()
    contract.accounts_agree()
    contract.the_next_split_of_the_report_agrees()


def test_counts_always_agree_with_the_model(http):
    seeded = settings(
        max_examples=20,
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Contract(http), settings=seeded)
