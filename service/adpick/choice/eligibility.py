"""Which ads a request can be given, and at what bids."""

from collections.abc import Collection, Hashable
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from adpick.bandit.counts import Floats, Ints
from adpick.choice.catalogue import Candidates, Catalogue, in_tiers, priced
from adpick.choice.decision import Query
from adpick.choice.labels import Wanted
from adpick.definitions import Ad
from adpick.errors import Invalid
from adpick.limits import CANDIDATES


class NewAds(Invalid):
    """The query names ads that the catalogue does not know, and is otherwise in order."""


def _is_open(catalogue: Catalogue, query: Query) -> bool:
    """Whether it takes all the serving ads but a few, and so can skip `eligible`."""
    if query.ads is not None or query.bids is not None or query.only:
        return False
    # Whom a paced ad competes with depends on which others are eligible.
    if catalogue.campaigns.are_scored and (query.exclude or query.without):
        return False
    return not (query.without and _drops_many(catalogue, query.without))


def _drops_many(catalogue: Catalogue, without: Wanted) -> bool:
    """Passing over these ads is then slower than picking out the others."""
    return catalogue.labels.count(without) > min(len(catalogue.serving) // 2, CANDIDATES)


def depth(catalogue: Catalogue, query: Query) -> int:
    """How many of the best ads must be ranked to fill its page, however many of them clash."""
    keys = catalogue.settings.separate_by
    if query.slots == 1 or not keys:
        return query.slots
    # Each ad that is taken uses up itself and its rivals. A minimum share may replace one more.
    rivals = sum(catalogue.labels.index(key).most_rivals for key in keys)
    return (query.slots - 1) * (1 + rivals) + 2


def terms_of(query: Query) -> Hashable:
    """Equal only for queries that `candidates` and `depth` treat alike, while both exist."""
    labels = repr((query.only, query.without)) if query.only or query.without else None
    return (
        id(query.ads),
        id(query.bids),
        query.waits_for_new_ads,
        query.slots,
        labels,
        *query.exclude,
    )


def check_prices(catalogue: Catalogue, query: Query, now_ms: int) -> None:
    """Raises Invalid if the query's bids leave an eligible ad, known or not, without a price."""
    if query.bids is not None:
        catalogue.advance(now_ms)
        eligible(catalogue, replace(query, waits_for_new_ads=False), ())


def candidates(
    catalogue: Catalogue, query: Query, barred: Collection[int]
) -> tuple[Candidates, list[int]]:
    """Open queries all take the same ones, and the ranking passes over the rows returned."""
    if _is_open(catalogue, query):
        return catalogue.everyone, _left_out(catalogue, query, barred)
    return eligible(catalogue, query, barred), []


def eligible(catalogue: Catalogue, query: Query, barred: Collection[int]) -> Candidates:
    """The query's serving ads, less those that it rules out or bids 0 for and the `barred` rows.

    Raises Invalid as `check_prices` does. Unknown ads raise NewAds, or are passed over.
    """
    serving = catalogue.serving
    if query.ads is None:
        rows = _with_labels(catalogue, query)
        if unwanted := _excluded(catalogue, query, barred):
            is_wanted = np.ones(len(catalogue.ads), bool)
            is_wanted[unwanted] = False
            rows = rows[is_wanted[rows]]
        if query.bids is None:
            return catalogue.at_own_bids(rows)
        offered = np.full(len(catalogue.ads), np.nan)
        for ad, bid in query.bids.items():
            if ad in serving:
                offered[serving[ad]] = bid
        return _at_offered_bids(catalogue, rows, offered[rows])

    # A dict, since an ad that is listed twice must not get two draws.
    ads, bids = query.ads, query.bids
    found = dict.fromkeys(map(serving.get, ads))
    any_new = found.pop(None, True) is None and _has_new_ads(catalogue, query)
    for ad in query.exclude:
        found.pop(serving.get(ad), None)
    usable = [row for row in found if row not in barred] if barred else found
    rows = np.fromiter(usable, np.intp, len(usable))
    if query.only or query.without:
        rows = catalogue.labels.narrow(rows, query.only, query.without)
    if bids is None:
        candidates = catalogue.at_own_bids(rows)
    else:
        if len(rows) < len(ads):
            ads = [catalogue.ad(row).id for row in rows.tolist()]
        # Most callers list their bids in the order of their ads, which spares the look-ups.
        prices = bids.values() if ads == list(bids) else map(bids.get, ads, repeat(np.nan))
        candidates = _at_offered_bids(catalogue, rows, np.fromiter(prices, np.float64, len(rows)))
    if any_new and query.waits_for_new_ads:
        raise NewAds
    return candidates


def _with_labels(catalogue: Catalogue, query: Query) -> Ints:
    """Starts from the ads that have the first key of `only`, so the others cost nothing."""
    if not query.only:
        return catalogue.labels.narrow(catalogue.everyone.rows, None, query.without)
    (key, values), *others = query.only.items()
    rows = catalogue.serving_among(catalogue.labels.index(key).rows_with(values))
    return catalogue.labels.narrow(rows, dict(others), query.without)


def _has_new_ads(catalogue: Catalogue, query: Query) -> bool:
    new = {ad for ad in query.ads or () if ad not in catalogue.row_of}
    # A new ad has no labels, so `only` rules it out.
    needs_prices = query.bids is not None and not query.only
    if needs_prices and (unpriced := new.difference(query.bids or (), query.exclude)):
        raise _unpriced(min(unpriced))
    return bool(new)


def _left_out(catalogue: Catalogue, query: Query, barred: Collection[int]) -> list[int]:
    """The rows of the serving ads that an open query cannot be given."""
    rows = _excluded(catalogue, query, barred)
    for key, values in query.without.items() if query.without else ():
        dropped = catalogue.serving_among(catalogue.labels.index(key).rows_with(values)).tolist()
        rows = list({*rows, *dropped}) if rows else dropped
    return rows


def _excluded(catalogue: Catalogue, query: Query, barred: Collection[int]) -> list[int]:
    """The rows of the serving ads that the query excludes, or that are barred."""
    if not (query.exclude or barred):
        return []
    serving = catalogue.serving
    ads = (*query.exclude, *(catalogue.ad(row).id for row in barred))
    return list({serving[ad] for ad in ads if ad in serving})


def price(catalogue: Catalogue, query: Query, ad: Ad) -> float | None:
    """What a reward of 1 earns: the request's bid, the ad's own, `cpc` or else `default_bid`."""
    campaign, offered = catalogue.campaign_of(ad), query.bids and query.bids.get(ad.id)
    if campaign.cpm:
        return None
    return offered or ad.bid or campaign.cpc or catalogue.settings.default_bid


def _at_offered_bids(catalogue: Catalogue, rows: Ints, offered: Floats) -> Candidates:
    """Fills the gaps in the request's bids, which are NaN, with the ads' own."""
    if np.count_nonzero(offered > 0) < len(rows):
        gaps = np.isnan(offered)
        offered[gaps] = catalogue.stated_bids(rows[gaps])
        unpriced, sits_out = np.isnan(offered), offered == 0
        for row in rows[unpriced].tolist():
            if not catalogue.ad(row).campaign:
                raise _unpriced(catalogue.ad(row).id)
        offered[unpriced] = catalogue.settings.default_bid or 0.0
        rows, offered = rows[~sits_out], offered[~sits_out]
        if catalogue.settings.prices_rank:
            return in_tiers(rows, offered)
    return priced(rows, offered) if catalogue.settings.prices_rank else Candidates(rows, None)


def _unpriced(ad: str) -> Invalid:
    return Invalid(f"bids has no price for {ad!r}, which is eligible and has no bid of its own")
