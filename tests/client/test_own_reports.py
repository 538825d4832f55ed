"""adpick's CSV holds no formula, and `import` gets every id back from it."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adpick.reporting import spreadsheet
from adpick.store.sums import Sums
from adpick.transfer.layout import Layout
from adpick.transfer.totals import read_totals
from adpick_tables.sources import Source

FORMULA_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"
PIECES = [*FORMULA_STARTS, *";;;''\", \xa0\u2028|aA1", "e\u0301", "é", "Total", "N/A", "ad"]
IDS = st.lists(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join),
    min_size=1,
    max_size=6,
    unique=True,
)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def report_of(ids):
    rows = ({"date": "2027-01-01", "ad": ad, **Sums(9).figures()} for ad in ids)
    return spreadsheet.header(["date", "ad"]) + spreadsheet.as_csv(rows)


def impressions_in(content):
    totals = read_totals(io.BytesIO(content), Source(Path("report.csv")), Layout())
    return {ad["id"]: ad["prior"]["impressions"] for ad in totals.ads}


@seeded
@given(IDS)
@example(["x;=1+1;", 'x;"=1+1;', "x; @a"])
def test_no_cell_is_a_formula_by_commas_or_by_semicolons(ids):
    for delimiter in ",;":
        rows = csv.reader(io.StringIO(report_of(ids).decode()), delimiter=delimiter)
        cells = (cell.lstrip() for row in rows for cell in row)
        assert not [cell for cell in cells if cell.startswith(tuple(FORMULA_STARTS))]


@seeded
@given(IDS)
@example(["'=1", "=1", "x;'y", "x;y", " ", "--", "Total"])
def test_import_gives_each_id_back(ids):
    assert impressions_in(report_of(ids)) == dict.fromkeys(ids, 9)


@pytest.mark.parametrize(
    "content",
    [
        "date,ad,selections,successes,reward,revenue,conversions,value\n"
        "2027-01-01,'-a,2,1,1,0,1,-7.5\n2027-01-01,b,1,0,0,0,0,0\nTotal,,3,1,1,0,1,-7.5\n",
        "date,ad,selections,successes\n2027-01-01,'-a,2,1\n2027-01-01,b,1,0\n,b Total,1,0\n",
        "ad,zone,selections,successes\n'-a,all,1,0\n'-a,top,1,0\nb,,1,0\nTotal,,3,0\n",
        "Date; Ad; Selections; Successes\n01.01.2027; '-a; 2; 1\n01.01.2027; b ; 1; 0\n",
    ],
    ids=["more columns and a total", "a subtotal", "no dates", "saved again"],
)
def test_other_forms_of_the_report(content):
    assert impressions_in(content.encode()) == {"-a": 2, "b": 1}


@pytest.mark.parametrize("by", ["ad,zone,campaign", "campaign,zone,ad", "date,ad,zone,campaign"])
def test_a_split_reports_rows_are_added_up(by):
    places = [("all", "2027-03-01"), ("total", "sum"), (None, None)]
    names = [
        {"date": "2027-01-01", "ad": ad, "zone": zone, "campaign": campaign}
        for ad in ("a", "Total", "b")
        for zone, campaign in places
    ]
    rows = ({part: each[part] for part in by.split(",")} | Sums(9).figures() for each in names)
    content = spreadsheet.header(by.split(",")) + spreadsheet.as_csv(rows)
    assert impressions_in(content) == {"a": 27, "Total": 27, "b": 27}


def test_another_programs_apostrophe_is_part_of_the_name():
    assert impressions_in(b"Ad,Impressions,Clicks\n'-a,2,1\n") == {"'-a": 2}
