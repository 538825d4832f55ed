"""The true click rates of one run, and how they change."""

import math

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.decision import EMPTY
from adpick.simulation.scenario import Scenario
from adpick.simulation.shoppers import Robot, Shoppers
from adpick.simulation.visitors import Visitors

# Bounds the requests × ads arrays of one step.
MAX_DRAWS = 1 << 20
# The highest rate that a spread can lead to.
_CEILING = 0.9
_STEPS_PER_HALF_LIFE = 100


class World:
    """Uses its generator for nothing else, so every policy meets the same rates and changes."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario = scenario
        self._rng = rng
        ads = scenario.all_ads
        # By row: clicks and impressions.
        self.priors = np.zeros((ads, 2))
        self.bids = np.ones(ads)
        # For each key, the index of each row's value. Then what they add to its log rate.
        self.labels = {
            key: rng.permutation(ads) % its.values for key, its in scenario.labels.items()
        }
        self._label_levels = np.zeros(ads)
        for key, values in self.labels.items():
            self._label_levels += rng.normal(0, scenario.labels[key].level, ads)[values]
        # Given ads are permuted, so that no policy can profit from their order.
        order = rng.permutation(ads) if scenario.rates else np.arange(ads)
        self._fresh_rates = self._given_ads(order) if scenario.rates else self._drawn_ads()
        if scenario.history:
            known = slice(scenario.ads)
            self.priors[known, 0] = rng.binomial(scenario.history, self._fresh_rates[known])
            self.priors[known, 1] = scenario.history
        self._births, self._half_lives = np.zeros(ads), np.ones(ads)
        self._draw_traits(np.arange(ads))
        self.visitors = Visitors(scenario, self.labels, order, rng) if scenario.attributes else None
        self.shoppers = Shoppers(scenario.conversions, order, rng) if scenario.conversions else None
        middling = self._fresh_rates.argsort().item(ads // 2)
        self.robot = Robot(scenario.robot, middling) if scenario.robot else None

        self._factors = np.array(scenario.slots)
        # For each length of page, the factors of its slots from the best down.
        self._best_factors = -np.sort(
            -np.tril(np.tile(self._factors, (len(self._factors) + 1, 1)), -1)
        )
        self._is_plain = scenario.slots == (1,) and not (self.visitors or self.shoppers)
        self._bad_luck, self._unlucky_row = scenario.unlucky or 0, self._fresh_rates.argmax()
        # What the best pages would have earned so far.
        self.possible = 0.0
        self._next_replacement = self._rounds_to_replacement()
        self.advance(0)

    def advance(self, now: int) -> int | None:
        """Applies the changes due at round `now`. Returns the row of a replaced ad, if any.

        Call it at `next_change`. Until then `rates` holds.
        """
        replaced = None
        if now == self._next_replacement:
            by_age, ads = self.scenario.replace_every, len(self._births)
            replaced = int(self._births.argmin() if by_age else self._rng.integers(ads))
            self._replace(replaced, now)
            self._next_replacement += self._rounds_to_replacement()
        self.next_change = self._next_replacement

        if every := self.scenario.shuffle_every:
            if now % every == 0:
                self._rng.shuffle(self._fresh_rates)
            self.next_change = min(self.next_change, now - now % every + every)

        self.rates = self._fresh_rates.copy()
        if dip := self.scenario.dip:
            dawn = now - now % dip.every + dip.every
            dusk = dawn - dip.length
            if now >= dusk:
                self.rates *= dip.factor
            self.next_change = min(self.next_change, dawn if now >= dusk else dusk)

        if wear := self.scenario.wear_out:
            freshness = 0.5 ** ((now - self._births) / self._half_lives)
            self.rates *= wear.floor + (1 - wear.floor) * freshness
            every = wear.half_life // _STEPS_PER_HALF_LIFE + 1
            self.next_change = min(self.next_change, now - now % every + every)

        self._forced_rate = None
        if (trouble := self.scenario.trouble) and now < (end := trouble.start + trouble.length):
            if now >= trouble.start:
                self._forced_rate = trouble.rate
            self.next_change = min(self.next_change, end if now >= trouble.start else trouble.start)

        worth = self.rates * self.bids
        self._best = float(worth.max())
        # Each ends with an entry for EMPTY.
        self._chances, self._gaps = np.append(self.rates, 0), self._best - np.append(worth, 0)
        return replaced

    def show(self, values: Ints | None, pages: Ints) -> tuple[Floats, float]:
        """Takes rows by request and slot. Returns each one's chance of a click, and the regret."""
        chances, regret = self._true_chances(values, pages)
        if self._forced_rate is not None:
            chances = self._forced_rate * (pages != EMPTY)
        if self._bad_luck:
            unlucky = np.flatnonzero(pages == self._unlucky_row)[: self._bad_luck]
            chances.flat[unlucky] = 0.0
            self._bad_luck -= len(unlucky)
        return chances, regret

    def rates_for(self, values: Ints | None) -> Floats:
        """By request and row, before the slot counts. Without context there is one line."""
        if not self.visitors or values is None:
            return self.rates[None]
        rates = self.rates * self.visitors.multipliers(values)
        return np.minimum(rates, np.maximum(self.rates, _CEILING))

    def _true_chances(self, values: Ints | None, pages: Ints) -> tuple[Floats, float]:
        if self._is_plain:
            self.possible += self._best * len(pages)
            return self._chances.take(pages), np.add.reduce(self._gaps.take(pages), None)
        rates, eligible = self.rates_for(values), np.ones((1, len(self.rates)), bool)
        if self.visitors and values is not None:
            eligible = self.visitors.eligible(values)
        chances = np.take_along_axis(rates, pages, axis=1) * self._factors * (pages != EMPTY)

        worth = self.shoppers.worth(rates) if self.shoppers else self.bids[None]
        earned = (chances * np.take_along_axis(worth, pages, axis=1)).sum(axis=1)
        best = np.sort(rates * worth * eligible)[:, : -len(self._factors) - 1 : -1]
        lengths = np.minimum(eligible.sum(axis=1), len(self._factors))
        possible = (best * self._best_factors[lengths, : best.shape[1]]).sum(axis=1)
        self.possible += float(possible.mean()) * len(pages)
        return chances, float((possible - earned).sum())

    def _given_ads(self, order: Ints) -> Floats:
        if self.scenario.bids:
            self.bids = np.array(self.scenario.bids)[order]
        if priors := self.scenario.priors:
            self.priors = np.array([(prior.clicks, prior.impressions) for prior in priors])[order]
        return np.array(self.scenario.rates)[order]

    def _drawn_ads(self) -> Floats:
        rates = self._draw_rates(np.arange(len(self.bids)))
        if self.scenario.launch and (best := self.scenario.launch.best):
            rates[-1] = min(best * rates[:-1].max(), 1.0)
        elif self.scenario.launch and self.scenario.launch.rate is not None:
            rates[-1] = self.scenario.launch.rate
        return rates

    def _replace(self, row: int, now: int) -> None:
        self._fresh_rates[row] = self._draw_rates(np.array([row]))[0]
        self._births[row], self.priors[row] = now, 0
        self._draw_traits(np.array([row]))
        if self.visitors:
            self.visitors.replace(row)
        if self.shoppers:
            self.shoppers.replace(row)

    def _draw_rates(self, rows: Ints) -> Floats:
        if self.scenario.beta:
            rates = self._rng.beta(*self.scenario.beta, len(rows))
        else:
            assert self.scenario.lognormal
            median, spread = self.scenario.lognormal
            rates = median * self._rng.lognormal(0, spread, len(rows))
            rates = np.minimum(rates, max(median, _CEILING))
        return np.minimum(rates * np.exp(self._label_levels[rows]), np.maximum(rates, _CEILING))

    def _draw_traits(self, rows: Ints) -> None:
        if spread := self.scenario.bid_spread:
            self.bids[rows] = self._rng.lognormal(0, spread, len(rows))
        if wear := self.scenario.wear_out:
            self._half_lives[rows] = wear.half_life * 2 ** self._rng.uniform(-1, 1, len(rows))

    def _rounds_to_replacement(self) -> float:
        if self.scenario.lifetime is None:
            return self.scenario.replace_every or math.inf
        return self._rng.geometric(len(self._fresh_rates) / self.scenario.lifetime)
