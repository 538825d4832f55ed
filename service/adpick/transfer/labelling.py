"""Ads' labels from a report's columns."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from adpick import limits
from adpick.transfer.naming import is_nameless
from adpick_client.messages import Ad
from adpick_tables.names import as_name, check_spellings, fitted
from adpick_tables.rows import FileError, Row
from adpick_tables.table import Column, columns_named


def label_headings(header: Row, options: Sequence[str]) -> dict[str, str]:
    """By key, the heading that each `COLUMN` or `KEY=COLUMN` names."""
    headings: dict[str, str] = {}
    for option in options:
        has_key = "=" in option and not columns_named(header, option)
        key, heading = option.split("=", 1) if has_key else (as_name(option), option)
        if not re.fullmatch(limits.PLACEMENT_NAME, key):
            problem = "a key is up to 64 ASCII letters, digits, '_', '.' and '-'"
        elif key == "campaign":
            problem = "the key campaign is kept for adpick's own campaigns"
        elif key in headings:
            problem = f"the key {key!r} is taken"
        else:
            headings[key] = heading
            continue
        raise FileError(
            f"for the label from {heading!r}, {problem}; "
            f'choose a key with --label-column "KEY={heading}"'
        )
    return headings


def labels_in(
    column: Column,
    ads: list[Ad],
    owners: NDArray[np.intp],
    kept: NDArray[np.bool],
    lines: NDArray[np.uint32],
    exact: bool,
) -> dict[int, str]:
    """Each ad's value, by its index. `owners` has the ad of each kept row."""
    texts = [fitted(" ".join(unicodedata.normalize("NFC", text).split())) for text in column.texts]
    codes, lines = column.codes[kept], lines[kept]
    _, firsts = np.unique(owners * len(texts) + codes, return_index=True)
    rows = [row for row in np.sort(firsts).tolist() if not is_nameless(texts[codes[row]])]
    if not exact:
        check_spellings({texts[codes[row]]: int(lines[row]) for row in reversed(rows)})
    first_rows: dict[int, int] = {}
    for row in rows:
        first = first_rows.setdefault(int(owners[row]), row)
        if (here := texts[codes[row]]) != (earlier := texts[codes[first]]):
            raise FileError(
                f"{ads[owners[row]]['id']!r} has the {column.name!r} {earlier!r} on line "
                f"{lines[first]} and {here!r} on line {lines[row]}, but a label has one value. "
                "Make them alike; or, if they are two ads, name them by both columns: give "
                f'--ad-column for the name, and --ad-column "{column.name}"'
            )
    return {owner: texts[codes[row]] for owner, row in first_rows.items()}
