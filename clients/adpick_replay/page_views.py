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


class View(NamedTuple):
    """An ad that was shown. `luck` is uniform in the first slot, and larger in the others."""

    request: SelectRequest
    ad: str
    decision_id: str
    luck: float


class Audience(NamedTuple):
    # Makes that many page views.
    visit: Callable[[np.random.Generator, int], list[SelectRequest]]
    # Nothing, or a click and whatever follows it. A real site reports no misses either.
    react: Callable[[View], list[Reward]]
    pages_per_batch: int


def sample(
    generator: np.random.Generator, shares: Mapping[str, Mapping[str, float]], count: int
) -> list[dict[str, str]]:
    """Visitors, each with a value for every attribute."""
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
            requests = audience.visit(generator, count)
            lucks = generator.random((count, len(SLOT_FACTORS))) / SLOT_FACTORS
            rewards: list[Reward] = []
            for view in await _show(client, requests, lucks.tolist()):
                played.selections[view.ad] = played.selections.get(view.ad, 0) + 1
                rewards += (reaction := audience.react(view))
                played.total_reward += bool(reaction)
            if rewards:
                await client.reward_batch(rewards)
            played.rounds += count
            progress.update(count)
    return played


async def _show(
    client: AsyncClient, requests: list[SelectRequest], lucks: list[list[float]]
) -> list[View]:
    views = []
    pages = await client.select_batch(requests)
    for request, page, its_lucks in zip(requests, pages, lucks, strict=True):
        if isinstance(page, AdpickError):
            raise page
        # Someone who watches may pause ads, which shortens or empties the page.
        for slot, luck in zip(page.slots if page else (), its_lucks, strict=False):
            if slot.decision_id:
                views.append(View(request, slot.ad, slot.decision_id, luck))
    return views
