"""Sorts requests into buckets, so that those which ask alike share all the work but their draws."""

from collections.abc import Collection, Hashable, Sequence

from msgspec import Struct

from adpick.bandit.model import NOBODY, Audience, Model
from adpick.choice import eligibility
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import Query


class Member(Struct, gc=False):
    """What requests in one bucket may differ in."""

    query: Query
    audience: Audience
    # The rows of the serving ads that an open query cannot be given.
    left_out: list[int]
    zone: int


class Bucket(Struct, gc=False):
    """Requests with the same candidates, posteriors and length of page."""

    # Their indexes among the queries, in order, and a member for each.
    requests: list[int] = []
    members: list[Member] = []
    # Whether any of them leaves ads out, and whether any wants an explanation.
    leaves_out: bool = False
    explains: bool = False


def sort_into_buckets(
    catalogue: Catalogue,
    model: Model,
    queries: Sequence[Query],
    first: int,
    barred: Collection[int],
) -> Collection[Bucket]:
    """`first` is the index of the first query. A `Query` object that is repeated is read once."""
    if queries and queries[0] is queries[-1] and queries.count(queries[0]) == len(queries):
        member, count = _member(catalogue, model, queries[0], barred), len(queries)
        requests = list(range(first, first + count))
        return [Bucket(requests, [member] * count, bool(member.left_out), member.query.explain)]

    buckets: dict[Hashable, Bucket] = {}
    seen: dict[int, tuple[Member, Bucket]] = {}
    for request, query in enumerate(queries, first):
        if known := seen.get(id(query)):
            member, bucket = known
        else:
            member = _member(catalogue, model, query, barred)
            seen[id(query)] = member, (bucket := _bucket(catalogue, model, member, buckets))
        bucket.requests.append(request)
        bucket.members.append(member)
    return buckets.values()


def _member(catalogue: Catalogue, model: Model, query: Query, barred: Collection[int]) -> Member:
    audience = model.encode(query.context or {}) if catalogue.settings.context else NOBODY
    is_open = eligibility.is_open(catalogue, query)
    left_out = eligibility.left_out(catalogue, query, barred) if is_open else []
    zone = catalogue.settings.zone_number(query.zone) if query.zone else 0
    return Member(query, audience, left_out, zone)


def _bucket(
    catalogue: Catalogue, model: Model, member: Member, buckets: dict[Hashable, Bucket]
) -> Bucket:
    """Finds the member's bucket, or adds one."""
    query, left_out = member.query, member.left_out
    listed = not (left_out or eligibility.is_open(catalogue, query))
    zone = member.zone if model.reads_journal else 0
    key: Hashable
    if listed:
        key = member.audience.codes, zone, query.slots, eligibility.fingerprint(query)
    else:
        lost = _places_lost(catalogue, query, left_out) if left_out else (0, 0)
        key = member.audience.codes, zone, query.slots, lost
    bucket = buckets.get(key)
    if bucket is None:
        bucket = buckets[key] = Bucket()
    elif listed and not eligibility.same_terms(bucket.members[0].query, query):
        bucket = buckets[id(query)] = Bucket()
    if left_out:
        bucket.leaves_out = True
    if query.explain:
        bucket.explains = True
    return bucket


def _places_lost(catalogue: Catalogue, query: Query, left_out: list[int]) -> tuple[int, int]:
    """How many fewer ads a request gets for leaving these out: in all, and priced ones."""
    slots = eligibility.depth(catalogue, query)

    def lost(ads: int, absent: int) -> int:
        return 0 if ads - absent >= slots else min(slots, ads) - (ads - absent)

    tiers, priced = catalogue.everyone.tiers, 0
    if tiers:
        priced = lost(len(tiers[0].rows), len(eligibility.in_tier(catalogue, tiers[0], left_out)))
    return lost(len(catalogue.serving), len(left_out)), priced
