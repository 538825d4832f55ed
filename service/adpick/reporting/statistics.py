"""What a placement's counts say about each of its ads."""

import io
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
import orjson
from pydantic import BaseModel, Field

from adpick import limits
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.models import model_class
from adpick.bandit.posteriors import Posterior
from adpick.choice.catalogue import Catalogue
from adpick.choice.pacing.lines import GOAL
from adpick.choice.scores import Scores
from adpick.definitions import Name, public_values
from adpick.reporting.best import probability_best
from adpick.reporting.rough import rough_slots
from adpick.reporting.search import exact_first, find_ads, natural_order
from adpick.reporting.snapshot import Snapshot
from adpick.store.records import Summary
from adpick.store.sums import tidy_value

_ADS_PER_PART = 2_000

Column: TypeAlias = Literal[
    "id",
    "status",
    "state",
    "bid",
    "selections",
    "successes",
    "reward",
    "conversions",
    "value",
    "mean",
    "probability_best",
]

_TIE_BREAK, _LOWEST_SLOPE = 1e-6, 1e-100


class Listing(BaseModel, extra="forbid"):
    """Which ads to list, and in what order, as a query string gives it."""

    offset: int = Field(0, ge=0)
    limit: int = Field(1_000, ge=1, le=limits.ADS_PER_PLACEMENT)
    sort: Column | None = None
    order: Literal["asc", "desc"] = "asc"
    search: str = Field(
        "", max_length=128, description="Part of an id, in any case, or a label as `key=value`."
    )
    zone: Name | None = Field(None, description="The zone whose `slot_factors` to give.")

    @property
    def exact_first(self) -> bool:
        """Whether the ad whose id is the search comes before the order."""
        return not self.sort


def describe_placement(summary: Summary) -> dict[str, Any]:
    head, totals = summary.head, summary.totals
    return {
        "name": summary.name,
        **public_values(head.settings),
        "total": summary.ads,
        "total_campaigns": len(head.settings.campaigns),
        "totals": totals._asdict(),
        "reward": summary.amount if model_class(head.settings).takes_amounts else totals.successes,
        "was_reset": head.epoch != head.first_epoch,
    }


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


def _scores(rates: Posterior, click_prices: Floats, prices: Floats) -> Scores:
    """Relative to the highest price. Between equal prices for a selection, the rate decides."""
    highest = (click_prices + prices).max(initial=0)
    if not highest:
        return Scores(rates, np.ones(len(prices)), prices, False)
    slopes = np.maximum((click_prices + _TIE_BREAK * prices) / highest, _LOWEST_SLOPE)
    return Scores(rates, slopes, prices / highest, True)


class Statistics:
    """Arrays in the order of the snapshot's ads. A position is an index into those."""

    def __init__(self, snapshot: Snapshot, listing: Listing) -> None:
        catalogue, rows = snapshot.catalogue, snapshot.rows
        self.snapshot = snapshot
        self.counts = snapshot.counts
        self.selections = self.counts.selections
        amounts = self.counts.success_mean if snapshot.model.takes_amounts else 1
        self._rewards = self.counts.successes * amounts
        self.belief = snapshot.model.belief(catalogue.evidence, rows)
        self.mean = self.belief.mean()
        self._bids, prices_rank = catalogue.own_bids(rows), catalogue.settings.prices_rank
        lines = catalogue.campaigns.pacer.lines
        columns = lines.numbers.searchsorted(catalogue.campaign_numbers(rows))
        cpm, has_goal = lines.cpm[columns], lines.amounts[GOAL][columns] > 0
        # What a click on each earns at its own bid.
        self.prices = np.where(cpm > 0, 0, self._bids)
        serving = rows.searchsorted(catalogue.everyone.rows)
        self.ranks_by_bid = len(np.unique(self._bids[serving])) > 1 and prices_rank
        is_priced = (self.prices + cpm > 0) & prices_rank
        gives_way = ~is_priced & is_priced[serving].any()
        self._is_fill = gives_way & ~has_goal
        # The ads that compete, and what they compete by. Pacing is left out.
        self.rivals = rivals = serving[~gives_way[serving]]
        prices = np.array((self.prices, cpm / 1000))[:, rivals] * prices_rank
        self.scores = _scores(self.belief.take(rivals), *prices)
        self.probability_best = np.zeros(len(rows))
        if len(rivals):
            self.probability_best[rivals] = probability_best(self.scores, np.ones(len(rivals)))
        self._listing, self._matching = listing, self._find(listing)
        self.page = self._matching[listing.offset : listing.offset + listing.limit]

    def describe(self) -> dict[str, Any]:
        snapshot = self.snapshot
        zone = snapshot.head.settings.zone_number(self._listing.zone)
        factors = snapshot.model.slot_factors(snapshot.catalogue.evidence, zone)
        return describe_placement(snapshot.summary) | {
            "started": snapshot.head.started_ms // 1000,
            "slot_factors": factors.tolist(),
            "slot_factors_rough": rough_slots(snapshot.model, snapshot.catalogue.evidence, zone),
            "matching": len(self._matching),
            "ads": self._encoded(self.page),
        }

    def _encoded(self, positions: Ints) -> orjson.Fragment:
        """In parts: rows take far more memory than their JSON, and orjson stops the event loop."""
        text = io.BytesIO()
        text.write(b"[")
        for first in range(0, len(positions), _ADS_PER_PART):
            rows = self.rows(positions[first : first + _ADS_PER_PART])
            text.write(b"," * bool(first) + orjson.dumps(rows)[1:-1])
        text.write(b"]")
        return orjson.Fragment(text.getvalue())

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
        if not self.snapshot.model.has_estimates:
            columns["mean"] = columns["interval"] = np.full(len(rows), None)
        figures = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [
            describe_ad(catalogue, row, self.snapshot.now_ms) | dict(zip(columns, its, strict=True))
            for row, its in zip(rows.tolist(), figures, strict=True)
        ]

    def _find(self, listing: Listing) -> Ints:
        """The positions of the ads that the search finds, in the listing's order."""
        snapshot, search = self.snapshot, listing.search
        found = find_ads(snapshot.ads, search) if search else list(range(len(snapshot.rows)))
        if listing.sort:
            found.sort(key=self._sort_key(listing.sort), reverse=listing.order == "desc")
        if search and listing.exact_first:
            found = exact_first(found, snapshot.ads, search)
        return np.array(found, np.intp)

    def _sort_key(self, column: Column) -> Callable[[int], Any]:
        snapshot = self.snapshot
        if column == "id":
            return lambda at: natural_order(snapshot.ads[at].id)
        if column == "status":
            return lambda at: snapshot.ads[at].status
        if column == "state":
            return lambda at: snapshot.catalogue.state(snapshot.rows.item(at), snapshot.now_ms)
        conversions, values = snapshot.catalogue.evidence.converted(snapshot.rows).T
        figures: dict[str, Floats] = {
            "conversions": conversions,
            "value": values,
            "bid": self._bids,
            "selections": self.selections,
            "successes": self.counts.successes,
            "reward": self._rewards,
            "mean": self.mean,
            "probability_best": self.probability_best,
        }
        return figures[column].item
