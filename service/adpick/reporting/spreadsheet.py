"""The daily report as CSV that a spreadsheet opens safely."""

import codecs
import csv
import io
from collections.abc import Iterable

from adpick.reporting.daily import COLUMNS, ReportRow
from adpick.reporting.formulas import guarded

# Without the byte-order mark, Excel garbles accents.
HEADER = codecs.BOM_UTF8 + ",".join(COLUMNS).encode() + b"\r\n"


def as_csv(rows: Iterable[ReportRow]) -> bytes:
    text = io.StringIO()
    lines = (row.values() for row in rows)
    csv.writer(text).writerows((date, guarded(ad), *figures) for date, ad, *figures in lines)
    return text.getvalue().encode()
