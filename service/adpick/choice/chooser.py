"""Takes requests through the stages of a decision: eligibility, the model's draws, the slate."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from functools import cache, cached_property, partial
from itertools import groupby

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.model import NOBODY, Model
from adpick.choice import eligibility
from adpick.choice.allowance import Allowance
from adpick.choice.catalogue import Candidates, Catalogue
from adpick.choice.decision import EMPTY, HOLDOUT_PARTS, Query, holdout_parts
from adpick.choice.matrix import Line, add_lines, join, matrices
from adpick.choice.pacing.lines import Progress
from adpick.choice.pacing.scoring import Scorer
from adpick.choice.ranking import Leaderboard, Races, Tier, rank_all
from adpick.choice.slate import Entry, Overrides, SlateRules, SlotRanks, arrange, slot_ranks
from adpick.choice.waterfall import Waterfall, lay_out
from adpick.choice.workings import Workings
from adpick.errors import Invalid

# Each context has its own posteriors, so a race has to start afresh for it. That is quicker than
# making every draw only for this many requests or more.
_FEWEST_TO_RACE_IN_CONTEXT = 50
# These bound the memory of the waterfalls that are kept from call to call.
_STANDING_WATERFALLS, _STANDING_ADS = 32, 200_000


class Choice(Struct, gc=False):
    """What some consecutive requests get. `pages.write_pages` makes their answers from it."""

    entries: list[Entry]
    # By request and slot. A page that is shorter than the longest ends in EMPTY.
    rows: Ints
    overrides: Overrides | None
    # If any request wants an explanation.
    workings: Workings | None


class _Terms(Struct, gc=False):
    """What holds for all the requests of one choice."""

    catalogue: Catalogue
    model: Model
    barred: Collection[int]
    progress: Progress | None


class Chooser:
    """One for each placement. It changes neither counts nor deliveries."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._scorer = Scorer()
        # By whether the requests have a context, whether the ads have no bids, and their scores.
        self._races: defaultdict[tuple[bool, bool, type], Races] = defaultdict(Races)
        self._waterfalls: dict[Hashable, Waterfall] = {}
        self._waterfalls_for: tuple[Candidates | None, Progress | None] = None, None
        # The slots' ranks are remembered for as long as what they were made from stands.
        self._ranks: tuple[SlotRanks, tuple[Model, Evidence, int]] | None = None

    def choose(
        self,
        catalogue: Catalogue,
        model: Model,
        queries: Sequence[Query],
        now_ms: int,
        *,
        degraded: bool,
    ) -> list[Choice]:
        """The choices take the queries in order, and each query gets draws of its own.

        No cap or goal is exceeded. If `degraded`, deliveries are unknown, so capped ads sit out.
        """
        catalogue.advance(now_ms)
        if not queries:
            return []
        if degraded or not catalogue.capped or (len(queries) == 1 and queries[0].slots == 1):
            barred = catalogue.capped if degraded else ()
            return [
                self._draw(_Terms(catalogue, model, barred, catalogue.progress(now_ms)), queries)
            ]

        choices: list[Choice] = []
        allowance = Allowance(catalogue, now_ms)
        done, end = 0, len(queries)
        while done < len(queries):
            terms = _Terms(catalogue, model, allowance.barred, allowance.progress)
            choices.append(choice := self._draw(terms, queries[done:end]))
            # The requests after one that fills a cap, or moves a campaign's pacing, are drawn
            # again. Taking only twice as many as were kept bounds the waste.
            kept = _use_allowance(catalogue, choice.rows, allowance)
            choice.entries, choice.rows = choice.entries[:kept], choice.rows[:kept]
            done, end = done + kept, done + kept + max(2 * kept, 1)
        return choices

    def _draw(self, terms: _Terms, queries: Sequence[Query]) -> Choice:
        catalogue, model, requests_in_all = terms.catalogue, terms.model, len(queries)
        entries: list[Entry] = []
        waterfalls: dict[Hashable, Waterfall] = {}
        lines: dict[Hashable, Line] = {}
        places, workings = 0, None
        # A batch often repeats one query, which is then read once.
        for query, copies in groupby(queries):
            entry, first = self._entry(terms, query, waterfalls), len(entries)
            entries += [entry] * len([*copies])
            add_lines(lines, entry, its_requests := range(first, len(entries)), model)
            places = max(places, entry.waterfall.places)
            if query.explain:
                workings = workings or Workings(
                    self._spare_rng, self._slate_rules(terms), model.unit
                )
                workings.requests.update(its_requests)

        ranking = None
        for matrix in matrices(lines.values(), model):
            (tier, requests), first = join(matrix, model, catalogue.evidence), matrix[0].step.first
            board = workings.leaderboard(requests, first) if workings else None
            best = self._rank(model, matrix, tier, board)
            if tier.places == places and requests == [*range(requests_in_all)]:
                ranking = best
            else:
                ranking = np.full((requests_in_all, places), EMPTY) if ranking is None else ranking
                ranking[requests, first : first + tier.places] = best

        if ranking is None:
            return Choice(entries, np.full((requests_in_all, 0), EMPTY), None, None)
        if places == 1 and not (catalogue.min_shares or catalogue.settings.holdout):
            return Choice(entries, ranking, None, workings)
        rows, overrides = arrange(self._rng, entries, ranking, self._slate_rules(terms))
        return Choice(entries, rows, overrides, workings)

    def _standing(self, terms: _Terms) -> dict[Hashable, Waterfall]:
        """The waterfalls of queries that name no ads last until an ad or the pacing changes."""
        (everyone, progress), now = self._waterfalls_for, terms.catalogue.everyone
        is_full = len(self._waterfalls) > min(
            _STANDING_WATERFALLS, _STANDING_ADS / (len(now.rows) + 1)
        )
        if everyone is not now or progress is not terms.progress or is_full:
            self._waterfalls, self._waterfalls_for = {}, (now, terms.progress)
        return self._waterfalls

    def _entry(self, terms: _Terms, query: Query, waterfalls: dict[Hashable, Waterfall]) -> Entry:
        """Takes the waterfall of an earlier query that asked for the same ads, if there is one."""
        settings = terms.catalogue.settings
        audience = terms.model.encode(query.context or {}) if settings.context else NOBODY
        zone = settings.zone_number(query.zone) if query.zone else 0
        if query.ads is None and query.bids is None and not (query.exclude or terms.barred):
            waterfalls = self._standing(terms)
        if not (waterfall := waterfalls.get(asked := eligibility.terms_of(query))):
            waterfall = waterfalls[asked] = self._waterfall(terms, query, (zone, audience.codes))
        return Entry(query, audience, zone, waterfall)

    def _waterfall(
        self, terms: _Terms, query: Query, viewer: tuple[int, tuple[int, ...]]
    ) -> Waterfall:
        catalogue, model = terms.catalogue, terms.model
        try:
            check_slots(model, query)
            ads, left_out = eligibility.candidates(catalogue, query, terms.barred)
        except Invalid as error:
            return Waterfall(error=error.with_traceback(None))
        tiers: Sequence[Candidates] = ads.tiers or (ads,)
        if terms.progress:
            tiers = self._scorer.tiers(
                catalogue, model, viewer, ads, left_out, query, terms.progress
            )
            left_out = []
        depth, is_open = eligibility.depth(catalogue, query), catalogue.is_everyone(ads)
        return lay_out(tiers, left_out, depth, is_open)

    def _rank(self, model: Model, lines: list[Line], tier: Tier, board: Leaderboard | None) -> Ints:
        # A race pays only where most posteriors stand from call to call. Those of amounts share
        # a prior, which every reward moves.
        line = lines[0]
        if line.is_open and len(lines) == 1 and not model.takes_amounts:
            in_context = line.zone > 0 or any(line.codes)
            if not in_context or tier.requests >= _FEWEST_TO_RACE_IN_CONTEXT:
                races = self._races[in_context, tier.bids is None, type(tier.posterior)]
                return races.rank(self._rng, tier, board)
        return rank_all(self._rng, tier, board)

    def _slate_rules(self, terms: _Terms) -> SlateRules:
        catalogue, settings = terms.catalogue, terms.catalogue.settings
        made_from = terms.model, catalogue.evidence, catalogue.evidence.slots
        if not self._ranks or self._ranks[1] != made_from:
            self._ranks = cache(partial(_slot_ranks, terms.model, catalogue.evidence)), made_from
        return SlateRules(
            catalogue.min_shares,
            holdout_parts(settings) / HOLDOUT_PARTS,
            self._ranks[0],
            [catalogue.labels.index(key).codes for key in settings.separate_by],
        )

    @cached_property
    def _spare_rng(self) -> np.random.Generator:
        """Explanations draw from this, so that asking for one changes no choice."""
        return self._rng.spawn(1)[0]


def check_slots(model: Model, query: Query) -> None:
    if query.slots > 1 and model.takes_amounts:
        raise Invalid("a count above 1 needs reward_model bernoulli")


def _slot_ranks(model: Model, evidence: Evidence, zone: int, slots: int) -> list[int]:
    return slot_ranks(model.slot_factors(evidence, zone), slots) if slots > 1 else [0] * slots


def _use_allowance(catalogue: Catalogue, pages: Ints, allowance: Allowance) -> int:
    """Takes the pages in order, up to the first that changes the terms. Returns how many."""
    changes = allowance.changes
    for request, page in enumerate(pages.tolist()):
        if capped := [row for row in page if row in catalogue.capped]:
            if not allowance.take(capped):
                return request
            if allowance.changes > changes:
                return request + 1
    return len(pages)
