"""What goes into the store: selections and rewards, and the cells that they add to."""

from collections.abc import Iterable
from typing import Final, Literal, TypeAlias

import orjson
from msgspec import Struct

from adpick.choice.decision import Decision, Page
from adpick.store.journal import SELECTED, describe
from adpick.store.records import Head

# ahead      drawn from the counts at hand: refused if those have changed, or a cap would be passed
# fresh      drawn from counts that were just fetched: refused if a cap would be passed, or the
#            log has been turned on since
# held       callers have them already: never refused
# cancelled  sent before with no answer, and never shown: taken back if they were stored
Mode: TypeAlias = Literal["ahead", "fresh", "held", "cancelled"]


def lift_field(decision: Decision) -> str:
    """Where a decision that is in either group is counted in the placement's `lift` hash.

    Slots are kept apart, since those of one request are not independent.
    """
    group = "holdout" if decision.reason == "holdout" else "policy"
    return f"{decision.day} {decision.holdout} {group} {decision.slot}"


# Where in its day a decision is counted, as scripts/_counting.lua lists it.
Cell: TypeAlias = tuple[int, str, int, str | Literal[False], int, int, float]


def cell_of(decision: Decision, ad: str) -> Cell:
    return (
        decision.number,
        ad,
        decision.slot,
        decision.holdout > 0 and lift_field(decision),
        decision.zone,
        decision.campaign,
        decision.cpm,
    )


class Pacing(Struct):
    """What a worker tells Redis with each round trip, if the placement has campaigns."""

    # The requests since its last trip, served or not, and the hour that they are counted in.
    hour: int
    requests: int
    wants_traffic: bool
    # The rest is about the selections that go with it. Whether their day's revenue lift is void.
    paces_revenue: bool = False
    # By number: the most selections in all that its budgets pay for, and its lines if they moved.
    by_campaign: dict[str, tuple[int | Literal[False], list[float] | Literal[False]]] = {}


class LogBody(Struct, gc=False):
    """For the log: `events` selections from the index `first` on, as log_entries.py has them."""

    first: int
    events: int
    data: bytes


class SelectionRun(Struct):
    """A run of consecutive decisions of one day in one block, starting at index `first`."""

    mode: Mode
    head: Head
    # The placement's version, and Redis's time, when they were drawn.
    version: int
    drawn_ms: int
    day: int
    block: int
    first: int
    expires_ms: int
    # Each distinct cell with its place from 1, and the place of each selection's cell.
    cells: dict[Cell, int] = {}
    picks: list[int] = []
    # For the journal, if the model reads one.
    events: bytearray = bytearray()
    new_values: bytearray = bytearray()
    log: list[LogBody] = []

    @property
    def end(self) -> int:
        return self.first + len(self.picks)

    @property
    def campaigns(self) -> set[int]:
        """Their numbers, with 0 for none."""
        return {cell[5] for cell in self.cells}

    def add(self, pages: Iterable[Page], *, journal: bool) -> None:
        cells = self.cells
        for page in pages:
            for decision in page.decisions:
                cell = cell_of(decision, page.ads[decision.slot])
                self.picks.append(cells.setdefault(cell, len(cells) + 1))
                if journal:
                    self.events += describe(
                        decision.number,
                        decision.time_ms,
                        decision.slot,
                        decision.codes,
                        decision.zone,
                    )
                    self.events += SELECTED
            for pair in page.new_values:
                self.new_values += orjson.dumps(pair, option=orjson.OPT_APPEND_NEWLINE)


class Ticket(Struct, gc=False):
    """What a decision id says."""

    decision: Decision
    expires_ms: int
    block: int
    # The decision's index in its block.
    at: int


class Conversion(Struct, frozen=True, gc=False):
    id: str
    # Negative for a refund.
    value: float


VOID: Final = "void"
# A number is a reward, and None withdraws the selection.
Outcome: TypeAlias = float | Literal["void"] | Conversion | None


class Reward(Struct, gc=False):
    # A decision, or an ad's id.
    target: Ticket | str
    outcome: Outcome
    # For the log: the decision id's bytes, less its checksum.
    signed: bytes | None = None
