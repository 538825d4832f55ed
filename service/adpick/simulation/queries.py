"""What an ad server would ask the service for, on behalf of a world's visitors."""

import numpy as np
from msgspec.structs import replace

from adpick.bandit.counts import Ints
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import Query
from adpick.simulation.world import World


def make_queries(
    world: World, catalogue: Catalogue, values: Ints | None, requests: int
) -> list[Query]:
    """One for each request. Those with the same candidates share a list, which is read once."""
    slots, names, visitors = len(world.scenario.slots), catalogue.settings.context, world.visitors
    zones = catalogue.settings.zones
    if values is None or visitors is None or not (names or zones or visitors.targeted):
        return [Query(slots=slots)] * requests

    # Requests differ by their context and zone where those are sent, and else by their targeting.
    keys = list(map(tuple, (values if names or zones else values[:, visitors.targeted]).tolist()))
    example_of = dict(zip(keys, range(requests), strict=True))
    targets = map(tuple, values[list(example_of.values())][:, visitors.targeted].tolist())
    by_target, by_key = {(): Query(slots=slots)}, {}
    for (key, request), target in zip(example_of.items(), targets, strict=True):
        if target not in by_target:
            rows = np.flatnonzero(visitors.eligible(values[[request]])).tolist()
            by_target[target] = Query([catalogue.ad(row).id for row in rows], slots=slots)
        context = dict(zip(names, map(str, key), strict=False))
        zone = zones[key[-1]] if zones else None
        by_key[key] = replace(by_target[target], context=context, zone=zone)
    return [by_key[key] for key in keys]
