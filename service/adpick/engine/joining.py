"""Adds the new ads that requests name, in the round trip that fetches their counts."""

import asyncio
from collections.abc import Sequence

from adpick.bandit.model import Model
from adpick.engine.drawing import check_query, new_ads
from adpick.engine.mirror import Mirror
from adpick.engine.placement import Placement
from adpick.engine.queue import Request
from adpick.errors import Invalid, Unavailable
from adpick.tasks import Tasks, settle


def start_joining(
    placement: Placement, mirror: Mirror, model: Model, group: Sequence[Request], tasks: Tasks
) -> list[asyncio.Task[None]]:
    """A request whose ads cannot join is refused, or limited to the known ones."""
    wanting: dict[tuple[str, ...], list[Request]] = {}
    for request in group:
        if not request.known_ads_only and (new := new_ads(mirror, request.query)):
            try:
                check_query(mirror, model, request.query)
            except Invalid:
                # It must change nothing. Its draw judges it again, on fresh counts.
                continue
            # A burst of requests tends to bring the same new ads.
            wanting.setdefault(new, []).append(request)
    return [tasks.start(_join(placement, new, requests)) for new, requests in wanting.items()]


async def _join(placement: Placement, new: Sequence[str], requests: Sequence[Request]) -> None:
    try:
        named = {ad for request in requests for ad in request.query.ads or ()}
        await placement.store.join(placement.keys, new, await placement.check_room(named))
    except Unavailable:
        for request in requests:
            request.known_ads_only = True
    except Exception as error:
        for request in requests:
            settle(request.answer, error)
