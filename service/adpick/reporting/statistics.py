"""What a placement's counts say about each of its ads."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from adpick.bandit.counts import Ints
from adpick.bandit.models import model_class
from adpick.choice.catalogue import Catalogue
from adpick.definitions import public_values
from adpick.reporting.best import probability_best
from adpick.reporting.rough import rough_slots
from adpick.reporting.snapshot import Snapshot
from adpick.store.records import Summary
from adpick.store.sums import tidy_value

Column: TypeAlias = Literal[
    "id", "status", "state", "bid", "selections", "successes", "reward", "mean", "probability_best"
]

_NUMBER = re.compile(r"0*([0-9]+)")


class Listing(NamedTuple):
    """Which ads to list, and in what order."""

    offset: int
    limit: int
    sort: Column | None
    descending: bool
    search: str


def describe_placement(summary: Summary) -> dict[str, Any]:
    takes_amounts = model_class(summary.settings).takes_amounts
    reward = summary.amount if takes_amounts else summary.totals.successes
    totals = {"total": summary.ads, "totals": summary.totals._asdict(), "reward": reward}
    return {"name": summary.name} | public_values(summary.settings) | totals


def describe_ad(catalogue: Catalogue, row: int, now_ms: int) -> dict[str, Any]:
    ad, delivery = catalogue.ad(row), catalogue.delivery(row)
    return {
        "id": ad.id,
        **public_values(ad),
        "prior": {"successes": ad.prior_successes, "failures": ad.prior_failures},
        "state": catalogue.state(row, now_ms),
        "delivered": None if ad.max_selections is None else delivery.total,
        "delivered_today": None
        if ad.max_daily_selections is None
        else catalogue.delivered_today(row, now_ms),
    }


def natural_order(ad_id: str) -> str:
    """A sort key that ignores case, and puts ad-999 before ad-2975: longer numbers go later."""
    key = _NUMBER.sub(lambda found: f"{len(found[1]):03}{found[1]}", ad_id.casefold())
    return f"{key}\0{ad_id}"


class Statistics:
    """Arrays in the order of the snapshot's ads. A position is an index into those."""

    def __init__(self, snapshot: Snapshot) -> None:
        catalogue, rows = snapshot.catalogue, snapshot.rows
        self.snapshot = snapshot
        self.counts = snapshot.counts
        self.selections = self.counts.selections
        amounts = self.counts.success_mean if snapshot.model.takes_amounts else 1
        self._rewards = self.counts.successes * amounts
        self.belief = snapshot.model.belief(catalogue.evidence, rows)
        self.mean = self.belief.mean()
        self._bids = catalogue.own_bids(rows)
        self.probability_best = np.zeros(len(rows))
        everyone = catalogue.everyone
        self.ranks_by_bid = len(np.unique(catalogue.own_bids(everyone.rows))) > 1
        # Fill is never best while a priced ad is serving.
        first = everyone.tiers[0] if everyone.tiers else everyone
        self._is_fill = (self._bids == 0) & (first.bids is not None)
        if len(rivals := rows.searchsorted(first.rows)):
            bids = np.ones(len(rivals)) if first.bids is None else first.bids
            self.probability_best[rivals] = probability_best(self.belief.take(rivals), bids)

    def describe(self, listing: Listing, zone_name: str | None = None) -> dict[str, Any]:
        snapshot, matching = self.snapshot, self._matching(listing)
        zone = snapshot.head.settings.zone_number(zone_name)
        factors = snapshot.model.slot_factors(snapshot.catalogue.evidence, zone)
        return describe_placement(snapshot.summary) | {
            "started": snapshot.head.started_ms // 1000,
            "slot_factors": factors.tolist(),
            "slot_factors_rough": rough_slots(snapshot.model, snapshot.catalogue.evidence, zone),
            "matching": len(matching),
            "ads": self.rows(matching[listing.offset : listing.offset + listing.limit]),
        }

    def rows(self, positions: Ints) -> list[dict[str, Any]]:
        catalogue, rows = self.snapshot.catalogue, self.snapshot.rows[positions]
        belief, failures = self.belief.take(positions), catalogue.evidence.failures(rows)
        selections, successes = self.selections[positions], self.counts.successes[positions]
        conversions, values = catalogue.evidence.converted(rows).T
        columns = {
            "selections": selections.astype(int),
            "successes": successes.astype(int),
            "failures": failures.astype(int),
            "unanswered": (selections - successes - failures).astype(int),
            "reward": self._rewards[positions],
            "conversions": conversions.astype(int),
            "value": np.array(list(map(tidy_value, values.tolist()))),
            "mean": self.mean[positions],
            "interval": np.column_stack([belief.quantile(0.025), belief.quantile(0.975)]),
            "probability_best": self.probability_best[positions],
            "fill": self._is_fill[positions],
        }
        figures = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [
            describe_ad(catalogue, row, self.snapshot.now_ms) | dict(zip(columns, its, strict=True))
            for row, its in zip(rows.tolist(), figures, strict=True)
        ]

    def _matching(self, listing: Listing) -> Ints:
        """The positions of the ads that the search finds, in the listing's order."""
        snapshot = self.snapshot
        found = np.arange(len(snapshot.rows))
        if search := listing.search.casefold():
            found = np.flatnonzero([search in ad.id.casefold() for ad in snapshot.ads])
        if not listing.sort:
            return found
        key = self._sort_key(listing.sort)
        return np.array(sorted(found.tolist(), key=key, reverse=listing.descending), np.intp)

    def _sort_key(self, column: Column) -> Callable[[int], Any]:
        snapshot = self.snapshot
        if column == "id":
            return lambda at: natural_order(snapshot.ads[at].id)
        if column == "status":
            return lambda at: snapshot.ads[at].status
        if column == "state":
            return lambda at: snapshot.catalogue.state(snapshot.rows.item(at), snapshot.now_ms)
        figures = {
            "bid": self._bids,
            "selections": self.selections,
            "successes": self.counts.successes,
            "reward": self._rewards,
            "mean": self.mean,
            "probability_best": self.probability_best,
        }
        return figures[column].item
