"""Worker and device samples in COPY's binary form.

They are nine tenths of all rows, and packing them here takes a third of the time that the driver would.
A field is its length and its bytes, or -1 for null.
"""

from collections.abc import Callable, Iterable, Sequence, Sized
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from struct import Struct
from typing import Any

from storage.database import Connection

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_NULL = b"\xff\xff\xff\xff"
_BOOLEANS = {None: _NULL, False: b"\0\0\0\1\0", True: b"\0\0\0\1\1"}
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_length = Struct(">i").pack
_integer = Struct(">ii").pack
_bigint = Struct(">iq").pack
_real = Struct(">if").pack
_float8 = Struct(">id").pack
# The usual runs of a device's fields, each in one call.
_gauges = Struct(">ififii").pack
_allocated_memory = Struct(">idididi").pack
_unallocated_memory = Struct(">idiidi").pack


def bigint(number: int) -> bytes:
    return _bigint(8, number)


def text(value: str | None) -> bytes:
    return _NULL if value is None else _length(len(data := value.encode())) + data


@lru_cache(maxsize=4096)  # A sample needs its time twice, and those of one request share their time of receipt.
def timestamp(time: datetime) -> bytes:
    return _bigint(8, (time - _EPOCH) // _MICROSECOND)


def row_start(columns: Sized) -> bytes:
    return len(columns).to_bytes(2)


def numbers(values: Sequence[Any]) -> bytes:
    """The fields of worker_rows.NUMBER_COLUMNS."""
    state, workers, *amounts = values
    return text(state) + _nullable(_integer, 4, workers) + _amounts(amounts)


def add_readings(parts: list[bytes], start: bytes, devices: Iterable[bytes], readings: Iterable[Sequence[Any]]) -> None:
    """Add a row for each device: `start`, its own fields, and those of worker_rows.READING_COLUMNS."""
    for device, (load, temperature, deciwatts, total, allocated, used, available, is_allocated) in zip(
        devices, readings, strict=True
    ):
        if load is None or temperature is None or deciwatts is None:
            gauges = _nullable(_real, 4, load) + _nullable(_real, 4, temperature) + _nullable(_integer, 4, deciwatts)
        else:
            gauges = _gauges(4, load, 4, temperature, 4, deciwatts)
        if total is None or used is None or available is not None:
            memory = _amounts((total, allocated, used, available))
        elif allocated is None:
            memory = _unallocated_memory(8, total, -1, 8, used, -1)
        else:
            memory = _allocated_memory(8, total, 8, allocated, 8, used, -1)
        parts += start, device, gauges, memory, _BOOLEANS[is_allocated]


def _amounts(amounts: Iterable[float | None]) -> bytes:
    return b"".join([_NULL if amount is None else _float8(8, amount) for amount in amounts])


def _nullable(pack: Callable[..., bytes], size: int, value: float | None) -> bytes:
    return _NULL if value is None else pack(size, value)


async def copy(connection: Connection, table: str, columns: Sequence[str], parts: list[bytes]) -> None:
    if parts:
        data = memoryview(b"".join([_HEADER, *parts, _TRAILER]))
        await connection.copy_to_table(table, source=data, columns=columns, format="binary")  # type: ignore[arg-type]
