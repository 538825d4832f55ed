"""Who else is in a run: shoppers who buy after they click, and a robot that only clicks."""

import numpy as np

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.simulation.scenario import ConversionsSpec, RobotSpec


class Shoppers:
    """`rates` are the click rates by request and row."""

    def __init__(self, spec: ConversionsSpec, order: Ints, rng: np.random.Generator) -> None:
        """`order` has each row's place in the scenario's lists."""
        self._spec, self._rng = spec, rng
        self._given, self._orders = (
            np.broadcast_to(each, len(order))[order] for each in (spec.per_click, spec.order)
        )
        self._per_click = self._given * rng.lognormal(0, spec.spread, len(order))
        self._others = rng.permutation(len(order))

    def replace(self, row: int) -> None:
        self._per_click[row] = self._given[row] * self._rng.lognormal(0, self._spec.spread)

    def per_click(self, rates: Floats) -> Floats:
        """The mean number of purchases."""
        ratios = (rates[:, self._others] + 1e-12) / (rates + 1e-12)
        return np.asarray(self._per_click * ratios ** (1.0 - self._spec.likeness))

    def worth(self, rates: Floats) -> Floats:
        """The mean value of a click."""
        return np.asarray(self.per_click(rates) * self._orders)

    def buy(
        self, rng: np.random.Generator, rates: Floats, pages: Ints, clicked: Bools
    ) -> tuple[Ints, Floats, Floats]:
        """Each purchase's place in the flattened pages, its value, and its delay in rounds."""
        means = np.take_along_axis(self.per_click(rates), pages, axis=1)[clicked]
        places, spread = np.flatnonzero(clicked).repeat(rng.poisson(means)), self._spec.order_spread
        sizes = rng.lognormal(-(spread**2) / 2, spread, len(places))
        delays = rng.exponential(self._spec.delay, len(places))
        return places, self._orders[pages.flat[places]] * sizes, delays


class Robot:
    """It clicks on one ad, wherever nobody else has, until it has its share of all clicks."""

    def __init__(self, spec: RobotSpec, row: int) -> None:
        self._odds, self._row, self._owed = spec.share / (1.0 - spec.share), row, 0.0

    def click(self, pages: Ints, clicked: Bools) -> Ints:
        """Its places in the flattened pages."""
        self._owed += self._odds * np.count_nonzero(clicked)
        places = np.flatnonzero((pages == self._row) & ~clicked)[: int(self._owed)]
        self._owed -= len(places)
        return places
