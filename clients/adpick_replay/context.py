"""The columns of a recording that say who was looking."""

import re
from collections.abc import Sequence

from adpick_tables.rows import FileError, Row, unexpected
from adpick_tables.table import Column

_MAX_NAME_CHARACTERS = 32
_MAX_VALUE_CHARACTERS = 128


class ContextColumns:
    """Each row's attributes, under names that the service takes."""

    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self.columns = columns
        self.attributes: list[str] = []
        for column in columns:
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", column.name)[:_MAX_NAME_CHARACTERS]
            if not name[:1].isalpha() or name in self.attributes:
                name = f"column{column.index + 1}_{name}"[:_MAX_NAME_CHARACTERS]
            self.attributes.append(name)
        if len({column.index for column in columns}) < len(columns):
            raise FileError("--context-column names one column twice")
        self._values: list[list[str]] = []

    def add(self, row: Row) -> None:
        for column in self.columns:
            value = row.cell(column.index)
            if len(value) > _MAX_VALUE_CHARACTERS:
                expected = f"at most {_MAX_VALUE_CHARACTERS} characters"
                raise unexpected(row.line, column.index, column.name, expected, value)
            column.add(row.line, value)

    def of(self, row: int) -> dict[str, str]:
        """Call it only once every row has been added."""
        self._values = self._values or [list(map(str, column.texts)) for column in self.columns]
        found = zip(self.attributes, self._values, self.columns, strict=True)
        return {name: values[column.codes[row]] for name, values, column in found}
