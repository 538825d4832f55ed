"""What chooses the ads in a run: the service's own stages, or a yardstick."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from adpick.bandit.counts import Bools, Ints
from adpick.bandit.models import model_class
from adpick.choice.catalogue import Candidates
from adpick.choice.chooser import Choice, Chooser
from adpick.choice.decision import EMPTY, Query
from adpick.choice.eligibility import candidates as candidates_of
from adpick.definitions import PlacementSettings
from adpick.simulation.queries import make_queries
from adpick.simulation.store import SimulatedStore
from adpick.simulation.world import World


class Player(ABC):
    def __init__(self, store: SimulatedStore) -> None:
        # A player that stands for several placements has more than the one.
        self.store, self.stores = store, [store]
        # Those of the last requests: for each, the zone's number and the attributes' codes.
        self.codes: Ints | None = None

    @abstractmethod
    def choose(self, now: int, values: Ints | None, requests: int) -> Ints:
        """Rows by request and slot. `values` has the requests' contexts, if they have any."""

    def observe(self, now: int, pages: Ints, clicked: Bools) -> None:
        """Takes the pages that `choose` last returned, and which of their slots were clicked."""
        self.store.hold(now, pages, clicked, self.codes)


MakePlayer: TypeAlias = Callable[[World, np.random.Generator], Player]


class Service(Player):
    """A placement as the service runs it, but with each review done as soon as it is due."""

    def __init__(self, settings: PlacementSettings, world: World, rng: np.random.Generator) -> None:
        model = model_class(settings)
        if model.reads_journal:
            spec = world.scenario.zones
            zones = tuple(map(str, range(spec.values))) if spec else ()
            context = tuple(world.scenario.context)
            settings = replace(settings, context=context, zones=zones, known_zones=zones)
            if conversions := world.scenario.conversions:
                settings = replace(settings, objective=conversions.objective)
        super().__init__(SimulatedStore(world, settings, model.reads_journal))
        self.model, self._chooser, self._world = model(settings), Chooser(rng), world
        # Those of the last requests.
        self.choices: list[Choice] = []

    def choose(self, now: int, values: Ints | None, requests: int) -> Ints:
        queries = make_queries(self._world, self.store.catalogue, values, requests)
        return self.serve(queries, self.store.clock_ms(now))

    def serve(self, queries: Sequence[Query], now_ms: int) -> Ints:
        """Rows by request and slot."""
        store, catalogue, evidence = self.store, self.store.catalogue, self.store.evidence
        if self.model.review_due(evidence):
            self.model = self.model.review(evidence, store.take_journal(now_ms))
        self.choices = self._chooser.choose(catalogue, self.model, queries, now_ms, degraded=False)

        entries = [entry for choice in self.choices for entry in choice.entries]
        if catalogue.settings.context or catalogue.settings.zones:
            store.new_values += [pair for each in entries for pair in each.audience.new_values]
            self.codes = np.array([(each.zone, *each.audience.codes) for each in entries])
        if error := entries[0].waterfall.error:
            raise error
        parts, first = [], 0
        for choice in self.choices:
            parts.append((range(first, first := first + len(choice.rows)), choice.rows))
        return _pages(parts, (len(queries), queries[0].slots))


class Yardstick(Player):
    """A policy that the service does not offer. It gets the service's candidates, and no more."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        super().__init__(SimulatedStore(world, PlacementSettings(), keeps_journal=False))
        self.world, self.rng = world, rng

    @abstractmethod
    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        """The rows for equal requests, by request and slot."""

    def choose(self, now: int, values: Ints | None, requests: int) -> Ints:
        catalogue, alike, parts = self.store.catalogue, defaultdict(list), []
        catalogue.advance(self.store.clock_ms(now))
        queries = make_queries(self.world, catalogue, values, requests)
        if values is None:
            alike[0] = list(range(requests))
        else:
            for request, query in enumerate(queries):
                alike[id(query)].append(request)
        for group in alike.values():
            candidates = candidates_of(catalogue, queries[group[0]], ())[0]
            if len(candidates.rows):
                parts.append((group, self.pick(candidates, queries[group[0]], len(group))))
        return _pages(parts, (requests, queries[0].slots))


def _pages(parts: Sequence[tuple[Sequence[int], Ints]], shape: tuple[int, int]) -> Ints:
    """Puts together parts that each have some requests and their rows."""
    if parts and parts[0][1].shape == shape:
        return parts[0][1]
    pages = np.full(shape, EMPTY)
    for requests, rows in parts:
        pages[requests, : rows.shape[1]] = rows
    return pages
