"""From a ranking to a page: minimum shares, the holdout, separation, and each ad's slot."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from adpick.bandit.counts import Floats, Ints
from adpick.choice.decision import EMPTY
from adpick.choice.ranking import Waterfall
from adpick.choice.rotation import Rotation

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
    # Each gives a code for each row. No page has two ads with the same code, unless that is 0.
    separations: Sequence[Callable[[Ints], Ints]] = ()


# One slot, which the highest score wins.
NO_RULES = SlateRules({}, 0.0, np.zeros(1, np.intp))


class Overrides(NamedTuple):
    # The requests in the holdout, each with what its page was drawn from.
    held_out: dict[int, Rotation]
    # The requests that a minimum share took, each with the row of that ad.
    taken: dict[int, int]


def slot_ranks(factors: Floats, places: int) -> Ints:
    """The best slot takes the best ad. Slots that have not been filled before come last."""
    known = np.append(factors, np.zeros(places))[:places]
    return (-known).argsort(stable=True).argsort()


def arrange(
    rng: np.random.Generator, waterfall: Waterfall, ranking: Ints, rules: SlateRules
) -> tuple[Ints, Overrides]:
    """Turns rows by request and rank, which it overwrites, into rows by request and slot.

    With separations, the ranking must be as deep as `eligibility.depth`. Whether a request is
    overridden depends neither on its draws nor on any other request.
    """
    overrides = Overrides({}, {})
    promised, places = sum(rules.min_shares.values()), len(rules.ranks)
    shuffled, is_separated = SHUFFLED if places > 1 else 0.0, bool(rules.separations)
    short_pages = {}
    for request, (ticket, group, order) in enumerate(rng.random((len(ranking), 3)).tolist()):
        page = ranking[request]
        row = _holder(rules.min_shares, ticket * max(promised, 1)) if ticket < promised else None
        if row is not None and waterfall.admits(request, row):
            overrides.taken[request] = row
            if row not in page:
                page[-1] = row
        elif group < rules.holdout:
            rotation = Rotation(waterfall.tiers, request, rules.ranks, shuffled, is_separated)
            overrides.held_out[request], page[:] = rotation, rotation.draw(rng)
        if is_separated:
            kept = _keep_apart(page, overrides.taken.get(request), rules)
            page = page[: len(kept)]
            page[:] = kept
            if len(kept) < places:
                short_pages[request] = page
        if order < shuffled:
            rng.shuffle(page)
    pages = ranking.take(rules.ranks, axis=1)
    for request, page in short_pages.items():
        pages[request] = EMPTY
        pages[request, : len(page)] = page[rules.ranks[: len(page)].argsort().argsort()]
    return pages, overrides


def _keep_apart(ranking: Ints, promised: int | None, rules: SlateRules) -> Ints:
    """Takes the promised ad, then each best ad that clashes with none taken. Keeps their order."""
    codes = [codes_of(ranking) for codes_of in rules.separations]
    is_free, taken = np.ones(len(ranking), bool), []
    at = 0 if promised is None else int((ranking == promised).argmax())
    while is_free[at]:
        taken.append(at)
        if len(taken) == len(rules.ranks):
            break
        is_free[at] = False
        for line in codes:
            if code := line[at]:
                is_free &= line != code
        at = int(is_free.argmax())
    return ranking[sorted(taken)]


def _holder(min_shares: Mapping[int, float], ticket: float) -> int | None:
    """Lays the shares end to end from 0, and returns the row whose share covers `ticket`."""
    for row, share in min_shares.items():
        ticket -= share
        if ticket < 0:
            return row
    return None
