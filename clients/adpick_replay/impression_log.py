"""Impression logs: a row for each ad that was shown, saying whether it was clicked."""

from array import array
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from adpick_replay import wrong_kind
from adpick_replay.click_file import MAX_ADS
from adpick_replay.context import ContextColumns
from adpick_replay.randomness import Impressions, check_random
from adpick_replay.recording import Recording
from adpick_tables.cells import click_in, counts_up, may_be
from adpick_tables.names import ad_id, check_spellings
from adpick_tables.rows import FileError, Row, unexpected
from adpick_tables.sources import Source
from adpick_tables.table import Column, Table, column_named, columns_named, open_table
from adpick_tables.vocabulary import is_total_label

_NO_HEADER_ADVICE = ". If the file has no header, give the columns' numbers, counting from 1"


def read_impression_log(
    source: Source,
    ad_column: str,
    reward_column: str,
    context_columns: Sequence[str] = (),
    zone: str | None = None,
) -> Recording:
    """Reads and checks the whole log, and refuses one whose ads were not chosen at random."""
    names = [ad_column, reward_column, *context_columns, *([zone] if zone else [])]
    numbered = all(name.isdecimal() for name in names)

    def is_header(row: Row) -> bool:
        return bool(columns_named(row, ad_column) and columns_named(row, reward_column))

    def fit(head: list[Row]) -> int:
        if numbered:
            return sum(
                click_in(row.cell(max(int(reward_column) - 1, 0))) is not None for row in head
            )
        return any(map(is_header, head))

    with open_table(source, fit) as table:
        header: Row | None
        # pandas heads the columns of a table that has no names with 0, 1, 2 and so on.
        if numbered and not (table.head[0].cell(0) == "0" and counts_up(table.head[0].cells)):
            header, columns = _by_number(table, names)
        else:
            header = table.header_where(is_header)
            columns = [column_named(header, name, _NO_HEADER_ADVICE) for name in names]
            # A reward column may well be named y, but not 1 or "no".
            if (
                not numbered
                and click_in(reward_column) is not None
                and reward_column.lower() != "y"
            ):
                raise FileError(f"line {header.line} is data, not a header{_NO_HEADER_ADVICE}")
        if len({column.index for column in columns}) < len(columns):
            raise FileError(
                "the ad, the reward, each attribute and the zone need a column of their own"
            )
        context = ContextColumns(columns[2:], ends_with_zone=bool(zone))
        return _read(table, header, columns, context, source.exact_names)


def _by_number(table: Table, numbers: list[str]) -> tuple[Row | None, list[Column]]:
    """The columns, and for a header the row above the first that has a reward."""
    width = max(len(row.cells) for row in table.head)
    if wrong := [number for number in numbers if not 1 <= int(number) <= width]:
        raise FileError(f"there is no column {wrong[0]}; they are numbered 1 to {width}")
    columns = [Column(int(number) - 1, f"column{number}") for number in numbers]
    rewarded = (click_in(row.cell(columns[1].index)) is not None for row in table.head)
    first = next((at for at, has_reward in enumerate(rewarded) if has_reward), 0)
    if first == 0:
        return None, columns
    table.notes.append(f"Took line {table.head[first - 1].line} for the header.")
    return table.head[first - 1], columns


def _read(
    table: Table, header: Row | None, columns: list[Column], context: ContextColumns, exact: bool
) -> Recording:
    ads, reward, *attributes = columns
    date_index = table.date_index(header)
    days = None if date_index in (None, ads.index) else Column(date_index or 0, "the date")
    counting = wrong_kind.counting_columns(table, header) if header else []
    counting = [at for at in counting if at not in {each.index for each in (ads, *attributes)}]
    clicks = bytearray()
    lines = array("I")
    for row, following in pairwise(chain(table.rows_below(header), [None])):
        assert row is not None
        name, text = row.cell(ads.index), row.cell(reward.index)
        click = click_in(text)
        if following is None and clicks and _is_total(name, text, ads, sum(clicks)):
            table.notes.append(f"Left out line {row.line}, which holds the sum of clicks.")
            break
        if header and counting:
            wrong_kind.check_one_impression(row, header, counting)
        if click is None:
            raise unexpected(row.line, reward.index, reward.name, "0 or 1", text)
        ads.add(row.line, name if name.isascii() else ad_id(name, row.line, ads.index))
        if len(ads.texts) > MAX_ADS:
            raise FileError(f"column {ads.name!r} has over {MAX_ADS:,} ads, the limit")
        clicks.append(click)
        lines.append(row.line)
        context.add(row)
        if days:
            days.add(row.line, row.cell(days.index).partition(" ")[0][:10])
    if not clicks:
        raise FileError("the log has no rows below its header")
    first_lines = {ad_id(name, line, ads.index): line for name, line in ads.distinct()}
    if not exact:
        check_spellings(first_lines)
    if len(first_lines) == len(clicks) > 100:
        raise FileError(f"no two rows have the same {ads.name!r}; is that the ad's column?")
    shown = ads.codes.astype(np.uint16)
    check_random(Impressions(list(first_lines), shown, lines), days, attributes)
    rewards = np.frombuffer(clicks, dtype=np.uint8)
    return Recording(list(first_lines), rewards, table.notes, context, shown)


def _is_total(name: str, reward: str, ads: Column, clicks: int) -> bool:
    labelled = not name or (is_total_label(name) and name not in ads.texts)
    return may_be(clicks, reward) and (labelled or click_in(reward) is None)
