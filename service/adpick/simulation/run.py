"""One run of one policy through one scenario."""

import numpy as np

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.simulation.player import MakePlayer
from adpick.simulation.scenario import Scenario
from adpick.simulation.world import MAX_DRAWS, World

CURVE_POINTS = 200


def curve_rounds(scenario: Scenario) -> Floats:
    """The rounds at which `regret_curve` reports."""
    return np.linspace(0, scenario.rounds, CURVE_POINTS + 1)


class Run:
    def __init__(self, scenario: Scenario, make_player: MakePlayer, seed: int, run: int) -> None:
        world_rng, self._click_rng, policy_rng = np.random.default_rng([seed, run]).spawn(3)
        self.world = World(scenario, world_rng)
        self.player = make_player(self.world, policy_rng)
        self.now, self.regret = 0, 0.0

    def play(self, until: float) -> None:
        """Stops at the first step that ends at or after that round, or at the scenario's end."""
        world, player, scenario = self.world, self.player, self.world.scenario
        batch, rounds, now = scenario.batch, scenario.rounds, self.now
        longest_step = max(1, MAX_DRAWS // scenario.all_ads)
        while now < min(until, rounds):
            requests = int(
                min(batch - now % batch, world.next_change - now, rounds - now, longest_step)
            )
            values = world.visitors.draw(requests) if world.visitors else None
            pages = player.choose(now, values, requests)
            chances, lost = world.show(values, pages)
            self._react(now, values, pages, self._click_rng.random(pages.shape) < chances)
            self.regret += lost
            self.now = now = now + requests

            if now % batch == 0:
                for store in player.stores:
                    store.end_batch(self._click_rng)
            if now == world.next_change and (replaced := world.advance(now)) is not None:
                for store in player.stores:
                    store.replace(replaced)

    def _react(self, now: int, values: Ints | None, pages: Ints, clicked: Bools) -> None:
        """Tells the player of these clicks, a robot's, and what comes of both."""
        world, store, with_robot = self.world, self.player.store, clicked
        if world.robot:
            with_robot = clicked.copy()
            with_robot.flat[false := world.robot.click(pages, clicked)] = True
        self.player.observe(now, pages, with_robot)
        if world.robot:
            store.void(false)
        if world.shoppers:
            rates = world.rates_for(values)
            store.convert(*world.shoppers.buy(self._click_rng, rates, pages, clicked))


def regret_curve(scenario: Scenario, make_player: MakePlayer, seed: int, run: int) -> Floats:
    """Returns the regret so far at each of `curve_rounds`; the last is the run's regret."""
    game, passed, regrets = Run(scenario, make_player, seed, run), [], []
    for until in curve_rounds(scenario):
        game.play(until)
        passed.append(game.now)
        regrets.append(game.regret)
    return np.interp(curve_rounds(scenario), passed, regrets)
