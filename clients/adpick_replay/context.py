"""The columns of a recording that say who was looking, and in which zone."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from adpick_tables.cells import is_nothing
from adpick_tables.names import as_name, loosely
from adpick_tables.rows import FileError, Row, unexpected
from adpick_tables.table import Column

_MAX_NAME_CHARACTERS = 32
_MAX_VALUE_CHARACTERS = 128
_MAX_ZONES = 256


class ContextColumns:
    """Each row's attributes and zone, under names that the service takes."""

    def __init__(self, columns: Sequence[Column] = (), ends_with_zone: bool = False) -> None:
        self.columns = columns
        self.zone_column = columns[-1] if ends_with_zone else None
        self.attributes: list[str] = []
        for column in columns[: len(columns) - ends_with_zone]:
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", column.name)[:_MAX_NAME_CHARACTERS]
            if not name[:1].isalpha() or name in self.attributes:
                name = f"column{column.index + 1}_{name}"[:_MAX_NAME_CHARACTERS]
            self.attributes.append(name)
        if len({column.index for column in columns}) < len(columns):
            raise FileError("each attribute and the zone need a column of their own")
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
        found = zip(self.attributes, self._values, self.columns, strict=False)
        return {name: values[column.codes[row]] for name, values, column in found}

    def zone_of(self, row: int) -> str | None:
        return self.zones[self.zone_column.codes[row]] if self.zone_column else None

    @cached_property
    def zones(self) -> list[str | None]:
        """The zone for each text of its column. Read it only once every row has been added."""
        zones: list[str | None] = []
        numbered: dict[str, str] = {}
        seen: dict[str, tuple[str, int]] = {}
        for cell, line in self.zone_column.distinct() if self.zone_column else ():
            text = " ".join(unicodedata.normalize("NFC", cell).split())
            if is_nothing(text):
                zones.append(None)
                continue
            # A text with no Latin letter or digit, such as the path "/", is known by its place.
            zone = as_name(text) or numbered.setdefault(text, f"zone{len(zones) + 1}")
            twin, its_line = seen.setdefault(loosely(zone), (text, line))
            if twin != text:
                raise FileError(
                    f"the zones {twin!r} on line {its_line} and {text!r} on line {line} would both "
                    f"be named {zone!r}; spell them alike, or rename one"
                )
            if len(seen) > _MAX_ZONES:
                raise FileError(f"the file has over {_MAX_ZONES} zones, the limit, by line {line}")
            zones.append(zone)
        if self.zone_column and not seen:
            raise FileError(f"column {self.zone_column.name!r} is empty")
        return zones
