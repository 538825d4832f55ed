"""What the regret benchmark runs beside adpick's policies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.counts import Ints
from adpick.choice.catalogue import Candidates
from adpick.simulation.player import Player
from adpick.simulation.world import World

# The best of seven settings that were tried on `audiences`.
VOWPAL_WABBIT_OPTIONS = "--cb_explore_adf -q UA --squarecb --gamma_scale 100 -l 0.05"


def new_workspace() -> Any:
    from vowpalwabbit import Workspace  # type: ignore[import-untyped, import-not-found, unused-ignore]

    return Workspace(f"{VOWPAL_WABBIT_OPTIONS} --quiet")


class Uncorrected(Player):
    """The textbook's highest draws in the order of the page, as if all slots were alike."""

    def fill(self, candidates: Candidates, codes: tuple[int, ...], requests: int) -> Ints:
        successes, misses, _ = self.books.catalogue.evidence.outcomes(candidates.rows)
        draws = self.rng.beta(successes + 1, misses + 1, (requests, len(misses)))
        return candidates.rows[(-draws).argsort()[:, : len(self.world.scenario.slots)]]


class VowpalWabbit(Player):
    """For one slot, ads that stay and clicks that come at once. It learns after each batch."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        self._workspace = new_workspace()
        self._ads = [f"|A ad{row}" for row in range(world.scenario.all_ads)]
        # For each context, the chances of the ads when it was last served.
        self._chances: dict[tuple[int, ...], list[float]] = {}

    def encode(self, values: Ints) -> Ints:
        self._values = values
        return values

    def fill(self, candidates: Candidates, codes: tuple[int, ...], requests: int) -> Ints:
        chances = np.array(self._workspace.predict([_shared(codes), *self._ads]))
        chances /= chances.sum()
        self._chances[codes] = chances.tolist()
        return self.rng.choice(len(chances), (requests, 1), p=chances)

    def observe(self, now: int, pages: Ints, clicked: NDArray[np.bool]) -> None:
        contexts = map(tuple, self._values.tolist())
        for codes, row, click in zip(contexts, pages[:, 0], clicked[:, 0], strict=True):
            ads = self._ads.copy()
            ads[row] = f"0:{-int(click)}:{self._chances[codes][row]} {ads[row]}"
            self._workspace.learn([_shared(codes), *ads])


def _shared(codes: tuple[int, ...]) -> str:
    return "shared |U " + " ".join(f"a{at}={code}" for at, code in enumerate(codes))
