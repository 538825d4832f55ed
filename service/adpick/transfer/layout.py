"""Which columns of a report hold the ad, its impressions, its clicks, its bid and its labels."""

from dataclasses import dataclass

from adpick.transfer.figures import BID, CLICKS, IMPRESSIONS, Columns
from adpick.transfer.labelling import label_headings
from adpick.transfer.naming import AD_ID_ADVICE, Names
from adpick_tables import vocabulary
from adpick_tables.rows import FileError, Row
from adpick_tables.table import Column, Table, columns_named, listing

_USUAL_NAMES = {
    "ad": vocabulary.AD,
    "impressions": vocabulary.IMPRESSIONS,
    "clicks": vocabulary.CLICKS,
}


@dataclass(frozen=True)
class Layout:
    """The columns that the user named, and their decimal mark. None is worked out from the file."""

    # Several columns may name an ad together.
    ad: tuple[str, ...] = ()
    impressions: str | None = None
    clicks: str | None = None
    bid: str | None = None
    decimal_mark: str | None = None
    # Each is COLUMN or KEY=COLUMN.
    labels: tuple[str, ...] = ()

    def candidates(self, role: str, row: Row) -> list[int]:
        name: str | None = next(iter(self.ad), None) if role == "ad" else getattr(self, role)
        return columns_named(row, name) if name else vocabulary.columns_for(_USUAL_NAMES[role], row)

    def roles_in(self, row: Row) -> int:
        return sum(bool(self.candidates(role, row)) for role in _USUAL_NAMES)

    def fit(self, head: list[Row]) -> int:
        # A sheet of notes may well have a cell that says "Clicks" or "Name".
        return max((roles for row in head if (roles := self.roles_in(row)) > 1), default=0)

    def header_in(self, head: list[Row]) -> Row:
        return max(head, key=lambda row: (self.roles_in(row), sum(map(bool, row.cells))))


def find_columns(
    table: Table, header: Row, layout: Layout
) -> tuple[Names, Columns, dict[str, Column]]:
    """The last are the labels' columns, by key."""
    parts = [_named(header, name) for name in layout.ad] or [_column(header, layout, "ad")]
    names = Names(header, parts)
    # Raises if ads have no names. That needs a new download, so it is reported before other faults.
    for row in table.head_below(header):
        names.of(row)
    columns: Columns = {}
    labels = {key: _named(header, it) for key, it in label_headings(header, layout.labels).items()}
    headings = {cell for cell in header.cells if cell}
    not_figures = {column.index for column in (*parts, *labels.values())}
    has_figures = layout.impressions or layout.clicks
    if has_figures or len(headings) != len(not_figures) + bool(layout.bid):
        columns[IMPRESSIONS] = _column(header, layout, "impressions")
        columns[CLICKS] = _column(header, layout, "clicks")
    if layout.bid:
        columns[BID] = _named(header, layout.bid)
    elif bids := vocabulary.columns_for((vocabulary.BID,), header):
        table.notes.append(f"Left out {header.cells[bids[0]]!r}; --bid-column sets bids from it.")
    used = [*parts, *columns.values()]
    if len({column.index for column in used}) < len(used):
        raise FileError("the ad, impressions, clicks and bid each need a column of their own")
    table.notes.append(f"Read {', '.join(repr(column.name) for column in used)}.")
    table.notes += [f"Read the label {key} from {it.name!r}." for key, it in labels.items()]
    return names, columns, labels


def _named(header: Row, name: str) -> Column:
    if not (found := columns_named(header, name)):
        raise FileError(f"there is no column {name!r}; {listing(header)}")
    return _only(header, found, f"{name!r} may be", "spell it as the file does")


def _column(header: Row, layout: Layout, role: str) -> Column:
    if name := getattr(layout, role):
        return _named(header, name)
    if not (found := layout.candidates(role, header)):
        raise FileError(
            f"no column has a usual name for the {role}; {listing(header)}. "
            f"Name it with --{role}-column{f', or {AD_ID_ADVICE}' * (role == 'ad')}"
        )
    return _only(header, found, f"the {role} may be in", f"choose with --{role}-column")


def _only(header: Row, found: list[int], ambiguity: str, remedy: str) -> Column:
    """Columns under one heading count as one. Each row is checked for their being alike."""
    headings = list(dict.fromkeys(header.cells[at] for at in found))
    if len(headings) > 1:
        raise FileError(f"{ambiguity} column {' or '.join(map(repr, headings))}; {remedy}")
    return Column(found[0], headings[0])
