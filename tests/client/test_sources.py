"""Compressed files, workbooks, and the formats that are not read."""

import bz2
import gzip
import io
import os
import threading
import tracemalloc
import zipfile

import openpyxl
import pytest

from adpick_replay.impression_log import read_impression_log
from adpick_tables.rows import FileError
from adpick_tables.sources import MAX_FILE_BYTES, Source

LOG = b"ad,click\na,0\nb,1\n"
ROWS = [["ad", "click"], ["a", 0], [7, True]]
SHEET = "xl/worksheets/sheet1.xml"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def edited(old, new):
    """The usual workbook, with a change to its sheet's XML."""
    with zipfile.ZipFile(io.BytesIO(workbook(log=ROWS))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[SHEET]
    return zipped({**parts, SHEET: parts[SHEET].replace(old, new)})


def strict_workbook():
    usual = b"schemas.openxmlformats.org/spreadsheetml/2006/main"
    with zipfile.ZipFile(io.BytesIO(workbook(log=ROWS))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    strict = b"purl.oclc.org/ooxml/spreadsheetml/main"
    return zipped({name: part.replace(usual, strict) for name, part in parts.items()})


@pytest.fixture
def read(tmp_path):
    def read(content, sheet=None):
        # The name says nothing: the content tells the format.
        (path := tmp_path / "log.csv").write_bytes(content)
        return read_impression_log(Source(path, sheet=sheet), "ad", "click")

    return read


def test_the_sheet_that_has_the_table_is_read(read):
    log = read(workbook(notes=[["Made in March"]], log=ROWS))
    assert (log.ads, log.clicks.tolist()) == (["a", "7"], [0, 1])
    assert log.notes == ["Read the sheet 'log'."]


def test_of_two_sheets_with_a_table_the_user_chooses(read):
    content = workbook(March=ROWS, April=[*ROWS, ["c", 0]])
    with pytest.raises(FileError, match="'March', 'April' all fit; choose one with --sheet"):
        read(content)
    assert len(read(content, "April")) == 3
    with pytest.raises(FileError, match="no sheet 'May'; the workbook has 'March', 'April'"):
        read(content, "May")


def test_rows_beyond_a_sheets_recorded_size_are_read(read):
    assert len(read(edited(b'ref="A1:B3"', b'ref="A1:A1"'))) == 2


def test_long_ids_that_a_workbook_holds_as_numbers_are_refused(read):
    with pytest.raises(FileError, match="rounded"):
        read(workbook(log=[ROWS[0], [1.20210987654321e17, 0], [1.20210987654322e17, 1]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), r"old Excel workbook \(.xls\)"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"PAR1\x15\x04", "Parquet"),
        (bz2.compress(LOG), "compressed, but not with gzip"),
        (gzip.compress(b'{"ad": "a", "click": 1}\n'), "JSON lines"),
        (b'[\n  {"ad": "a", "click": 1}]', "JSON"),
        (b"<html><table><tr><td>ad", "HTML"),
        (zipped({"log.csv": LOG}), "zip archive"),
        (gzip.compress(LOG)[:-9], "damaged or cut short"),
        (workbook(log=ROWS)[:-200], "damaged or cut short"),
        (strict_workbook(), 'Strict Open XML .* save it as an "Excel Workbook'),
        (edited(b"</sheetData>", b""), "workbook is damaged"),
        (edited(b'<row r="3"', b'<row r="3000000000"'), "over the limit of 1,048,576 rows"),
        (edited(b"<worksheet ", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet '), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(LOG)], daemon=True).start()
    assert read_impression_log(Source(pipe), "ad", "click").ads == ["a", "b"]


def large_gzip():
    return gzip.compress(LOG) + gzip.compress(b"a,0\n" * 250_000) * (MAX_FILE_BYTES // 10**6)


def large_workbook():
    saved = io.BytesIO(workbook(log=ROWS))
    with (
        zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings2.xml", "w") as part,
    ):
        for _ in range(MAX_FILE_BYTES // 10**6):
            part.write(b" " * 10**6)
    return saved.getvalue()


@pytest.mark.parametrize("large", [large_gzip, large_workbook])
def test_small_file_that_unpacks_past_the_limit_is_refused_in_little_memory(read, large):
    content = large()
    assert len(content) < 2_000_000
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match="limit of 250 MB"):
            read(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2_000_000
