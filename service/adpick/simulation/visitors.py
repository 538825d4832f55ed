"""Who sends the requests of one run, and what each ad is worth to them."""

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.counts import Floats, Ints
from adpick.simulation.scenario import Scenario


class Visitors:
    """A request's context is a line of `values`: for each attribute, the index of its value."""

    def __init__(
        self, scenario: Scenario, labels: dict[str, Ints], order: Ints, rng: np.random.Generator
    ) -> None:
        """`labels` has, for each key, the index of each row's value, and `order` in `rates`."""
        # The requests have their own generator, so they do not depend on when ads are replaced.
        self._rng, self._traffic_rng = rng, rng.spawn(1)[0]
        self.names = list(scenario.attributes)
        attributes = list(scenario.attributes.values())
        weights = [(1 / np.arange(1, a.values + 1)).cumsum() for a in attributes]
        self._cumulative = [weight / weight[-1] for weight in weights]
        # By value, and by row where labels have affinities. These outlast the ads.
        self._levels = [rng.normal(0, a.level, (a.values, 1)) for a in attributes]
        for at, attribute in enumerate(attributes):
            if attribute.factors:
                self._levels[at] = self._levels[at] + np.log(attribute.factors)[order].T
        for key, label in scenario.labels.items():
            for name, spread in label.affinity.items():
                at = self.names.index(name)
                table = rng.normal(0, spread, (attributes[at].values, labels[key].max() + 1))
                self._levels[at] = self._levels[at] + table[:, labels[key]]

        # Each table of affinities is by the values of its attributes, and then by row.
        spreads = [([at], a.affinity) for at, a in enumerate(attributes)]
        spreads += [(list(map(self.names.index, p.of)), p.affinity) for p in scenario.pairs]
        self._affinities = [
            (
                of,
                spread,
                rng.normal(0, spread, [*(attributes[at].values for at in of), scenario.all_ads]),
            )
            for of, spread in spreads
            if spread
        ]
        # The attributes that ads are targeted by, each with who is eligible by value and row.
        self.targeted = [at for at, a in enumerate(attributes) if a.eligible < 1]
        self._targeting = [
            (at, a.eligible, rng.random((a.values, scenario.all_ads)) < a.eligible)
            for at, a in enumerate(attributes)
            if at in self.targeted
        ]
        self._ads = scenario.all_ads

    def draw(self, requests: int) -> Ints:
        levels = self._traffic_rng.random((requests, len(self.names))).T
        return np.column_stack(list(map(np.searchsorted, self._cumulative, levels)))

    def multipliers(self, values: Ints) -> Floats:
        """What each ad's rate is multiplied by, by request and row."""
        logs = np.zeros((len(values), self._ads))
        logs += sum(level[values[:, at]] for at, level in enumerate(self._levels))
        for of, _, table in self._affinities:
            logs += table[tuple(values.T[of])]
        return np.exp(np.minimum(logs, 700))

    def eligible(self, values: Ints) -> NDArray[np.bool]:
        """By request and row."""
        eligible = np.ones((len(values), self._ads), bool)
        for at, _, table in self._targeting:
            eligible &= table[values[:, at]]
        return eligible

    def replace(self, row: int) -> None:
        for _, spread, affinities in self._affinities:
            affinities[..., row] = self._rng.normal(0, spread, affinities.shape[:-1])
        for _, chance, eligible in self._targeting:
            eligible[:, row] = self._rng.random(len(eligible)) < chance
