"""Worker and device samples in COPY's binary form.

They are nine tenths of all rows, and packing them here takes a third of the time that the driver would.
A field is its length and its bytes, or -1 for null.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from struct import Struct
from typing import Any

from storage.database import Connection

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_NULL = b"\xff\xff\xff\xff"
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_length = Struct(">i").pack
_integer = Struct(">ii").pack
_bigint = Struct(">iq").pack
_real = Struct(">if").pack
_float8 = Struct(">id").pack
_row_start = Struct(">hiq").pack


def bigint(number: int) -> bytes:
    return _bigint(8, number)


def text(value: str | None) -> bytes:
    return _NULL if value is None else _length(len(data := value.encode())) + data


def timestamp(time: datetime) -> bytes:
    return _bigint(8, (time - _EPOCH) // _MICROSECOND)


def row_start(columns: int, time: datetime) -> bytes:
    """The count of fields, and the first of them."""
    return _row_start(columns, 8, (time - _EPOCH) // _MICROSECOND)


def numbers(values: Sequence[Any]) -> bytes:
    """The fields of worker_rows.NUMBER_COLUMNS."""
    state, workers, *amounts = values
    packed = [_NULL if amount is None else _float8(8, amount) for amount in amounts]
    return b"".join([text(state), _NULL if workers is None else _integer(4, workers), *packed])


def add_readings(parts: list[bytes], start: bytes, devices: Iterable[bytes], readings: Iterable[Sequence[Any]]) -> None:
    """Add a row for each device: `start`, its own fields, and those of worker_rows.READING_COLUMNS."""
    for device, (load, temperature, deciwatts, total, allocated, used, available) in zip(
        devices, readings, strict=True
    ):
        parts += (
            start,
            device,
            _NULL if load is None else _real(4, load),
            _NULL if temperature is None else _real(4, temperature),
            _NULL if deciwatts is None else _integer(4, deciwatts),
            _NULL if total is None else _float8(8, total),
            _NULL if allocated is None else _float8(8, allocated),
            _NULL if used is None else _float8(8, used),
            _NULL if available is None else _float8(8, available),
        )


async def copy(connection: Connection, table: str, columns: Sequence[str], parts: list[bytes]) -> None:
    if parts:
        data = memoryview(b"".join([_HEADER, *parts, _TRAILER]))
        await connection.copy_to_table(table, source=data, columns=columns, format="binary")  # type: ignore[arg-type]
