"""The formats of the files that `adpick log` writes."""

from collections.abc import Sequence
from typing import IO, Any, Protocol

import orjson

from adpick.transfer import TransferError
from adpick_client.messages import LogEvent


class Format(Protocol):
    """A file is made of parts, one for each page of events."""

    suffix: str

    def part(self, events: Sequence[LogEvent]) -> tuple[Any, int]:
        """The part, and its size in bytes."""

    def write(self, parts: Sequence[Any], file: IO[bytes]) -> None: ...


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
            raise TransferError("Parquet needs pyarrow: pip install 'adpick[parquet]'") from None
        self._pa, self._parquet = pa, parquet
        text, count, amount = pa.string(), pa.int32(), pa.float64()
        columns = {
            "type": text,
            "time": pa.timestamp("ms", "UTC"),
            "decision_id": text,
            "ad": text,
            "date": pa.date32(),
            "zone": text,
            "campaign": text,
            "selections": count,
            "revenue": amount,
            "slot": count,
            "context": pa.map_(text, text),
            "price": amount,
            "cpm": amount,
            "reason": text,
            "degraded": pa.bool_(),
            "probability": amount,
            "candidates": pa.list_(text),
            "successes": count,
            "reward": amount,
            "conversion": text,
            "conversions": count,
            "value": amount,
        }
        self.schema = pa.schema(columns)
        self._as_sent = pa.schema(columns | {"time": text, "date": text})

    def part(self, events: Sequence[LogEvent]) -> tuple[Any, int]:
        table = self._pa.Table.from_pylist(events, self._as_sent).cast(self.schema)
        return table, table.nbytes

    def write(self, parts: Sequence[Any], file: IO[bytes]) -> None:
        self._parquet.write_table(self._pa.concat_tables(parts), file, compression="zstd")


FORMATS: dict[str, type[Format]] = {kind.suffix: kind for kind in (JsonLines, Parquet)}
