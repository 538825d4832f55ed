"""One run of a sale, through the code that serves, ten minutes at a time."""

import dataclasses
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.choice.decision import EMPTY, Query
from adpick.choice.pacing.late_clicks import DAY_MS
from adpick.choice.pacing.projection import project
from adpick.clock import date_of
from adpick.definitions import Campaign, PlacementSettings, Policy
from adpick.limits import ADS_PER_PLACEMENT
from adpick.simulation.player import Service
from adpick.simulation.sales.accounts import Accounts
from adpick.simulation.sales.spec import MINUTES_A_DAY, UNIT_RATE, CampaignSpec, Sale
from adpick.simulation.store import FIRST_DAY, START_MS, Events, Late
from adpick.simulation.world import MAX_DRAWS, World

STEP_MINUTES = 10
STEPS_A_DAY = MINUTES_A_DAY // STEP_MINUTES
_STEP_MS = DAY_MS // STEPS_A_DAY


class Outcome(NamedTuple):
    """One campaign's, in one run."""

    # As it stood at the end.
    goal: int | None
    delivered: int
    clicks: int
    spend: float
    # The first day at whose end its state was `behind`.
    behind_since: int | None


class SaleRun:
    """The campaigns' ads have the first rows."""

    def __init__(self, sale: Sale, policy: Policy, seed: int, run: int) -> None:
        world_rng, self._rng, policy_rng = np.random.default_rng([seed, run]).spawn(3)
        self.sale, ads = sale, sale.all_ads
        self._world = World(sale.world, world_rng)
        self._factors = np.array([ad.rate for ad in ads]) / UNIT_RATE
        self._requests = self._rng.poisson(_traffic_by_step(sale))

        campaigns = [_campaign(at, each, sale.days) for at, each in enumerate(sale.campaigns, 1)]
        settings = PlacementSettings(policy, holdout=sale.holdout, campaigns=tuple(campaigns))
        self.service = Service(settings, self._world, policy_rng)
        self.catalogue = self.service.store.catalogue
        # By row: what a click earns, and what a selection does.
        self.click_prices, self.prices = np.zeros((2, len(ads)))
        for row, spec in enumerate(ads):
            its_id = spec.id if isinstance(spec, CampaignSpec) else None
            ad = replace(self.catalogue.ad(row), bid=spec.bid, campaign=its_id)
            self.catalogue.put(row, ad)
            self.click_prices[row] = self.catalogue.own_bids(np.array([row]))[0]
            self.prices[row] = (self.catalogue.campaign_of(ad).cpm or 0) / 1000
        self.accounts = Accounts(self.catalogue, sale.days)
        # By id, the first day at whose end it was behind.
        self.behind_since: dict[str, int] = {}
        self.clicks = Late()

    def play(self) -> None:
        """Once it has ended, the accounts have all the late clicks too."""
        most, visitors = MAX_DRAWS // len(self._factors) + 1, self._world.visitors
        for step, requests in enumerate(self._requests.tolist()):
            now_ms = START_MS + step * _STEP_MS + _STEP_MS // 2
            self.accounts.add_requests(now_ms, requests)
            if step % STEPS_A_DAY == 0:
                self._begin_day(step // STEPS_A_DAY + 1, now_ms)
            for done in range(0, requests, most):
                count = min(most, requests - done)
                values = visitors.draw(count) if visitors else np.zeros((count, 0), np.intp)
                self.serve(step, now_ms, *np.unique(values, axis=0, return_inverse=True))
            self._count_clicks(now_ms, self.clicks.take(step))
        for step in sorted(self.clicks.waiting):
            self._count_clicks(now_ms, self.clicks.take(step))

    def _begin_day(self, day: int, now_ms: int) -> None:
        catalogue, campaigns = self.catalogue, [*self.catalogue.settings.campaigns]
        for its_id, projection in project(catalogue, now_ms).items():
            if projection.state == "behind":
                self.behind_since.setdefault(its_id, day - 1)
        for at, spec in enumerate(self.sale.campaigns):
            for change in (each for each in spec.changes if each.day == day):
                terms = change.model_dump(exclude={"day"}, exclude_none=True)
                campaigns[at] = replace(campaigns[at], **terms)
        if (booked := tuple(campaigns)) != catalogue.settings.campaigns:
            catalogue.configure(dataclasses.replace(catalogue.settings, campaigns=booked))

    def serve(self, step: int, now_ms: int, contexts: Ints, kinds: Ints) -> tuple[Ints, Bools]:
        """Takes each request's place among `contexts`. Returns the rows, and the clicks."""
        service, requests = self.service, len(kinds)
        distinct = [*map(self._query, contexts.tolist(), self.targeted(contexts))]
        pages = service.serve([distinct[kind] for kind in kinds.tolist()], now_ms)
        rows, events = pages[:, 0], service.store.describe(pages, service.codes)
        events["time_ms"] = now_ms

        clicked = (self._rng.random(requests) < self.rates(contexts)[kinds, rows]) & (rows != EMPTY)
        waits = self._rng.exponential(self.sale.click_delay_minutes, clicked.sum()) // STEP_MINUTES
        self.clicks.add(events[clicked], step + waits.astype(np.intp))
        self.accounts.add_selections(now_ms, rows[rows != EMPTY], self.prices)
        service.store.count(events[rows != EMPTY], selections=1)
        return rows, clicked

    def rates(self, contexts: Ints) -> Floats:
        """The true ones, by context and row."""
        return np.asarray(self._world.rates_for(contexts) * self._factors).clip(max=1)

    def targeted(self, contexts: Ints) -> Bools:
        """By context and row."""
        visitors, names = self._world.visitors, [*self.sale.context]
        targeted = visitors.eligible(contexts) if visitors else np.ones((1, len(self.prices)), bool)
        for row, ad in enumerate(self.sale.all_ads):
            for name, values in ad.only.items():
                targeted[:, row] &= np.isin(contexts[:, names.index(name)] + 1, values)
        return targeted

    def _query(self, values: list[int], targeted: Bools) -> Query:
        context = dict(zip(self.catalogue.settings.context, map(str, values), strict=False))
        others = [self.catalogue.ad(row).id for row in np.flatnonzero(~targeted).tolist()]
        return Query(exclude=others, context=context)

    def _count_clicks(self, now_ms: int, clicks: Events) -> None:
        rows, selected_ms = (clicks[name].astype(np.intp) for name in ("number", "time_ms"))
        self.accounts.add_clicks(now_ms, rows % ADS_PER_PLACEMENT, selected_ms, self.click_prices)
        self.service.store.count(clicks, successes=1)


def outcomes(sale: Sale, seed: int, policy: Policy, run: int) -> dict[str, Outcome]:
    game = SaleRun(sale, policy, seed, run)
    game.play()
    accounts = game.accounts
    return {
        campaign.id: Outcome(
            campaign.goal,
            int(accounts.selections[:, row].sum()),
            int(accounts.clicks[:, row].sum()),
            float(accounts.spend[:, row].sum()),
            game.behind_since.get(campaign.id),
        )
        for row, campaign in enumerate(game.catalogue.settings.campaigns)
    }


def _campaign(number: int, spec: CampaignSpec, days: int) -> Campaign:
    first, last = (date_of(FIRST_DAY + day - 1) for day in (spec.first_day, spec.last_day or days))
    terms = spec.model_dump(include=set(Campaign.__struct_fields__))
    return Campaign(number, starts_at=first.isoformat(), ends_at=last.isoformat(), **terms)


def _traffic_by_step(sale: Sale) -> Floats:
    periods = -(-sale.days * MINUTES_A_DAY // sale.traffic_minutes)
    so_far = np.append(0, np.resize(sale.traffic, periods).cumsum())
    edges = np.arange(sale.days * STEPS_A_DAY + 1) * STEP_MINUTES / sale.traffic_minutes
    return np.asarray(np.diff(np.interp(edges, np.arange(periods + 1), so_far)).clip(0))
