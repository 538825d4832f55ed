"""The formats of the files that `adpick log` writes.

`part` encodes a page of events and gives its size in bytes, and `write` joins parts into a file.
"""

from collections.abc import Sequence
from typing import IO, Any, get_type_hints

import orjson
from click import ClickException

from adpick_client.report_replies import LogEvent


class JsonLines:
    suffix = "jsonl"

    def part(self, events: Sequence[LogEvent]) -> tuple[bytearray, int]:
        lines = bytearray()
        for event in events:
            lines += orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
        return lines, len(lines)

    def write(self, parts: Sequence[bytearray], file: IO[bytes]) -> None:
        file.writelines(parts)


class Parquet:
    suffix = "parquet"

    def __init__(self) -> None:
        try:
            import pyarrow as pa
            from pyarrow import parquet
        except ImportError:
            raise ClickException("Parquet needs pyarrow: pip install 'adpick[parquet]'") from None
        self._pa, self._parquet = pa, parquet
        not_text = {
            bool: pa.bool_(),
            int: pa.int32(),
            float: pa.float64(),
            float | None: pa.float64(),
            list[str] | None: pa.list_(pa.string()),
            dict[str, str]: pa.map_(pa.string(), pa.string()),
        }
        fields = get_type_hints(LogEvent)
        columns = {name: not_text.get(hint, pa.string()) for name, hint in fields.items()}
        self._as_sent = pa.schema(columns)
        self.schema = pa.schema(columns | {"time": pa.timestamp("ms", "UTC"), "date": pa.date32()})

    def part(self, events: Sequence[LogEvent]) -> tuple[Any, int]:
        table = self._pa.Table.from_pylist(events, self._as_sent).cast(self.schema)
        return table, table.nbytes

    def write(self, parts: Sequence[Any], file: IO[bytes]) -> None:
        self._parquet.write_table(self._pa.concat_tables(parts), file, compression="zstd")


Format = JsonLines | Parquet
FORMATS: dict[str, type[Format]] = {kind.suffix: kind for kind in (JsonLines, Parquet)}
