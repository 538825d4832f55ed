"""Plays a made-up site's page views, a batch at a time."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from adpick_client import AdpickError, AsyncClient
from adpick_client.messages import Reward, SelectRequest
from adpick_replay.rounds import Played

# How much each slot is clicked, against the first.
SLOT_FACTORS = (1.0, 0.6, 0.35)

# A value for each attribute.
Visitor = dict[str, str]


class View(NamedTuple):
    """An ad that was shown. `luck` is uniform in the first slot, and larger in the others."""

    visitor: Visitor
    ad: str
    decision_id: str
    luck: float


class Audience(NamedTuple):
    # Each attribute's values, with their shares of the traffic.
    shares: Mapping[str, Mapping[str, float]]
    request: Callable[[Visitor], SelectRequest]
    # Nothing, or a click and whatever follows it. A real site reports no misses either.
    react: Callable[[View], list[Reward]]
    pages_per_batch: int


def _sample(generator: np.random.Generator, audience: Audience, count: int) -> list[Visitor]:
    shares = audience.shares
    columns = [
        generator.choice(list(its), count, p=list(its.values())).tolist() for its in shares.values()
    ]
    return [dict(zip(shares, values, strict=True)) for values in zip(*columns, strict=True)]


async def play_page_views(
    client: AsyncClient,
    audience: Audience,
    ads: Iterable[str],
    pages: int,
    seed: int | None,
    per_second: float | None,
) -> Played:
    generator = np.random.default_rng(seed)
    played = Played(dict.fromkeys(ads, 0))
    clock = asyncio.get_running_loop().time
    started = clock()
    # disable=None draws the bar only on a terminal.
    with tqdm(total=pages, unit=" pages", disable=None, leave=False) as progress:
        while played.rounds < pages:
            if per_second:
                await asyncio.sleep(started + played.rounds / per_second - clock())
            count = min(audience.pages_per_batch, pages - played.rounds)
            visitors = _sample(generator, audience, count)
            lucks = generator.random((count, len(SLOT_FACTORS))) / SLOT_FACTORS
            rewards: list[Reward] = []
            for view in await _show(client, audience, visitors, lucks.tolist()):
                played.selections[view.ad] = played.selections.get(view.ad, 0) + 1
                rewards += (reaction := audience.react(view))
                played.total_reward += bool(reaction)
            if rewards:
                await client.reward_batch(rewards)
            played.rounds += count
            progress.update(count)
    return played


async def _show(
    client: AsyncClient, audience: Audience, visitors: list[Visitor], lucks: list[list[float]]
) -> list[View]:
    views = []
    pages = await client.select_batch(list(map(audience.request, visitors)))
    for visitor, page, its_lucks in zip(visitors, pages, lucks, strict=True):
        if isinstance(page, AdpickError):
            raise page
        # Someone who watches may pause ads, which shortens or empties the page.
        for slot, luck in zip(page.slots if page else (), its_lucks, strict=False):
            if slot.decision_id:
                views.append(View(visitor, slot.ad, slot.decision_id, luck))
    return views
