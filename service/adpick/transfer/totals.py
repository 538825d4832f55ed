"""Reports of totals, as ad platforms and spreadsheets save them, added up for each ad."""

import reprlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from adpick import limits
from adpick.transfer.figures import BID, CLICKS, IMPRESSIONS, read_figures
from adpick.transfer.labelling import labels_in
from adpick.transfer.layout import Layout, find_columns
from adpick.transfer.naming import Splits
from adpick.transfer.total_rows import Marks, Mask, OwnReport, Rows, find_totals
from adpick_client.messages import Ad
from adpick_tables.names import check_spellings
from adpick_tables.rows import FileError, Row
from adpick_tables.sources import Source
from adpick_tables.table import Column, Table, table_in
from adpick_tables.vocabulary import is_total_label

_LISTED = 5


@dataclass(frozen=True)
class ImportedReport:
    # In order of first appearance.
    ads: list[Ad]
    notes: list[str]
    # How many rows were added up for each ad.
    row_counts: dict[str, int]
    # In a report of adpick's own: the placements that it covers.
    placements: set[str]


def read_totals(file: IO[bytes], source: Source, layout: Layout) -> ImportedReport:
    table = table_in(file, source, layout.fit)
    header = layout.header_in(table.head)
    names, columns, label_columns = find_columns(table, header, layout)
    read = [*columns.values(), *label_columns.values()]
    marks = Marks(table.date_index(header))
    splits = Splits(table, header, names, list(columns.values()))
    own = OwnReport(header) if names.are_ids else None
    lines, bare = array("I"), []
    for row in _checked_rows(table, header, [*names.indexes, *(c.index for c in read)]):
        name = names.of(row)
        names.column.add(row.line, name)
        for column in read:
            column.add(row.line, row.cell(column.index))
        (own or marks).add(name, row)
        splits.add(name, row)
        if len(row.cells) - row.cells.count("") == 1:
            bare.append(row)
        lines.append(row.line)
    if own and any(row.cells[0].startswith("INCOMPLETE") for row in table.footer):
        raise FileError("the report says that it is incomplete; download it again")
    _check_filled([names.column, *read])
    values = read_figures(columns, layout.decimal_mark)
    figures = np.column_stack([values.get(f, np.zeros(len(lines))) for f in (IMPRESSIONS, CLICKS)])
    rows = Rows(names.column, np.frombuffer(lines, dtype=np.uint32), figures, marks)
    kept = ~(own.find_totals(figures[:, 0]) if own else find_totals(rows, source.exact_names))
    _check_bare_names(bare if IMPRESSIONS in values else [], table.footer, rows, kept)
    if not kept.all():
        left_out = rows.lines[~kept].tolist()
        table.notes.append(
            f"Left out the totals on line{'s' * (len(left_out) > 1)} {_some(left_out)}."
        )
    splits.check_not_merging()
    ids, owners = names.ids(kept, table.notes)
    if not 0 < len(ids.texts) <= limits.ADS_PER_PLACEMENT:
        raise FileError(
            f"the file has {len(ids.texts):,} ads; it may have 1 to {limits.ADS_PER_PLACEMENT:,}"
        )
    if not source.exact_names:
        for spellings in (dict(ids.distinct()), *names.part_lines):
            check_spellings(spellings, typed=not own)
    found: list[Ad] = [{"id": ad} for ad in ids.texts]
    if IMPRESSIONS in values:
        if len(owners) > len(found):
            by = f", which differ in {_some(splits.headings())}" if splits.headings() else ""
            table.notes.append(f"Added up each ad's rows{by}.")
        _add_priors(found, owners, figures[kept], table.notes)
    if BID in values:
        _add_bids(found, owners, values[BID][kept], rows.lines[kept])
    for key, column in label_columns.items():
        labels = labels_in(column, found, owners, kept, rows.lines, source.exact_names)
        for owner, value in labels.items():
            found[owner]["labels"] = {**(found[owner].get("labels") or {}), key: value}
    row_counts = dict(zip(ids.texts, np.bincount(owners).tolist(), strict=True))
    return ImportedReport(found, table.notes, row_counts, own.placements if own else set())


def _checked_rows(table: Table, header: Row, used: list[int]) -> Iterator[Row]:
    last = max(used)
    repeats = [
        (at, again)
        for at in used
        for again, heading in enumerate(header.cells)
        if again > at and heading == header.cells[at]
    ]
    for row in table.rows_below(header):
        if row.width <= last:
            raise FileError(f"line {row.line} ends before column {header.cells[last]!r}")
        for at, again in repeats:
            # A total's label is in only one of them.
            if row.cell(at) != row.cell(again) and not is_total_label(row.cell(at)):
                raise FileError(
                    f"columns {at + 1} and {again + 1} are both headed {header.cells[at]!r}, "
                    f"and differ on line {row.line}; rename one"
                )
        yield row


def _check_filled(columns: list[Column]) -> None:
    for column in columns:
        if not column.texts:
            raise FileError("the file has no rows of ads below its header")
        if list(column.texts) == [""]:
            raise FileError(f"column {column.name!r} is empty, or holds formulas that never ran")


def _check_bare_names(bare: list[Row], footer: list[Row], rows: Rows, kept: Mask) -> None:
    """A name by itself may be a new ad without figures, but also a heading or a footer."""
    ad_lines = set(rows.lines[kept].tolist()) if bare or footer else set()
    doubtful = [row for row in bare if row.line in ad_lines and row.line - 1 not in ad_lines]
    if footer and footer[0].width > 1 and footer[0].line - 1 in ad_lines and rows.ads.index == 0:
        [text] = footer[0].cells
        most_words = max(2, *(len(name.split()) for name in rows.ads.texts))
        if ":" not in text and len(text.split()) <= most_words:
            doubtful.append(footer[0])
    if doubtful:
        raise FileError(
            f"line {doubtful[0].line} has only {reprlib.repr(doubtful[0].cells[-1])}. "
            "If that is an ad, write -- for its figures; if not, delete the line"
        )


def _add_priors(
    ads: list[Ad], owners: NDArray[np.intp], figures: NDArray[np.float64], notes: list[str]
) -> None:
    impressions, clicks = (np.bincount(owners, column).tolist() for column in figures.T)
    capped = []
    for ad, shown, clicked in zip(ads, impressions, clicks, strict=True):
        if shown > limits.PRIOR_COUNT:
            raise FileError(
                f"{ad['id']!r} has over {limits.PRIOR_COUNT:,.0f} impressions, the limit"
            )
        if clicked > shown:
            capped.append(ad["id"])
        ad["prior"] = {"impressions": shown, "clicks": min(clicked, shown)}
    if capped:
        notes.append(
            f"Capped the clicks at the impressions, which were fewer, for {_some(capped)}."
        )


def _add_bids(
    ads: list[Ad], owners: NDArray[np.intp], bids: NDArray[np.float64], lines: NDArray[np.uint32]
) -> None:
    given = ~np.isnan(bids)
    for owner, bid, line in zip(owners[given], bids[given].tolist(), lines[given], strict=True):
        if (earlier := ads[owner].setdefault("bid", bid)) != bid:
            raise FileError(
                f"line {line}: {ads[owner]['id']!r} bids {bid:g} here and {earlier:g} above; "
                "give each ad one bid, or leave out --bid-column"
            )


def _some(items: list[str] | list[int]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(repr, items[:_LISTED])) + more
