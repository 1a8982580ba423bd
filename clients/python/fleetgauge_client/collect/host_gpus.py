"""From an interval's NVML snapshots to devices, and to which of them are free."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from fleetgauge_client.collect.running import JsonObject

_UNIFIED_MODEL = re.compile(r"\b(?:GB10|Orin|Thor|Xavier|Tegra|nvgpu)\b", re.IGNORECASE)
_BUSY_PERCENT = 5
# More than a desktop or the driver's reserve takes. It reveals processes that a container hides.
_BUSY_BYTES = 512 * 2**20
_BUSY_SHARE = 0.02


@dataclass
class Gpus:
    devices: list[JsonObject] = field(default_factory=list)
    busy: int = 0
    free: int = 0
    """A GPU that cannot be read is neither busy nor free."""
    unified_memory: bool = False


def summarise(snapshots: list[JsonObject], main_memory: JsonObject) -> Gpus:
    """Load and power are means over the interval, and the rest is as last read."""
    history = defaultdict(list)
    for snapshot in snapshots:
        for reading in snapshot["devices"]:
            history[reading["key"]].append(reading)
    gpus = Gpus()
    is_mixed = len({reading.get("model") for reading in snapshots[-1]["devices"]} - {None}) > 1
    for reading in snapshots[-1]["devices"]:
        load = _mean(history[reading["key"]], "load", 100)
        is_unified = bool(reading.get("has_no_own_memory") and _UNIFIED_MODEL.search(reading.get("model") or ""))
        memory = _shared_memory(reading, main_memory) if is_unified else _own_memory(reading)
        is_busy = _is_busy(reading, memory, load)
        is_closed = reading.get("is_prohibited") or (is_busy and reading.get("is_exclusive"))
        if is_busy is not None:
            # Fit takes any device with nothing allocated, so a busy one must have something.
            memory["allocated"] = max(memory.get("used") or 0, 1) if is_busy else 0
        if memory.get("total") and (is_closed or is_busy is None):
            memory["available"] = 0
        # True would leave fit no share of it, so a busy GPU with room for more says so by its memory alone.
        is_shareable = is_busy and not is_closed and memory.get("total")
        gpus.busy += is_busy is True
        is_free = is_busy is False and not is_closed
        gpus.free += is_free
        # Asked for this model, fit would take the device, and count it against a free one of another model.
        hides_model = is_mixed and not (is_busy or is_free)
        gpus.unified_memory |= is_unified
        gpus.devices.append(
            {name: reading.get(name) for name in ("key", "uuid", "pci_address")}
            | {
                "model": None if hides_model else reading.get("model"),
                "vendor": "nvidia",
                "allocated": None if is_shareable else is_busy,
                "utilization_percent": load,
                "memory_bytes": memory,
                "temperature_celsius": reading.get("celsius"),
                "power_watts": _mean(history[reading["key"]], "watts", 100_000),
            }
        )
    return gpus


def _own_memory(reading: JsonObject) -> JsonObject:
    if not reading.get("total"):
        return {}
    return {"total": reading["total"], "used": reading["used"], "available": reading["free"]}


def _shared_memory(reading: JsonObject, main_memory: JsonObject) -> JsonObject:
    processes = reading.get("processes")
    used = None if processes is None or None in processes else sum(processes)
    return {"total": main_memory.get("total"), "used": used, "available": main_memory.get("available")}


def _is_busy(reading: JsonObject, memory: JsonObject, mean_load: float | None) -> bool | None:
    used, processes = memory.get("used"), reading.get("processes")
    latest_load = _mean([reading], "load", 100)
    if processes or max(mean_load or 0, latest_load or 0) >= _BUSY_PERCENT:
        return True
    if used is None:
        return None
    return bool(used > max(_BUSY_BYTES, _BUSY_SHARE * (memory.get("total") or 0)))


def _mean(readings: list[JsonObject], name: str, maximum: float) -> float | None:
    values = [value for reading in readings if (value := reading.get(name)) is not None and 0 <= value <= maximum]
    return round(fmean(values), 2) if values else None
