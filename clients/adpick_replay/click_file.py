"""Click files: a row for each round, and for each ad a column saying whether it is clicked."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from adpick_replay import wrong_kind
from adpick_replay.context import ContextColumns
from adpick_replay.recording import Recording
from adpick_tables.cells import click_in, counts_up, may_be
from adpick_tables.names import ad_id
from adpick_tables.rows import FileError, Row, unexpected
from adpick_tables.sources import Source
from adpick_tables.table import Table, column_named, columns_named, open_table
from adpick_tables.vocabulary import is_total_label

MAX_ADS = 10_000
# What pandas calls an unnamed column once it has read and saved it again.
_UNNAMED = re.compile(r"|Unnamed: [\d.]+")


def read_click_file(
    source: Source, attributes: Sequence[str] = (), zone: str | None = None
) -> Recording:
    """Reads and checks the whole file, keeping one byte a cell."""
    context_columns = [*attributes, zone] if zone else attributes

    def names_context(row: Row) -> bool:
        return all(columns_named(row, name) for name in context_columns)

    def fit(head: list[Row]) -> int:
        if context_columns:
            return any(map(names_context, head))
        return sum(_count_clicks(row.cells) for row in head if _looks_like_data(row))

    with open_table(source, fit) as table:
        header = table.header_where(names_context) if context_columns else _header(table)
        named = [column_named(header, name) for name in context_columns if header]
        context = ContextColumns(named, ends_with_zone=bool(zone))
        columns = _ad_columns(table, header, context)
        clicks = _read_clicks(table, header, columns, context)
        if not source.exact_names:
            wrong_kind.check_not_a_log(list(columns))
        return Recording(
            list(columns), clicks, [*table.notes, *_sum_notes(clicks, columns)], context
        )


def _count_clicks(cells: list[str]) -> int:
    return sum(click_in(cell) is not None for cell in cells)


def _looks_like_data(row: Row) -> bool:
    """Mostly 0s and 1s, so that a slip in the first row is refused and not taken for a header."""
    filled = [cell for cell in row.cells if cell]
    return 2 * _count_clicks(filled) > len(filled) and not counts_up(filled)


def _header(table: Table) -> Row | None:
    """Of the rows above the data, the first that spans it. The others are titles."""
    first, last = table.head[0], table.head[-1]
    # If the data is digits, a first row of "yes" and "no" is the ads' names.
    if _looks_like_data(first) and "".join(first.cells).isalpha() and last.cells[-1].isdigit():
        return first
    [(width, _)] = Counter(len(row.cells) for row in reversed(table.head)).most_common(1)
    header = min(
        takewhile(lambda row: not _looks_like_data(row), table.head),
        key=lambda row: (abs(len(row.cells) - width), row.cells[1:].count("")),
        default=None,
    )
    if header is None:
        return None
    # `numpy.savetxt` puts "# " before a header.
    name, *rest = header.cells
    if name == "#" and len(rest) == width:
        return Row(header.line, rest)
    if name.startswith("# ") and not any(other.startswith("#") for other in rest):
        return Row(header.line, [name[1:].lstrip(), *rest])
    return header


def _ad_columns(table: Table, header: Row | None, context: ContextColumns) -> dict[str, int]:
    """Each ad's column: all but the context, and row labels on the left."""
    body = table.head_below(header)
    widths = Counter(len(row.cells) for row in ([header] if header else reversed(body)))
    taken = {column.index for column in context.columns}
    indexes = [at for at in range(widths.most_common(1)[0][0]) if at not in taken]
    while len(indexes) > 1 and _holds_row_labels(indexes[0], header, body):
        if any(row.cell(indexes[0]) for row in body):
            table.notes.append(f"Left out column {indexes[0] + 1}, which labels the rows.")
        del indexes[0]
    if not 0 < len(indexes) <= MAX_ADS:
        raise FileError(f"the file has {len(indexes):,} ads; the limit is {MAX_ADS:,}")
    if header is None:
        table.notes.append(
            f"The file has no header, so the ads are named Ad 1 to Ad {len(indexes)}."
        )
        return {f"Ad {number}": at for number, at in enumerate(indexes, 1)}
    if _count_clicks(header.cells[indexes[0] :]) and not "".join(header.cells).isalpha():
        table.notes.append(f"Took line {header.line} for the ads' names, not for a round.")
    columns: dict[str, int] = {}
    for at in indexes:
        ad = ad_id(header.cell(at), header.line, at)
        if columns.setdefault(ad, at) != at:
            raise FileError(
                f"line {header.line}, column {at + 1}: the name {ad!r} is already used "
                f"in column {columns[ad] + 1}"
            )
    return columns


