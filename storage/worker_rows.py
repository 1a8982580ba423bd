"""A worker's sample as rows, and back.

A sample is a profile (what seldom changes), its own numbers, and one reading for each device. The `sample`
column of `workers` packs the numbers and readings as MessagePack lists, in the order of the columns below.
"""

import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple

from models.records import AMOUNTS, RESOURCES, Device, Resource, Worker
from models.units import plain
from storage.ids import hashed

Row = tuple[Any, ...]

AMOUNT_COLUMNS = tuple(f"{resource}_{amount}" for resource in RESOURCES for amount in AMOUNTS)
NUMBER_COLUMNS = ("state", "workers", *AMOUNT_COLUMNS)
READING_COLUMNS = (
    *("load", "temperature", "deciwatts"),
    *("memory_total", "memory_allocated", "memory_used", "memory_available", "allocated"),
)
WORKER_SAMPLE_COLUMNS = ("time", "worker_id", "profile_id", "pool", "source", "received_at", *NUMBER_COLUMNS)
DEVICE_SAMPLE_COLUMNS = ("time", "device_id", "worker_id", "pool", "vendor", "model", *READING_COLUMNS)

_NO_READING = (None,) * len(READING_COLUMNS)
# The aggregates take a device for allocated if any of its memory is. No report has a fraction of a byte, so this one
# stands for an allocation of unknown size.
_SOME_BYTES = 0.5
_REAL_DECIMALS = 4  # As many as a `real` holds of a number up to 200.
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder().decode


def profile_id(worker: Worker) -> int:
    profile = (worker.pool, worker.source, worker.name, worker.kind, worker.unified_memory, worker.labels)
    return hashed(_pack((profile, describe_devices(worker))))


def describe_devices(worker: Worker) -> list[Row]:
    return [(device.key, device.uuid, device.pci_address, device.vendor, device.model) for device in worker.devices]


def numbers_of(worker: Worker) -> Row:
    return (
        worker.state,
        worker.workers,
        *astuple(worker.cores),
        *astuple(worker.memory_bytes),
        *astuple(worker.disk_bytes),
        *astuple(worker.gpus),
        *astuple(worker.gpu_memory_bytes),
    )


def readings_of(worker: Worker) -> list[Row]:
    """None for an offline worker: its readings are left over from before."""
    if worker.state == "offline":
        return []
    readings = []
    for device in worker.devices:
        memory, watts = device.memory_bytes, device.power_watts
        available = memory.available
        readings.append(
            (
                device.utilization_percent,
                device.temperature_celsius,
                None if watts is None else round(watts * 10),
                memory.total,
                (memory.allocated or _SOME_BYTES) if device.allocated else memory.allocated,
                memory.used,
                None if available is None or available == memory.remainder() else available,
                device.allocated,
            )
        )
    return readings


def pack(numbers: Row, readings: list[Row]) -> bytes:
    return _pack((numbers, readings))


def unpack(sample: bytes) -> tuple[Sequence[Any], Sequence[Sequence[Any]]]:
    numbers, readings = _unpack(sample)
    return numbers, readings


def to_worker(row: Any, numbers: Sequence[Any], readings: Sequence[Sequence[Any]]) -> Worker:
    """`row` has the worker's names, its `observed_at` and its profile."""
    state, workers, *rest = numbers
    amounts = [plain(amount) for amount in rest]
    descriptions = msgspec.json.decode(row["devices"])
    return Worker(
        pool=sys.intern(row["pool"]),
        name=row["name"],
        source=sys.intern(row["source"]),
        kind=sys.intern(row["kind"]),
        state=sys.intern(state),
        observed_at=row["observed_at"],
        labels=msgspec.json.decode(row["labels"]),
        workers=workers,
        unified_memory=row["unified_memory"],
        cores=Resource(*amounts[0:4]),
        memory_bytes=Resource(*amounts[4:8]),
        disk_bytes=Resource(*amounts[8:12]),
        gpus=Resource(*amounts[12:16]),
        gpu_memory_bytes=Resource(*amounts[16:20]),
        devices=list(map(_to_device, descriptions, readings or [_NO_READING] * len(descriptions))),
    )


def _to_device(description: Sequence[Any], reading: Sequence[Any]) -> Device:
    key, uuid, pci_address, vendor, model = description
    load, temperature, deciwatts, total, allocated, used, available, *flag = reading  # Release 0.2.0 packed no flag.
    memory = Resource(plain(total), None if allocated == _SOME_BYTES else plain(allocated), plain(used))
    memory.available = memory.remainder() if available is None else plain(available)
    return Device(
        key=sys.intern(key),
        uuid=uuid,
        pci_address=pci_address,
        vendor=vendor and sys.intern(vendor),
        model=model and sys.intern(model),
        utilization_percent=_from_real(load),
        memory_bytes=memory,
        temperature_celsius=_from_real(temperature),
        power_watts=None if deciwatts is None else plain(deciwatts / 10),
        allocated=flag[0] if flag else None,
    )


def _from_real(number: float | None) -> float | None:
    if number is None:
        return None
    return plain(round(number, _REAL_DECIMALS)) if number % 1 else int(number)
