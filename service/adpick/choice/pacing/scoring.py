"""Tiers and scores for candidates among which some are paced or have a `cpm`.

A campaign's lead sets its shadow price (Balseiro, Lu and Mirrokni, 2020), so it wins the requests
where it does best against its rivals, and just enough of them.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.model import Model, Segment
from adpick.bandit.posteriors import Posterior
from adpick.choice import eligibility
from adpick.choice.catalogue import Candidates, Catalogue, priced
from adpick.choice.decision import Query
from adpick.choice.pacing.lines import GOAL, Progress
from adpick.choice.scores import Scoring

# With less of a lead, a goal goes ahead of all other ads, and a budget holds nothing back.
_URGENT = 0.1
# How fast the shadow price moves with the lead, in usual scores.
_GAIN = 0.35
# Among urgent goals, being behind by 1% more of the goal is worth one usual draw.
_FAIRNESS = 100.0
# Against money, the part of its usual score that a paced ad with no price for a click owes to its
# draw. An unpaced one owes it only enough to break ties.
_BY_DRAW, _TIE_BREAK = 0.25, 1e-6
# A usual size is measured at one call in so many, and averaged over so many measurements.
_MEASURED_EVERY, _MEASUREMENTS = 8, 100
_SMALLEST = 1e-300


class _Usual:
    """The size of the draws, or of the money, that selections have lately been made at."""

    def __init__(self) -> None:
        self.size, self._calls = 1.0, 0

    def is_due(self) -> bool:
        self._calls += 1
        return self._calls % _MEASURED_EVERY == 1

    def measure(self, values: Floats, evidence: Evidence, rows: Ints) -> None:
        weights = evidence.outcomes(rows)[:2].sum(axis=0) + 1
        size = max(float(np.abs(values) @ weights / weights.sum()), _SMALLEST)
        share = 1 / min(self._calls // _MEASURED_EVERY + 1, _MEASUREMENTS)
        self.size = math.exp((1 - share) * math.log(self.size) + share * math.log(size))


class _Ads(Struct):
    """Candidates, with their own terms and their campaigns'."""

    rows: Ints
    # For a click, and for a selection. At most one is not 0.
    click_prices: Floats
    prices: Floats
    has_goal: Bools
    is_paced: Bools
    leads: Floats
    shortfalls: Floats

    def take(self, which: Bools) -> "_Ads":
        return _Ads(*(getattr(self, name)[which] for name in self.__struct_fields__))

    @property
    def is_priced(self) -> Bools:
        return self.click_prices + self.prices > 0

    @property
    def is_held(self) -> Bools:
        """Whether pacing, and not its price, decides how much it gets."""
        return self.has_goal | (self.leads >= _URGENT)

    @property
    def shadow_prices(self) -> Floats:
        """In usual scores. They are 0 in the middle of the band, and boundless at its edges."""
        part = self._part_of_band().clip(1e-4, 1 - 1e-4)
        return np.asarray(_GAIN * (1 - 2 * part) / np.sqrt(part * (1 - part)))

    @property
    def kept(self) -> Floats:
        """The share of its price that it competes at. Only a budget lowers it."""
        return np.where(self.has_goal, 1.0, (1 - self._part_of_band()) ** 2)

    def _part_of_band(self) -> Floats:
        return np.maximum(self.leads - _URGENT, 0) / (1 - _URGENT)


class _Contenders(Struct):
    """One tier's ads. If they are `in_money`, each is worth its price; otherwise its draw."""

    ads: _Ads
    # As `Model.posterior` takes them.
    bids: Floats | None
    in_money: bool
    # What pacing adds, in usual scores. None where a score is just the draw × bid.
    boosts: Floats | None


