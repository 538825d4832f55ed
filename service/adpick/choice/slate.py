"""From a ranking to a page: minimum shares, the holdout, and which ad takes which slot."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.ranking import Tier, Waterfall

# The share of pages whose ads are put in random order, so that a slot's effect on clicks can be
# told from its ad's. Fill is shuffled too, or the slot that it takes could be underrated for good.
SHUFFLED = 0.02


class SlateRules(NamedTuple):
    # By row. Withdrawals can revive a capped ad and take their sum over 1. They are then scaled.
    min_shares: Mapping[int, float]
    # The share of the requests that no minimum share takes.
    holdout: float
    # For each slot, the rank of the ad that takes it.
    ranks: Ints


# One slot, which the highest score wins.
NO_RULES = SlateRules({}, 0.0, np.zeros(1, np.intp))


class Overrides(NamedTuple):
    # The requests in the holdout.
    held_out: set[int]
    # The requests that a minimum share took, each with the row of that ad.
    taken: dict[int, int]


def slot_ranks(factors: Floats, places: int) -> Ints:
    """The best slot takes the best ad. Slots that have not been filled before come last."""
    known = np.append(factors, np.zeros(places))[:places]
    return (-known).argsort(stable=True).argsort()


def arrange(
    rng: np.random.Generator, waterfall: Waterfall, ranking: Ints, rules: SlateRules
) -> Overrides:
    """Turns `ranking`, in place, from rows by request and rank into rows by request and slot.

    Whether a request is overridden depends neither on its draws nor on any other request.
    """
    overrides = Overrides(set(), {})
    promised, places = sum(rules.min_shares.values()), ranking.shape[1]
    shuffled = SHUFFLED if places > 1 else 0.0
    for request, (ticket, group, order) in enumerate(rng.random((len(ranking), 3)).tolist()):
        row = _holder(rules.min_shares, ticket * max(promised, 1)) if ticket < promised else None
        if row is not None and waterfall.admits(request, row):
            overrides.taken[request] = row
            if row not in ranking[request]:
                ranking[request, -1] = row
        elif group < rules.holdout:
            overrides.held_out.add(request)
            ranking[request] = np.concatenate([_rotate(rng, it, request) for it in waterfall.tiers])
        if order < shuffled:
            rng.shuffle(ranking[request])
    if places > 1:
        ranking[:] = ranking.take(rules.ranks, axis=1)
    return overrides


def _holder(min_shares: Mapping[int, float], ticket: float) -> int | None:
    """Lays the shares end to end from 0, and returns the row whose share covers `ticket`."""
    for row, share in min_shares.items():
        ticket -= share
        if ticket < 0:
            return row
    return None


def _rotate(rng: np.random.Generator, tier: Tier, request: int) -> Ints:
    return rng.choice(tier.rows[tier.eligible(request)], tier.places, replace=False)
