"""One run of a sale, through the code that serves, ten minutes at a time."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.journal import EVENT, Journal
from adpick.bandit.models import model_class
from adpick.choice.catalogue import Catalogue
from adpick.choice.chooser import Chooser
from adpick.choice.decision import EMPTY, Query
from adpick.choice.pacing.late_clicks import DAY_MS
from adpick.choice.pacing.projection import project
from adpick.clock import date_of
from adpick.definitions import Ad, Campaign, PlacementSettings, Policy
from adpick.limits import ADS_PER_PLACEMENT
from adpick.simulation.sales.accounts import Accounts
from adpick.simulation.sales.spec import MINUTES_A_DAY, UNIT_RATE, CampaignSpec, Sale
from adpick.simulation.world import World

STEP_MINUTES = 10
STEPS_A_DAY = MINUTES_A_DAY // STEP_MINUTES
_STEP_MS = DAY_MS // STEPS_A_DAY
# Monday 4 January 2027.
_FIRST_DAY = 20_822
# Bounds the requests × ads arrays of one batch.
_MAX_DRAWS = 1 << 20


class Batch(NamedTuple):
    step: int
    # By request and row: the true rates, and whether the ad is targeted at it and in its flight.
    rates: Floats
    eligible: Bools
    # By request.
    rows: Ints
    clicked: Bools
    held_out: Bools


class SaleRun:
    """The campaigns' ads have the first rows."""

    def __init__(self, sale: Sale, policy: Policy, seed: int, run: int) -> None:
        world_rng, self._rng, policy_rng = np.random.default_rng([seed, run]).spawn(3)
        self.sale, ads = sale, sale.all_ads
        self._world, self._chooser = World(sale.world, world_rng), Chooser(policy_rng)
        self._factors = np.array([ad.rate for ad in ads]) / UNIT_RATE
        self._requests = self._rng.poisson(_traffic_by_step(sale))

        campaigns = [_campaign(at, each, sale.days) for at, each in enumerate(sale.campaigns, 1)]
        context = tuple(sale.context) if policy == "adaptive" else ()
        settings = PlacementSettings(
            policy, context=context, holdout=sale.holdout, campaigns=tuple(campaigns)
        )
        self.catalogue, self._model = Catalogue(settings), model_class(settings)(settings)
        # By row: what a click earns, and what a selection does.
        self.click_prices, self.prices = np.zeros((2, len(ads)))
        for row, spec in enumerate(ads):
            its_id = spec.id if isinstance(spec, CampaignSpec) else None
            ad = Ad(ADS_PER_PLACEMENT + row, str(row), bid=spec.bid, campaign=its_id)
            self.catalogue.put(row, ad)
            self.click_prices[row] = self.catalogue.own_bids(np.array([row]))[0]
            self.prices[row] = (self.catalogue.campaign_of(ad).cpm or 0) / 1000
        self.accounts = Accounts(self.catalogue, _FIRST_DAY, sale.days)
        # By id, the first day at whose end it was behind.
        self.behind_since: dict[str, int] = {}
        self._journal: list[NDArray[np.void]] = []
        self._new_values: list[tuple[str, str]] = []
        # Clicks on their way, and the step in which each arrives.
        self._late, self._arrivals = np.zeros(0, EVENT), np.zeros(0)

    def batches(self) -> Iterator[Batch]:
        """Plays the run. Once it has ended, the accounts have all the late clicks too."""
        most = _MAX_DRAWS // len(self._factors) + 1
        for step, requests in enumerate(self._requests.tolist()):
            now_ms = _FIRST_DAY * DAY_MS + step * _STEP_MS + _STEP_MS // 2
            self.accounts.add_requests(now_ms, requests)
            if step % STEPS_A_DAY == 0:
                self._begin_day(step // STEPS_A_DAY + 1, now_ms)
            for done in range(0, requests, most):
                yield self._serve(step, now_ms, min(most, requests - done))
            self._count_clicks(now_ms, self._arrivals <= step)
        self._count_clicks(now_ms, self._arrivals >= 0)

    def _begin_day(self, day: int, now_ms: int) -> None:
        catalogue, campaigns = self.catalogue, [*self.catalogue.settings.campaigns]
        projections = project(catalogue.campaigns.pacer, now_ms)
        for at, (campaign, spec) in enumerate(zip(campaigns, self.sale.campaigns, strict=True)):
            is_serving = catalogue.campaign_state(campaign, now_ms) == "serving"
            if is_serving and projections[campaign.number].falls_short:
                self.behind_since.setdefault(campaign.id, day - 1)
            for change in (each for each in spec.changes if each.day == day):
                terms = change.model_dump(exclude={"day"}, exclude_none=True)
                campaigns[at] = replace(campaigns[at], **terms)
        catalogue.configure(dataclasses.replace(catalogue.settings, campaigns=tuple(campaigns)))

    def _serve(self, step: int, now_ms: int, requests: int) -> Batch:
        catalogue, visitors = self.catalogue, self._world.visitors
        if self._model.review_due(catalogue.evidence):
            events = np.concatenate([self._late[:0], *self._journal], dtype=EVENT)
            journal = Journal(events, self._new_values, now_ms)
            self._model = self._model.review(catalogue.evidence, journal)
            self._journal, self._new_values = [], []
        values = visitors.draw(requests) if visitors else np.zeros((requests, 0), np.intp)
        contexts, kinds = np.unique(values, axis=0, return_inverse=True)
        targeted = self._targeted(contexts)
        distinct = [*map(self._query, contexts.tolist(), targeted)]
        queries = [distinct[kind] for kind in kinds.tolist()]

        rows, held_out = np.full(requests, EMPTY), np.zeros(requests, bool)
        events = np.zeros(requests, EVENT)
        first = 0
        for choice in self._chooser.choose(catalogue, self._model, queries, now_ms, degraded=False):
            served = slice(first, first := first + len(choice.entries))
            audiences = [entry.audience for entry in choice.entries]
            rows[served] = choice.rows[:, 0] if choice.rows.size else EMPTY
            if attributes := audiences and len(audiences[0].codes):
                events["codes"][served, :attributes] = [each.codes for each in audiences]
            self._new_values += [pair for each in audiences for pair in each.new_values]
            if choice.overrides:
                held_out[served] = [at in choice.overrides.held_out for at in range(len(audiences))]

        rates = np.minimum(self._world.rates_for(contexts) * self._factors, 1)[kinds]
        clicked = (self._rng.random(requests) < rates[np.arange(requests), rows]) & (rows != EMPTY)
        events["number"], events["time_ms"] = ADS_PER_PLACEMENT + rows, now_ms
        waits = self._rng.exponential(self.sale.click_delay_minutes, clicked.sum()) // STEP_MINUTES
        self._late = np.concatenate((self._late, events[clicked]), dtype=EVENT)
        self._arrivals = np.append(self._arrivals, step + waits)
        states = [catalogue.state(row, now_ms) for row in range(len(self._factors))]
        eligible = targeted[kinds] & np.isin(states, ("serving", "capped"))
        self.accounts.add_selections(now_ms, rows[rows != EMPTY], self.prices)
        self._count(events[rows != EMPTY], "selections")
        return Batch(step, rates, eligible, rows, clicked, held_out)

    def _targeted(self, contexts: Ints) -> Bools:
        """By context and row."""
        visitors, names = self._world.visitors, [*self.sale.context]
        targeted = visitors.eligible(contexts) if visitors else np.ones((1, len(self.prices)), bool)
        for row, ad in enumerate(self.sale.all_ads):
            for name, values in ad.only.items():
                targeted[:, row] &= np.isin(contexts[:, names.index(name)] + 1, values)
        return targeted

    def _query(self, values: list[int], targeted: Bools) -> Query:
        context = dict(zip(self.catalogue.settings.context, map(str, values), strict=False))
        return Query(exclude=[*map(str, np.flatnonzero(~targeted))], context=context)

    def _count_clicks(self, now_ms: int, arrived: Bools) -> None:
        clicks = self._late[arrived]
        self._late, self._arrivals = self._late[~arrived], self._arrivals[~arrived]
        rows, selected_ms = (clicks[name].astype(np.intp) for name in ("number", "time_ms"))
        self.accounts.add_clicks(now_ms, rows % ADS_PER_PLACEMENT, selected_ms, self.click_prices)
        self._count(clicks, "successes")

    def _count(self, events: NDArray[np.void], kind: str) -> None:
        """Tells the model what the accounts have just been told."""
        events[kind], accounts = 1, self.accounts
        if self._model.reads_journal:
            self._journal.append(events)
        for row in {*(events["number"] % ADS_PER_PLACEMENT).tolist()}:
            counts = accounts.selections[:, row].sum(), accounts.clicks[:, row].sum()
            self.catalogue.evidence.set_counts(row, (*counts, 0, 0, 0))


def _campaign(number: int, spec: CampaignSpec, days: int) -> Campaign:
    first, last = (date_of(_FIRST_DAY + day - 1) for day in (spec.first_day, spec.last_day or days))
    terms = spec.model_dump(include=set(Campaign.__struct_fields__))
    return Campaign(number, starts_at=first.isoformat(), ends_at=last.isoformat(), **terms)


def _traffic_by_step(sale: Sale) -> Floats:
    periods = -(-sale.days * MINUTES_A_DAY // sale.traffic_minutes)
    so_far = np.append(0, np.resize(sale.traffic, periods).cumsum())
    edges = np.arange(sale.days * STEPS_A_DAY + 1) * STEP_MINUTES / sale.traffic_minutes
    return np.asarray(np.diff(np.interp(edges, np.arange(periods + 1), so_far)).clip(0))
