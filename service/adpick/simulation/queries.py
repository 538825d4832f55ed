"""What an ad server would ask the service for, on behalf of a world's visitors."""

import numpy as np

from adpick.bandit.counts import Ints
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import Query
from adpick.simulation.world import World


def make_queries(
    world: World, catalogue: Catalogue, values: Ints | None, requests: int
) -> list[Query]:
    """One for each request. Equal requests share an object, so that it is read only once."""
    slots, names, visitors = len(world.scenario.slots), catalogue.settings.context, world.visitors
    if values is None or visitors is None or not (names or visitors.targeted):
        return [Query(slots=slots)] * requests

    # What tells one request from another: its context if that is sent, and else its targeting.
    keys = list(map(tuple, (values if names else values[:, visitors.targeted]).tolist()))
    examples = dict(zip(keys, range(requests), strict=True))
    some = values[list(examples.values())]
    targets = map(tuple, some[:, visitors.targeted].tolist())
    listed: dict[tuple[int, ...], tuple[list[str] | None, tuple[str, ...]]] = {(): (None, ())}
    queries = {}
    for (key, request), target in zip(examples.items(), targets, strict=True):
        if target not in listed:
            rows = np.flatnonzero(visitors.eligible(values[[request]])).tolist()
            # The excluded id is no ad's. It keeps two targets that allow the same ads from
            # sharing a bucket, which would change the order of a seed's draws.
            listed[target] = [catalogue.ad(row).id for row in rows], (str(target),)
        context = dict(zip(names, map(str, key), strict=False))
        queries[key] = Query(*listed[target], context=context, slots=slots)
    return [queries[key] for key in keys]
