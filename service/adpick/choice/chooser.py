"""Takes requests through the stages of a decision: eligibility, the model's draws, the slate."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Ints
from adpick.bandit.model import Model
from adpick.choice import eligibility
from adpick.choice.allowance import Allowance
from adpick.choice.buckets import Bucket, Member, sort_into_buckets
from adpick.choice.catalogue import Candidates, Catalogue
from adpick.choice.decision import HOLDOUT_PARTS, Query, holdout_parts
from adpick.choice.pacing.lines import Progress
from adpick.choice.pacing.scoring import Scorer
from adpick.choice.ranking import Leaderboard, Races, Tier, Waterfall, rank_all
from adpick.choice.slate import NO_RULES, Overrides, SlateRules, arrange, slot_ranks
from adpick.errors import Invalid

# Each context has its own posteriors, so a race has to start afresh for it. That is quicker than
# making every draw only for this many requests or more.
_FEWEST_TO_RACE_IN_CONTEXT = 50


class Choice(Struct, gc=False):
    """What the requests of one bucket get. `pages.write_pages` makes their answers from it."""

    bucket: Bucket
    # By request and slot. It has no columns if no ad is eligible, or if there is an error.
    # Separation can leave slots EMPTY.
    rows: Ints
    error: Invalid | None = None
    overrides: Overrides | None = None
    # What explanations are made from, if any request wants one. The last is the model's `unit`.
    workings: tuple[Waterfall, SlateRules, Leaderboard, float] | None = None


class Chooser:
    """One for each placement. It changes neither counts nor deliveries."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._scorer = Scorer()
        # By whether the requests have a context, whether the ads have no bids, and their scores.
        self._races: defaultdict[tuple[bool, bool, type], Races] = defaultdict(Races)
        # Slots' ranks by zone and length of page, and the model and slots that they hold for.
        self._ranks: dict[tuple[int, int], Ints] = {}
        self._ranked_for: tuple[Model, int] | None = None

    def choose(
        self,
        catalogue: Catalogue,
        model: Model,
        queries: Sequence[Query],
        now_ms: int,
        *,
        degraded: bool,
    ) -> list[Choice]:
        """Each query is in one choice, and gets draws of its own.

        No cap or goal is exceeded. If `degraded`, deliveries are unknown, so capped ads sit out.
        """
        catalogue.advance(now_ms)
        if degraded or not catalogue.capped or (len(queries) == 1 and queries[0].slots == 1):
            barred = catalogue.capped if degraded else ()
            buckets = sort_into_buckets(catalogue, model, queries, 0, barred)
            progress = catalogue.progress(now_ms)
            return [self._draw(catalogue, model, bucket, barred, progress) for bucket in buckets]

        choices: list[Choice] = []
        allowance = Allowance(catalogue, now_ms)
        done, end = 0, len(queries)
        while done < len(queries):
            full = allowance.barred
            buckets = sort_into_buckets(catalogue, model, queries[done:end], done, full)
            drawn = [
                self._draw(catalogue, model, each, full, allowance.progress) for each in buckets
            ]
            # The requests after one that fills a cap, or moves a campaign's pacing, are drawn
            # again. Taking only twice as many as were kept bounds the waste.
            kept = _use_allowance(catalogue, drawn, allowance, end)
            choices += [_before(kept, each) for each in drawn if each.bucket.requests[0] < kept]
            done, end = kept, kept + max(2 * (kept - done), 1)
        return choices

    def _draw(
        self,
        catalogue: Catalogue,
        model: Model,
        bucket: Bucket,
        barred: Collection[int],
        progress: Progress | None,
    ) -> Choice:
        members = bucket.members
        try:
            check_slots(model, members[0].query)
            candidates = eligibility.shared_candidates(catalogue, members[0].query, barred)
        except Invalid as error:
            return Choice(bucket, np.zeros((len(members), 0), np.intp), error)
        if progress:
            waterfall = self._scorer.waterfall(catalogue, model, candidates, bucket, progress)
        else:
            waterfall = _waterfall(catalogue, model, candidates, bucket)
        if not waterfall.tiers:
            return Choice(bucket, np.zeros((len(members), 0), np.intp))

        board = None
        if bucket.explains:
            explained = (at for at, member in enumerate(members) if member.query.explain)
            board = Leaderboard(self._spare_rng, {at: [] for at in explained})
        # A race pays only where most posteriors stand from call to call. Those of amounts share
        # a prior, which every reward moves.
        may_race = catalogue.is_everyone(candidates) and not model.takes_amounts
        first = members[0]
        in_context = any(first.audience.codes) or (first.zone > 0 and model.reads_journal)
        rows, overrides = self._rank(waterfall, may_race, in_context, board), None
        rules = self._slate_rules(catalogue, model, first, min(rows.shape[1], first.query.slots))
        if rules is not NO_RULES:
            rows, overrides = arrange(self._rng, waterfall, rows, rules)
        workings = (waterfall, rules, board, model.unit) if board else None
        return Choice(bucket, rows, None, overrides, workings)

    def _rank(
        self, waterfall: Waterfall, may_race: bool, in_context: bool, board: Leaderboard | None
    ) -> Ints:
        rankings = []
        for tier in waterfall.tiers:
            if may_race and (not in_context or tier.requests >= _FEWEST_TO_RACE_IN_CONTEXT):
                races = self._races[in_context, tier.bids is None, type(tier.posterior)]
                rankings.append(races.rank(self._rng, tier, board))
            else:
                rankings.append(rank_all(self._rng, tier, board))
        return rankings[0] if len(rankings) == 1 else np.hstack(rankings)

    def _slate_rules(
        self, catalogue: Catalogue, model: Model, member: Member, places: int
    ) -> SlateRules:
        settings, key = catalogue.settings, (member.zone, places)
        if places == 1 and not (catalogue.min_shares or settings.holdout):
            return NO_RULES
        if self._ranked_for != (model, catalogue.evidence.slots):
            self._ranked_for, self._ranks = (model, catalogue.evidence.slots), {}
        if places > 1 and key not in self._ranks:
            factors = model.slot_factors(catalogue.evidence, member.zone)
            self._ranks[key] = slot_ranks(factors, places)
        keys = settings.separate_by if places > 1 else ()
        return SlateRules(
            catalogue.min_shares,
            holdout_parts(settings) / HOLDOUT_PARTS,
            self._ranks.get(key, NO_RULES.ranks),
            [catalogue.labels.index(label).codes for label in keys],
        )

    @cached_property
    def _spare_rng(self) -> np.random.Generator:
        """Explanations draw from this, so that asking for one changes no choice."""
        return self._rng.spawn(1)[0]