class Scorer:
    """One for each placement."""

    def __init__(self) -> None:
        self._draws, self._money = _Usual(), _Usual()
        # The latest tiers, and the candidates, progress and slots that they were made for.
        self._tiers: list[_Contenders] = []
        self._made_for: tuple[Candidates, Progress, int] | None = None

    def tiers(
        self,
        catalogue: Catalogue,
        model: Model,
        audience: tuple[int, tuple[int, ...]],
        candidates: Candidates,
        barred: list[int],
        query: Query,
        progress: Progress,
    ) -> list[Candidates]:
        """Campaigns that are beyond their band sit out. `audience` is a zone and codes."""
        slots, last = query.slots, self._made_for
        if barred or not (last and last[0] is candidates and last[1:] == (progress, slots)):
            ads = _with_terms(catalogue, candidates, progress)
            sits_out = (ads.leads >= 1) | np.isin(ads.rows, barred) if barred else ads.leads >= 1
            self._tiers = [*_in_tiers(ads.take(~sits_out), slots)]
            self._made_for = None if barred else (candidates, progress, slots)

        tiers, depth = [], eligibility.depth(catalogue, query)
        for tier in self._tiers:
            rows, scoring = tier.ads.rows, None
            if tier.boosts is not None and depth > 0:
                segments = [Segment(*audience, len(rows))]
                draws = partial(model.posterior, catalogue.evidence, rows, segments, tier.bids)
                scoring = self._scoring(tier, tier.boosts, draws, catalogue.evidence)
            highest = (tier.ads.click_prices + tier.ads.prices).max()
            tiers.append(Candidates(rows, tier.bids, (), highest, scoring))
            depth -= len(rows)
        return tiers

    def _scoring(
        self, tier: _Contenders, boosts: Floats, draws: Callable[[], Posterior], evidence: Evidence
    ) -> Scoring:
        ads = tier.ads
        if self._draws.is_due():
            self._draws.measure(draws().mean(), evidence, ads.rows)
        if not tier.in_money:
            return Scoring(np.array((np.ones(len(boosts)), boosts * self._draws.size)), False)

        if self._money.is_due():
            rivals = ~ads.is_held
            worth = draws().mean() * ads.click_prices + ads.prices
            self._money.measure(worth[rivals], evidence, ads.rows[rivals])
        # A goal's revenue is settled, so its `cpm` says nothing of which requests it should take.
        kept, usual = ads.kept, self._money.size
        flat = np.where(ads.has_goal, usual * (ads.click_prices == 0), ads.prices * kept)
        by_draw = flat * (_TIE_BREAK + _BY_DRAW * np.where(ads.has_goal, 1, 1 - kept))
        slopes = np.maximum(ads.click_prices * kept + by_draw / self._draws.size, _SMALLEST)
        return Scoring(np.array((slopes, flat - by_draw + boosts * usual)), True)


def _with_terms(catalogue: Catalogue, candidates: Candidates, progress: Progress) -> _Ads:
    parts, lines = candidates.tiers or (candidates,), catalogue.campaigns.pacer.lines
    rows = np.concatenate([part.rows for part in parts])
    bids = np.concatenate([part.prices() for part in parts])
    columns = lines.numbers.searchsorted(catalogue.campaign_numbers(rows))
    prices = lines.cpm[columns] / 1000 * catalogue.settings.prices_rank
    return _Ads(
        rows,
        bids * (prices == 0),
        prices,
        lines.amounts[GOAL][columns] > 0,
        lines.is_paced[columns],
        progress.leads[columns],
        progress.shortfalls[columns],
    )


def _in_tiers(ads: _Ads, slots: int) -> Iterator[_Contenders]:
    """Urgent goals, then priced ads, then fill. The other paced ads contest the last slot."""
    is_held, is_urgent = ads.is_held, ads.has_goal & (ads.leads < _URGENT)
    is_paid = ads.is_priced & ~is_held
    if np.count_nonzero(is_paid) >= max(slots - int(is_urgent.sum()), 1):
        is_paid |= is_held & ~is_urgent
    if is_urgent.any():
        urgent = ads.take(is_urgent)
        yield _Contenders(urgent, None, False, _FAIRNESS * urgent.shortfalls)
    if is_paid.any():
        paid = ads.take(is_paid)
        bids = priced(paid.rows, paid.click_prices).bids
        if paid.is_paced.any() or paid.prices.any():
            bids = bids if bids is None else np.where(paid.click_prices > 0, bids, 1.0)
            yield _Contenders(paid, bids, True, paid.shadow_prices * paid.has_goal)
        else:
            yield _Contenders(paid, bids, True, None)
    if not (is_ranked := is_urgent | is_paid).all():
        rest = ads.take(~is_ranked)
        # Where prices do not rank, a budget has no claim to go ahead of any ad.
        most = np.where(rest.has_goal | rest.is_priced, np.inf, 0)
        boosts = np.minimum(rest.shadow_prices, most)
        yield _Contenders(rest, None, False, boosts if rest.is_paced.any() else None)
