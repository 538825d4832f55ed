"""From a ranking to a page: minimum shares, the holdout, separation, and each ad's slot."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from adpick.bandit.counts import Floats, Ints
from adpick.bandit.model import Audience
from adpick.choice.decision import EMPTY, Query
from adpick.choice.rotation import Rotation
from adpick.choice.waterfall import Waterfall

# The share of pages whose ads are put in random order, so that a slot's effect on clicks can be
# told from its ad's. Fill is shuffled too, or the slot that it takes could be underrated for good.
SHUFFLED = 0.02


# For a zone and a length of page: for each slot, the rank of the ad that takes it.
SlotRanks: TypeAlias = Callable[[int, int], list[int]]


class Entry(Struct, gc=False):
    """A request as the stages read it."""

    query: Query
    audience: Audience
    zone: int
    waterfall: Waterfall


class SlateRules(NamedTuple):
    # By row. Withdrawals can revive a capped ad and take their sum over 1. They are then scaled.
    min_shares: Mapping[int, float]
    # The share of the requests that no minimum share takes.
    holdout: float
    ranks: SlotRanks
    # Each gives a code for each row. No page has two ads with the same code, unless that is 0.
    separations: Sequence[Callable[[Ints], Ints]]


class Overrides(NamedTuple):
    # The requests in the holdout, each with what its page was drawn from.
    held_out: dict[int, Rotation]
    # The requests that a minimum share took, each with the row of that ad.
    taken: dict[int, int]


def slot_ranks(factors: Floats, places: int) -> list[int]:
    """The best slot takes the best ad. Slots that have not been filled before come last."""
    known = np.append(factors, np.zeros(places))[:places]
    return list((-known).argsort(stable=True).argsort().tolist())


def arrange(
    rng: np.random.Generator, entries: Sequence[Entry], ranking: Ints, rules: SlateRules
) -> tuple[Ints, Overrides]:
    """Turns rows by request and rank, which it overwrites, into rows by request and slot.

    Whether a request is overridden depends neither on its draws nor on any other request.
    """
    overrides, promised, shuffled = Overrides({}, {}), sum(rules.min_shares.values()), []
    for request, (ticket, group, order) in enumerate(rng.random((len(ranking), 3)).tolist()):
        row = _holder(rules.min_shares, ticket * max(promised, 1)) if ticket < promised else None
        if row is not None and entries[request].waterfall.admits(row):
            overrides.taken[request] = row
            if row not in ranking[request]:
                ranking[request, entries[request].waterfall.places - 1] = row
        elif group < rules.holdout and (places := entries[request].waterfall.places):
            rotation = overrides.held_out[request] = _rotation(entries[request], rules)
            ranking[request, :places] = rotation.draw(rng)
        if order < SHUFFLED:
            shuffled.append(request)
    if ranking.shape[1] == 1:
        return ranking, overrides

    if rules.separations:
        ranking = _keep_apart(ranking, [each.query.slots for each in entries], overrides, rules)
        lengths = np.count_nonzero(ranking != EMPTY, axis=1).tolist()
    else:
        lengths = [each.waterfall.places for each in entries]
    for request in shuffled:
        rng.shuffle(ranking[request, : lengths[request]])
    kinds = list(zip([each.zone for each in entries], lengths, strict=True))
    ranks = {kind: [*rules.ranks(*kind), *range(kind[1], ranking.shape[1])] for kind in {*kinds}}
    if len(ranks) == 1:
        return ranking.take(ranks[kinds[0]], axis=1), overrides
    return np.take_along_axis(ranking, np.array([ranks[kind] for kind in kinds]), 1), overrides


def is_separated(entry: Entry, rules: SlateRules) -> bool:
    return bool(rules.separations) and entry.waterfall.places > 1


def _rotation(entry: Entry, rules: SlateRules) -> Rotation:
    slots = min(entry.waterfall.places, entry.query.slots)
    tiers = [step for step in entry.waterfall.steps if step.places]
    ranks, shuffled = rules.ranks(entry.zone, slots), SHUFFLED if slots > 1 else 0.0
    return Rotation(tiers, ranks, shuffled, is_separated(entry, rules))


def _keep_apart(ranking: Ints, slots: list[int], overrides: Overrides, rules: SlateRules) -> Ints:
    """Takes the promised ad, then each best ad that clashes with none taken. Keeps their order.

    The ranking must be as deep as `eligibility.depth`.
    """
    each, last = np.arange(len(ranking)), ranking.shape[1]
    # A page that has run out of ads takes this column.
    ranking = np.concatenate((ranking, np.full((len(ranking), 1), EMPTY)), axis=1)
    codes = np.array([codes_of(ranking) for codes_of in rules.separations])
    # An ad without the label clashes only with itself.
    codes = np.where(codes, codes, ~np.arange(last + 1))
    taken, is_free = np.zeros((max(slots), len(ranking)), np.intp), np.ones(ranking.shape, bool)
    for request, row in overrides.taken.items():
        taken[0, request] = (ranking[request] == row).argmax()
    for slot in range(1, len(taken)):
        is_free &= (codes != codes[:, each, taken[slot - 1], None]).all(axis=0)
        is_free[:, last] = True
        taken[slot] = is_free.argmax(axis=1)
    taken[np.arange(len(taken))[:, None] >= slots] = last
    taken.sort(axis=0)
    return ranking[each[:, None], taken.T]


def _holder(min_shares: Mapping[int, float], ticket: float) -> int | None:
    """Lays the shares end to end from 0, and returns the row whose share covers `ticket`."""
    for row, share in min_shares.items():
        ticket -= share
        if ticket < 0:
            return row
    return None
