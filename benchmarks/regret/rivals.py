"""What the regret benchmark runs beside adpick's policies."""

from copy import copy
from typing import Any

import numpy as np

from adpick.bandit.counts import Bools, Ints
from adpick.choice.catalogue import Candidates
from adpick.choice.decision import Query
from adpick.definitions import PlacementSettings
from adpick.simulation.player import Player, Service, Yardstick
from adpick.simulation.queries import make_queries
from adpick.simulation.world import World

# The best of seven settings that were tried on `audiences`.
VOWPAL_WABBIT_OPTIONS = "--cb_explore_adf -q UA --squarecb --gamma_scale 100 -l 0.05"


def new_workspace() -> Any:
    from vowpalwabbit import Workspace  # type: ignore[import-untyped, import-not-found, unused-ignore]

    return Workspace(f"{VOWPAL_WABBIT_OPTIONS} --quiet")


class Uncorrected(Yardstick):
    """The textbook's highest draws in the order of the page, as if all slots were alike."""

    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        successes, misses, _ = self.store.evidence.outcomes(candidates.rows)
        draws = self.rng.beta(successes + 1, misses + 1, (requests, len(misses)))
        return candidates.rows[(-draws).argsort()[:, : len(self.world.scenario.slots)]]


class Unlabelled(Service):
    """`adaptive`, but not told the ads' labels."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        world = copy(world)
        world.labels = {}
        super().__init__(PlacementSettings("adaptive"), world, rng)


class PlacementAZone(Player):
    """An `adaptive` placement of its own for each zone, without labels."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        assert world.scenario.zones
        one_zone = copy(world)
        one_zone.scenario = world.scenario.model_copy(update={"zones": None})
        self._placements = [Unlabelled(one_zone, rng) for _ in range(world.scenario.zones.values)]
        super().__init__(self._placements[0].store)
        self.stores = [placement.store for placement in self._placements]
        self._slots = len(world.scenario.slots)
        # Each placement that had some of the last requests, with those.
        self._shares: list[tuple[Service, Ints]] = []

    def choose(self, now: int, values: Ints | None, requests: int) -> Ints:
        assert values is not None
        zones, pages = values[:, -1], np.empty((requests, self._slots), np.intp)
        self._shares = [(self._placements[z], np.flatnonzero(zones == z)) for z in np.unique(zones)]
        for placement, its in self._shares:
            pages[its] = placement.choose(now, values[its], len(its))
        return pages

    def observe(self, now: int, pages: Ints, clicked: Bools) -> None:
        for placement, its in self._shares:
            placement.observe(now, pages[its], clicked[its])


class VowpalWabbit(Yardstick):
    """For one slot, ads that stay and clicks that come at once. It learns after each batch."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        self.store.catalogue.configure(PlacementSettings(context=tuple(world.scenario.context)))
        self._workspace = new_workspace()
        self._ads = [f"|A ad{row}" for row in range(world.scenario.all_ads)]
        # For each context, the chances of the ads when it was last served.
        self._chances: dict[str, list[float]] = {}
        # Those of the last requests.
        self._queries: list[Query] = []

    def choose(self, now: int, values: Ints | None, requests: int) -> Ints:
        self._queries = make_queries(self.world, self.store.catalogue, values, requests)
        return super().choose(now, values, requests)

    def pick(self, candidates: Candidates, query: Query, requests: int) -> Ints:
        shared = _shared(query)
        chances = np.array(self._workspace.predict([shared, *self._ads]))
        chances /= chances.sum()
        self._chances[shared] = chances.tolist()
        return self.rng.choice(len(chances), (requests, 1), p=chances)

    def observe(self, now: int, pages: Ints, clicked: Bools) -> None:
        contexts = map(_shared, self._queries)
        for shared, row, click in zip(contexts, pages[:, 0], clicked[:, 0], strict=True):
            ads = self._ads.copy()
            ads[row] = f"0:{-int(click)}:{self._chances[shared][row]} {ads[row]}"
            self._workspace.learn([shared, *ads])


def _shared(query: Query) -> str:
    values = (query.context or {}).values()
    return "shared |U " + " ".join(f"a{at}={value}" for at, value in enumerate(values))