def _holds_row_labels(index: int, header: Row | None, body: list[Row]) -> bool:
    cells = [row.cell(index) for row in body]
    # The last row may hold the sums.
    if counts_up(cells) or counts_up(cells[:-1]) or (header is None and not any(cells)):
        return True
    unlike_clicks = len(set(cells)) == len(cells) or 2 * _count_clicks(cells) <= len(cells)
    return header is not None and bool(_UNNAMED.fullmatch(header.cell(index))) and unlike_clicks


def _read_clicks(
    table: Table, header: Row | None, columns: dict[str, int], context: ContextColumns
) -> NDArray[np.uint8]:
    indexes = list(columns.values())
    width = len(header.cells) if header else indexes[-1] + 1
    cells = bytearray()

    def matrix() -> NDArray[np.uint8]:
        return np.frombuffer(cells, dtype=np.uint8).reshape(-1, len(indexes))

    rows = table.rows_below(header)
    for row in rows:
        if len(row.cells) > width:
            raise FileError(
                f"line {row.line} has {len(row.cells)} values, where other lines have {width}"
            )
        texts = list(map((row.cells + [""] * (width - len(row.cells))).__getitem__, indexes))
        clicks = list(map(click_in, texts))
        if None not in clicks:
            cells.extend(clicks)  # type: ignore[arg-type]  # None is ruled out above.
            context.add(row)
        elif all(map(may_be, matrix().sum(axis=0).tolist(), texts)) and not next(rows, None):
            table.notes.append(f"Left out line {row.line}, which holds the column sums.")
        else:
            raise _fault(table, header, row, *list(columns.items())[clicks.index(None)])
    if not cells:
        raise FileError("the file has no rows of 0s and 1s")
    return matrix()


def _fault(table: Table, header: Row | None, row: Row, ad: str, index: int) -> FileError:
    error = unexpected(row.line, index, ad, "0 or 1", row.cell(index))
    body = table.head_below(header)
    if len(body) - _count_clicks([each.cell(index) for each in body]) <= max(1, len(body) // 10):
        return error
    # The whole column is something other than clicks.
    if header is not None:
        counting = wrong_kind.counting_columns(table, header)
        for each in body:
            wrong_kind.check_one_impression(each, header, counting)
    return FileError(
        f"{error}. {wrong_kind.LOG_ADVICE}; otherwise name the columns that are not ads "
        "with --context-column, or delete them"
    )


def _sum_notes(clicks: NDArray[np.uint8], columns: dict[str, int]) -> Iterator[str]:
    """Notes on a column or last row that holds sums, which can be all 0s and 1s too."""
    row_sums, column_sums = clicks.sum(axis=1), clicks.sum(axis=0)
    halves = 2 * column_sums == column_sums.sum()
    for at, (ad, index) in enumerate(columns.items()):
        if not (halves[at] and np.array_equal(row_sums, 2 * clicks[:, at])):
            continue
        column = f"column {index + 1} ({ad!r})"
        if is_total_label(ad) or ad.lower() == "all":
            raise FileError(
                f"{column} holds each row's sum; delete it, or rename it if it is an ad"
            )
        if np.count_nonzero(column_sums) > 2:
            yield f"Took {column} for an ad, though it holds each row's sum."
    if row_sums[-1] > 1 and np.array_equal(column_sums, 2 * clicks[-1]):
        yield "Took the last row for a round, though it holds the column sums."
