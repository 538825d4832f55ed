"""The highest of thousands of independent draws, without making the draws that lose.

A bar is set so that only a handful of draws clear it. The few ads with a fair chance of that, the
favourites, are simply drawn. Each of the others clears it if a Poisson process with the mean
-log F(bar) has a point, F being the ad's distribution. So it is enough to draw how many points
they have together, whose each is, and how far above the bar those ads lie. The result is exact
for any bar; the bar only decides the speed.
"""

import math
from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.posteriors import Posterior

# Below these sizes it is quicker to make every draw.
_FEWEST_ADS = 150
_FEWEST_DRAWS = 1_500
# Above this rate of points, drawing an ad every time is quicker than placing its points.
_FAVOURITE = 0.02
# How many bars one call tries, so that it never holds up the caller for long.
_MOST_TRIES = 3
# The arguments that are tried in Chernoff's bound.
_TILTS = np.append(1e-12, np.geomspace(1e-4, 0.8, 15))


def is_worthwhile(ads: int, requests: int) -> bool:
    return ads >= _FEWEST_ADS and ads * requests >= _FEWEST_DRAWS


class Heats(NamedTuple):
    """A row for each request, with every ad above the bar and some below it."""

    # Indexes into the posterior. Short rows are padded with -1.
    ads: Ints
    # Draw × bid, and -inf in the padding.
    scores: Floats


class Race:
    """Remembers each ad's rate of points above the bar, for as long as its posterior stands."""

    def __init__(self, depth: int = 1) -> None:
        """The bar is kept where at least `depth` ads nearly always clear it."""
        self.bar = 0.0
        self.rates: Floats = np.zeros(0)
        self._depth = depth
        self._parameters: Floats = np.zeros((0, 0))

    def prepare(self, rng: np.random.Generator, posterior: Posterior, bids: Floats | None) -> bool:
        """Takes the ads as they are now. False if no good bar was found."""
        before, parameters = self._parameters, tuple(posterior)
        self._posterior = posterior
        self._bids = np.ones(len(parameters[0])) if bids is None else bids
        self._parameters = np.array((*parameters, self._bids))

        # A request with too few above the bar draws every ad, so that must be rare among many ads.
        safety = math.log(1 + len(self._bids) / 10)
        needed = self._depth - 1 + safety + math.sqrt(2 * (self._depth - 1) * safety)
        wanted = round(needed + 1.5 * math.sqrt(needed))
        if len(before) == len(self._parameters):
            self._update_rates(before)
            if self._pick_favourites(safety, 2 * wanted):
                return True
        for _ in range(_MOST_TRIES):
            scores = posterior.draw(rng, 1)[0] * self._bids
            self.bar = float(np.partition(scores, -wanted)[-wanted])
            self.rates = self._rates_of(posterior, self._bids)
            if self._pick_favourites(safety, 2 * wanted):
                return True
        return False

    def run(self, rng: np.random.Generator, requests: int, left_out: tuple[Ints, Ints]) -> Heats:
        """`left_out` pairs requests with ads that are not to take part in them."""
        favourites, ads = self._favourites, len(self.rates)
        total = self._cumulative[-1]
        request_of = np.arange(requests).repeat(rng.poisson(total, requests))
        owners = self._cumulative.searchsorted(rng.random(len(request_of)) * total, side="right")
        pairs = set((request_of * ads + owners).tolist())
        pairs.difference_update((left_out[0] * ads + left_out[1]).tolist())
        request_of, owners = np.divmod(np.sort(np.fromiter(pairs, np.intp)), ads)
        columns = len(favourites) + np.arange(len(pairs)) - request_of.searchsorted(request_of)

        shape = requests, max(columns.max(initial=0) + 1, len(favourites), self._depth)
        heats = Heats(np.full(shape, -1), np.full(shape, -np.inf))
        heats.ads[:, : len(favourites)] = favourites
        draws = self._posterior.take(favourites).draw(rng, requests)
        heats.scores[:, : len(favourites)] = draws * self._bids[favourites]
        levels = 1 + rng.random(len(owners)) * np.expm1(-self.rates[owners])
        heats.ads[request_of, columns] = owners
        heats.scores[request_of, columns] = self._scores_at(owners, levels)

        drawn = self.rates[left_out[1]] > _FAVOURITE
        heats.scores[left_out[0][drawn], favourites.searchsorted(left_out[1][drawn])] = -np.inf
        return heats

    def complete(self, rng: np.random.Generator, heats: Heats, request: int) -> Floats:
        """Every ad's score in one request: those not drawn yet are drawn below the bar."""
        scores = self._posterior.draw(rng, 1)[0] * self._bids
        ads = heats.ads[request]
        over = np.setdiff1d(np.flatnonzero(scores > self.bar), ads)
        scores[over] = self._scores_at(over, rng.random(len(over)) * np.exp(-self.rates[over]))
        scores[ads[ads >= 0]] = heats.scores[request, ads >= 0]
        return np.asarray(scores)

    def _scores_at(self, ads: Ints, levels: Floats) -> Floats:
        return self._posterior.take(ads).quantile(levels) * self._bids[ads]

    def _update_rates(self, before: Floats) -> None:
        ads = len(self._bids)
        kept = min(ads, len(self.rates))
        stale = np.ones(ads, bool)
        stale[:kept] = (self._parameters[:, :kept] != before[:, :kept]).any(axis=0)
        if ads != len(self.rates):
            self.rates = np.resize(self.rates, ads)
        if len(changed := stale.nonzero()[0]):
            self.rates[changed] = self._rates_of(self._posterior.take(changed), self._bids[changed])

    def _pick_favourites(self, safety: float, most: int) -> bool:
        """Also returns whether the bar is good.

        It is if at most `most` ads clear it on average, and the chance that too few do is below
        exp(-`safety`).
        """
        self._favourites = (self.rates > _FAVOURITE).nonzero()[0]
        others = self.rates.copy()
        others[self._favourites] = 0
        self._cumulative = others.cumsum()
        points, chances = self._cumulative[-1], -np.expm1(-self.rates[self._favourites])
        if points + chances.sum() > most:
            return False
        # Chernoff's bound, which for a depth of 1 is the chance itself.
        tilts = _TILTS if self._depth > 1 else _TILTS[:1]
        bounds = points * (1 - tilts) + (self._depth - 1) * np.log(tilts)
        bounds -= np.log1p(np.outer(tilts - 1, chances)).sum(axis=1)
        return bool(bounds.max() >= safety)

    def _rates_of(self, posterior: Posterior, bids: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return -np.log(posterior.cdf(self.bar / bids))
