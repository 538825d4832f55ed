"""What every kind of file is read into."""

import math
import reprlib
from dataclasses import dataclass


class FileError(Exception):
    """The file cannot be read for certain. The message names the cause and the remedy."""


# Not a tuple, whose fields are slower to set and to read.
@dataclass(slots=True)
class Row:
    line: int
    # Stripped, and without the empty cells at the end.
    cells: list[str]
    # How many cells the line has, empty ones included. A sheet's rows have no end.
    width: float = math.inf
    # Its first line as it stands in a text file.
    text: str = ""

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Numeral(str):
    """A workbook's number as text. Its point is a decimal point, even in 1.234."""


def unexpected(line: int, index: int, name: str, expected: str, cell: str) -> FileError:
    found = reprlib.repr(str(cell)) if cell else "an empty cell"
    return FileError(
        f"line {line}, column {index + 1} ({name!r}): expected {expected}, found {found}"
    )