def check_slots(model: Model, query: Query) -> None:
    if query.slots > 1 and model.takes_amounts:
        raise Invalid("a count above 1 needs reward_model bernoulli")


def _waterfall(
    catalogue: Catalogue, model: Model, candidates: Candidates, bucket: Bucket
) -> Waterfall:
    """Each tier gets the slots that those before it leave."""
    members = bucket.members
    slots, codes, zone = (
        eligibility.depth(catalogue, members[0].query),
        members[0].audience.codes,
        members[0].zone,
    )
    absent = left_out = [member.left_out for member in members] if bucket.leaves_out else []
    tiers = []
    for ads in candidates.tiers or (candidates,):
        if candidates.tiers:
            absent = [eligibility.in_tier(catalogue, ads, rows) for rows in left_out]
        if places := min(slots, len(ads.rows) - (len(absent[0]) if absent else 0)):
            posterior = model.posterior(catalogue.evidence, ads.rows, codes, ads.bids, zone)
            tiers.append(Tier(ads.rows, ads.bids, posterior, len(members), places, absent))
            slots -= places
    has_prices = bool(tiers) and tiers[0].bids is not None
    return Waterfall(candidates.rows, left_out, tiers, has_prices)


def _use_allowance(
    catalogue: Catalogue, choices: list[Choice], allowance: Allowance, end: int
) -> int:
    """Takes the pages in the order of the requests, up to the first that changes the terms.

    Returns the index of the first request that is not kept, or else `end`.
    """
    pages = [
        (request, capped)
        for choice in choices
        for request, rows in zip(choice.bucket.requests, choice.rows.tolist(), strict=True)
        if (capped := [row for row in rows if row in catalogue.capped])
    ]
    changes = allowance.changes
    for request, rows in sorted(pages):
        if not allowance.take(rows):
            return request
        if allowance.changes > changes:
            return request + 1
    return end


def _before(end: int, choice: Choice) -> Choice:
    """Drops the requests from index `end` on."""
    kept = bisect_left(choice.bucket.requests, end)
    del choice.bucket.requests[kept:], choice.bucket.members[kept:]
    choice.rows = choice.rows[:kept]
    return choice
