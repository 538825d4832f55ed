"""Files that could be played, but would give a wrong result because they are something else."""

from adpick_tables import vocabulary
from adpick_tables.cells import DECIMAL_MARKS, counts_up, number_in
from adpick_tables.rows import FileError, Row
from adpick_tables.table import Table

LOG_ADVICE = (
    "If this is a log with one shown ad a row, "
    "name its columns with --ad-column and --reward-column"
)


def holds_totals(evidence: str) -> FileError:
    return FileError(
        f"the file holds totals, not a row for each impression: {evidence}. Totals cannot be "
        "replayed, but `adpick import` starts a placement from them"
    )


def counting_columns(table: Table, header: Row) -> list[int]:
    """The columns that, by their names, say how many impressions or clicks a row stands for."""
    usual = (vocabulary.IMPRESSIONS, vocabulary.CLICKS[:1], (vocabulary.ROW_COUNT,))
    named = (at for names in usual for at in vocabulary.columns_for(names, header))
    body = table.head_below(header)[:10]
    # "Impression" and "n" may also number the rows.
    return [
        at
        for at in named
        if vocabulary.plain(header.cells[at]) != "impression"
        and not counts_up([row.cell(at) for row in body])
    ]


def check_one_impression(row: Row, header: Row, counting: list[int]) -> None:
    for at in counting:
        cell = row.cell(at)
        if cell not in ("0", "1") and any((number_in(cell, m) or 0) > 1 for m in DECIMAL_MARKS):
            raise holds_totals(
                f"line {row.line} has {cell} under {header.cells[at]!r} "
                "(rename that column if it counts something else)"
            )


def check_not_a_log(ads: list[str]) -> None:
    """A log of the variants 0 and 1 holds only 0s and 1s too, so only its headings tell."""
    headings = list(map(vocabulary.plain, ads))
    telling = [ad for ad in ads if vocabulary.LOG_COLUMN.fullmatch(vocabulary.plain(ad))]
    # Beside "control", a column named "treatment" is an ad.
    if "control" not in headings and (len(telling) > 1 or 3 * len(telling) >= len(ads)):
        raise FileError(
            f"{' and '.join(map(repr, telling[:2]))} would be taken for ads. {LOG_ADVICE}; "
            "if they are ads, pass --exact-names"
        )
