"""Sums by day, ad, zone and campaign, and how a service's reports and accounts differ from them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations
from operator import add
from typing import Any, NamedTuple

from benchmarks.faults.traffic import call


class Line(NamedTuple):
    placement: str
    date: str
    ad: str
    zone: str | None
    campaign: str | None


class Figures(NamedTuple):
    """Each is compared with the report's column of the same name."""

    selections: int = 0
    successes: int = 0
    reward: int = 0
    revenue: Decimal = Decimal(0)
    conversions: int = 0
    value: Decimal = Decimal(0)

    def plus(self, other: "Figures") -> "Figures":
        return Figures._make(map(add, self, other))


class Tally(NamedTuple):
    """Names one figure of an ad's statistics."""

    placement: str
    ad: str
    field: str


TALLIED = ("successes", "failures", "conversions", "value")
FINEST = Line._fields[1:]
SPLITS = [by for size in range(1, len(FINEST) + 1) for by in combinations(FINEST, size)]
# The placement, and then the names that a report is split by.
Names = tuple[str | None, ...]
# Where the figures differ, and what they are in the ledger and in the service.
Difference = tuple[str, tuple[object, object]]


class Ledger(defaultdict[Line, Figures]):
    def add(self, line: Line, figures: Figures) -> None:
        self[line] = self[line].plus(figures)

    def differences(self, url: str, placements: Sequence[str]) -> Iterator[Difference]:
        for by in SPLITS:
            ours, theirs = self._split(by), reported(url, placements, by)
            for names in ours.keys() | theirs.keys():
                if ours.get(names) != theirs.get(names):
                    yield f"by {','.join(by)}: {names}", (ours.get(names), theirs.get(names))
        by_campaign = self._split(["campaign"])
        for name in placements:
            for account in call(url, "GET", f"/placements/{name}/campaigns")["campaigns"]:
                sums = by_campaign[name, account["id"]]
                owed = sums.selections, sums.revenue
                if owed != (found := (account["delivered"], _exactly(account["spend"]))):
                    yield f"the account of {account['id']} in {name}", (owed, found)

    def _split(self, by: Sequence[str]) -> dict[Names, Figures]:
        rows = defaultdict[Names, Figures](Figures)
        for line, figures in self.items():
            names = line.placement, *(getattr(line, part) for part in by)
            rows[names] = rows[names].plus(figures)
        return rows


def reported(url: str, placements: Sequence[str], by: Sequence[str]) -> dict[Names, Figures]:
    return {
        (name, *map(row.get, by)): Figures._make(_exactly(row[each]) for each in Figures._fields)
        for name in placements
        for row in call(url, "GET", f"/placements/{name}/report?by={','.join(by)}")["rows"]
    }


def stored_tallies(url: str, placements: Sequence[str]) -> Counter[Tally]:
    return Counter(
        {
            Tally(name, ad["id"], field): _exactly(ad[field])
            for name in placements
            for ad in call(url, "GET", f"/placements/{name}")["ads"]
            for field in TALLIED
        }
    )


def _exactly(number: float) -> Any:
    return number if isinstance(number, int) else Decimal(str(number))
