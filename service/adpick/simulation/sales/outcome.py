"""What each campaign of a sale gets, over many runs."""

from collections import deque
from typing import NamedTuple

from adpick.definitions import Policy
from adpick.simulation.sales.run import SaleRun
from adpick.simulation.sales.spec import Sale


class Outcome(NamedTuple):
    """One campaign's, in one run."""

    # As it stood at the end.
    goal: int | None
    delivered: int
    clicks: int
    spend: float
    # The first day at whose end its state was `behind`.
    behind_since: int | None


def outcomes(sale: Sale, seed: int, task: tuple[Policy, int]) -> dict[str, Outcome]:
    policy, run = task
    game = SaleRun(sale, policy, seed, run)
    deque(game.batches(), maxlen=0)
    accounts = game.accounts
    return {
        campaign.id: Outcome(
            campaign.goal,
            int(accounts.selections[:, row].sum()),
            int(accounts.clicks[:, row].sum()),
            float(accounts.spend[:, row].sum()),
            game.behind_since.get(campaign.id),
        )
        for row, campaign in enumerate(game.catalogue.settings.campaigns)
    }
