"""Devices' readings as rows of `device_samples`, and back.

A row holds one report's readings of up to eight devices, with a numbered column for each device and field.
`device_groups` says which device each number stands for. The columns have just what the aggregates need: memory in
use as a `real`, whether any is allocated, and the total once if the devices share it. Where that does not give a
reading back to the byte, as when only part of the memory is allocated, `exact` has what is missing.
"""

from collections.abc import Sequence
from struct import Struct as Layout
from typing import Any

import msgspec

from storage.worker_rows import Reading

GROUP_SIZE = 8
FIELDS = ("allocated", "load", "temperature", "deciwatts", "memory_used", "memory_total")
COLUMNS_BY_POSITION = [tuple(f"{field}_{position}" for field in FIELDS) for position in range(GROUP_SIZE)]

_REAL = Layout("f")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder().decode
_NOTHING_MISSING = (None,) * 5


def exact_of(readings: Sequence[Reading], shared_total: float | None) -> bytes | None:
    """For each device its total, allocated, used and available memory, and its flag; null where the columns do."""
    if shared_total and all(map(_is_plain, readings)):
        return None
    missing = [
        (
            None if shared_total else _unless_real(one.memory_total),
            None if not one.memory_allocated or one.memory_allocated == one.memory_total else one.memory_allocated,
            _unless_real(one.memory_used),
            one.memory_available,
            one.allocated,
        )
        for one in readings
    ]
    return None if missing.count(_NOTHING_MISSING) == len(missing) else _pack(missing)


def reading_in(row: Any, position: int | None) -> Reading:
    """`position` is null for a row that is about one device."""
    if position is None:
        return Reading(*(row[column] for column in Reading.__struct_fields__))
    has_allocation, load, temperature, deciwatts, used, total = (row[name] for name in COLUMNS_BY_POSITION[position])
    exact_total, allocated, exact_used, available, flag = (
        _unpack(row["exact"])[position] if row["exact"] else _NOTHING_MISSING
    )
    total = exact_total or row["memory_total"] or total
    if allocated is None and has_allocation is not None:
        allocated = total if has_allocation else 0
    return Reading(load, temperature, deciwatts, total, allocated, exact_used or used, available, flag)


def _is_plain(reading: Reading) -> bool:
    """A quick test that most pass: drivers count in blocks of 64 KiB, and a `real` holds those up to 1 TiB."""
    allocated, used = reading.memory_allocated, reading.memory_used
    return (
        (not used or (not used % 2**16 and used < 2**40))
        and (not allocated or allocated == reading.memory_total)
        and reading.memory_available is reading.allocated is None
    )


def _unless_real(size: float | None) -> float | None:
    return None if size is None or _REAL.unpack(_REAL.pack(size))[0] == size else size
