"""Worker and device samples in COPY's binary form.

They are nine tenths of all rows, and packing them here takes a third of the time that the driver would.
A field is its length and its bytes, or -1 for null. Only this module knows their order.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from struct import Struct
from typing import Any

from models.records import Worker
from storage.db.database import Connection
from storage.worker_rows import NUMBER_COLUMNS, Reading

_WORKER_COLUMNS = ("time", "worker_id", "profile_id", "pool", "source", "received_at", *NUMBER_COLUMNS)
_DEVICE_COLUMNS = (
    *("time", "device_id", "worker_id", "pool", "vendor", "model", "load", "temperature", "deciwatts"),
    *("memory_total", "memory_allocated", "memory_used", "memory_available", "allocated"),
)
_WORKER_ROW, _DEVICE_ROW = (len(columns).to_bytes(2) for columns in (_WORKER_COLUMNS, _DEVICE_COLUMNS))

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


def worker_fields(worker: Worker, worker_id: int, profile_id: int) -> bytes:
    """What all samples of one profile share."""
    return _bigint(8, worker_id) + _bigint(8, profile_id) + _text(worker.pool) + _text(worker.source)


def device_fields(worker: Worker, worker_id: int, device_ids: list[int]) -> list[bytes]:
    """What all readings of each device of one profile share."""
    reporter = _bigint(8, worker_id) + _text(worker.pool)
    return [
        _bigint(8, device_id) + reporter + _text(device.vendor) + _text(device.model)
        for device_id, device in zip(device_ids, worker.devices, strict=True)
    ]


def add_worker_sample(
    parts: list[bytes], time: datetime, shared: bytes, received_at: datetime, numbers: Sequence[Any]
) -> None:
    state, workers, *amounts = numbers
    parts += _WORKER_ROW, _timestamp(time), shared, _timestamp(received_at)
    parts += _text(state), _nullable(_integer, 4, workers), _amounts(amounts)


def add_readings(parts: list[bytes], time: datetime, shared: Iterable[bytes], readings: Iterable[Reading]) -> None:
    start = _DEVICE_ROW + _timestamp(time)
    for device, reading in zip(shared, readings, strict=True):
        load, temperature, deciwatts = reading.load, reading.temperature, reading.deciwatts
        total, allocated, used = reading.memory_total, reading.memory_allocated, reading.memory_used
        available = reading.memory_available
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
        parts += start, device, gauges, memory, _BOOLEANS[reading.allocated]


async def copy_worker_samples(connection: Connection, parts: list[bytes]) -> None:
    await _copy(connection, "worker_samples", _WORKER_COLUMNS, parts)


async def copy_readings(connection: Connection, parts: list[bytes]) -> None:
    await _copy(connection, "device_samples", _DEVICE_COLUMNS, parts)


def _text(value: str | None) -> bytes:
    return _NULL if value is None else _length(len(data := value.encode())) + data


@lru_cache(maxsize=4096)  # A sample needs its time twice, and those of one request share their time of receipt.
def _timestamp(time: datetime) -> bytes:
    return _bigint(8, (time - _EPOCH) // _MICROSECOND)


def _amounts(amounts: Iterable[float | None]) -> bytes:
    return b"".join([_NULL if amount is None else _float8(8, amount) for amount in amounts])


def _nullable(pack: Callable[..., bytes], size: int, value: float | None) -> bytes:
    return _NULL if value is None else pack(size, value)


async def _copy(connection: Connection, table: str, columns: Sequence[str], parts: list[bytes]) -> None:
    if parts:
        data = memoryview(b"".join([_HEADER, *parts, _TRAILER]))
        await connection.copy_to_table(table, source=data, columns=columns, format="binary")  # type: ignore[arg-type]
