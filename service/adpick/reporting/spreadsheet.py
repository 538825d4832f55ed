"""The daily report as CSV that a spreadsheet opens safely."""

import codecs
import csv
import io
from collections.abc import Iterable

from adpick.reporting.formulas import guarded
from adpick.reporting.splits import ReportRow
from adpick.store.sums import MEASURES


def header(by: Iterable[str]) -> bytes:
    # Without the byte-order mark, Excel garbles accents.
    return codecs.BOM_UTF8 + ",".join((*by, *MEASURES)).encode() + b"\r\n"


def as_csv(rows: Iterable[ReportRow]) -> bytes:
    """Only an ad's id can start a formula: other names start with a letter or a digit."""
    text = io.StringIO()
    safe = (row | {"ad": guarded(row["ad"])} if "ad" in row else row for row in rows)
    csv.writer(text).writerows(row.values() for row in safe)
    return text.getvalue().encode()
