"""From a file to rows of text: delimited or a workbook, compressed or not."""

import csv
import gzip
import io
import json
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from adpick_tables.rows import FileError, Numeral, Row

MAX_FILE_BYTES = 250_000_000
MAX_LINE_CHARACTERS = 2_000_000
_MAX_SHEET_ROWS = 1_048_576
# A sheet need not store its empty cells, so its size does not bound their number.
_MAX_SHEET_CELLS = 50_000_000

# In order of preference: a comma may be a decimal comma, and a space may be part of a name.
_DELIMITERS = "\t;|, "
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or one with a password",
    rb"%PDF": "a PDF",
    rb"PAR1": "a Parquet file",
    rb"SQLite format": "an SQLite database",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "compressed, but not with gzip",
    rb"(?s).{257}ustar": "a tar archive",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"': "JSON or JSON lines",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
}
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml/spreadsheetml/main"
_TOO_LARGE = f"the file holds over the limit of {MAX_FILE_BYTES // 10**6} MB; use a part of it"
_SAVE_AS = "save its table as CSV or .xlsx"
_ENCODING_ADVICE = (
    'Save it as "CSV UTF-8", or name its encoding with --encoding '
    "(cp1252 for Excel's plain CSV in Western Europe)"
)

# One way to read a file, from its start: by one delimiter, or as one of its sheets.
RowReader = Callable[[], Iterator[Row]]


@dataclass(frozen=True)
class Source:
    """A file, and what the user said about it."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    # Names that look like slips or totals are ads all the same.
    exact_names: bool = False


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked, seekable and within the size limit.

    Whatever goes wrong while it is open becomes a `FileError` with the file's name.
    """
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not path.is_file():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                while file.tell() <= MAX_FILE_BYTES and (chunk := pipe.read(1 << 20)):
                    file.write(chunk)
            size = file.seek(0, io.SEEK_END)
            if size <= MAX_FILE_BYTES and start_of(file).startswith(b"\x1f\x8b"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
                # Unpacks and discards, and stops at the end if that comes first.
                size = file.seek(MAX_FILE_BYTES + 1)
            if size > MAX_FILE_BYTES:
                raise FileError(_TOO_LARGE)
            yield file
    except FileError as error:
        raise FileError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        raise FileError(
            f"{path}: the file is not {error.encoding} text. {_ENCODING_ADVICE}"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise FileError(f"{path}: the file is damaged or cut short") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None


def start_of(file: IO[bytes]) -> bytes:
    """The first bytes. The file is left at its start."""
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    return start


def is_workbook(file: IO[bytes]) -> bool:
    return start_of(file).startswith(b"PK\x03\x04")


def text_readers(file: IO[bytes], encoding: str | None) -> dict[str, RowReader]:
    start = start_of(file)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise FileError(f"the file is {kind}, which is not read; {_SAVE_AS}")
    try:
        # This call is not particular to JSON: it only tells UTF-8, UTF-16 and UTF-32 apart.
        text = io.TextIOWrapper(file, encoding or json.detect_encoding(start), newline="")
    except LookupError:
        raise FileError(f"{encoding!r} is not the name of an encoding") from None
    return {delimiter: partial(_delimited_rows, text, delimiter) for delimiter in _DELIMITERS}


def sheet_readers(file: IO[bytes], sheet: str | None) -> dict[str, RowReader]:
    import openpyxl  # Slow to load, and most files are text.

    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
            raise FileError(_TOO_LARGE)
        if "xl/workbook.xml" not in archive.namelist():
            raise FileError(
                "the file is a zip archive, or a workbook other than .xlsx such as .ods, "
                f"which is not read; unpack it, or {_SAVE_AS}"
            )
        with _reading_workbook(), archive.open("xl/workbook.xml") as part:
            if _STRICT_NAMESPACE in part.read(4096):
                raise FileError(
                    "the file is a Strict Open XML workbook, which is not read; "
                    'save it as an "Excel Workbook (.xlsx)" or as CSV'
                )
    with _reading_workbook():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = workbook.worksheets
    chosen = [s for s in sheets if (s.title == sheet if sheet else s.sheet_state == "visible")]
    if not chosen:
        titles = ", ".join(repr(each.title) for each in sheets)
        raise FileError(f"there is no sheet {sheet or 'in view'!r}; the workbook has {titles}")
    return {each.title: partial(_sheet_rows, each) for each in chosen}


def _delimited_rows(text: IO[str], delimiter: str) -> Iterator[Row]:
    record_lines: list[str] = []

    def lines() -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
            if "\0" in line:
                raise FileError(
                    f"line {number} holds NUL characters, so the file is not plain text"
                )
            if len(line) > MAX_LINE_CHARACTERS:
                raise FileError(f"line {number} is over {MAX_LINE_CHARACTERS:,} characters long")
            # On every line, since files joined with `cat` keep their byte-order marks.
            record_lines.append(line.lstrip("\ufeff"))
            yield record_lines[-1]

    text.seek(0)
    line = 1
    try:
        for record in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(record_lines) > 1 and _swallows_rows(record_lines, delimiter):
                column = next(at for at, cell in enumerate(record, 1) if {"\n", "\r"} & set(cell))
                raise FileError(f"line {line}, column {column}: a quotation mark is left open")
            if cells := _trimmed(list(map(str.strip, record))):
                yield Row(line, cells, len(record), record_lines[0])
            line += len(record_lines)
            record_lines.clear()
    except csv.Error as error:
        raise FileError(f"line {line}: {error}; is a quotation mark left open?") from None


def _swallows_rows(lines: list[str], delimiter: str) -> bool:
    """Whether one record's lines are badly quoted, or would each be a whole row."""
    try:
        record = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return min(line.count(delimiter) for line in lines) >= max(len(record) - 1, 1)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    # Some programs record a wrong size, and the rows beyond it would be lost.
    sheet.reset_dimensions()
    seen = 0
    with _reading_workbook():
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            seen += len(values)
            if line > _MAX_SHEET_ROWS or seen > _MAX_SHEET_CELLS:
                raise FileError(
                    f"the sheet is over the limit of {_MAX_SHEET_ROWS:,} rows "
                    f"or {_MAX_SHEET_CELLS:,} cells"
                )
            if cells := _trimmed(["" if value is None else _text_of(value) for value in values]):
                yield Row(line, cells)


@contextmanager
def _reading_workbook() -> Iterator[None]:
    # openpyxl warns of styles and extensions that it skips, which hold no values.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        yield
    except FileError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a bad file.
        raise FileError("the workbook is damaged; open it and save it again") from error


def _text_of(value: object) -> str:
    # Fifteen digits are all that a spreadsheet keeps; a longer id comes out as 1.2021e+17.
    return Numeral(f"{value:.15g}") if isinstance(value, float) else str(value).strip()


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells
