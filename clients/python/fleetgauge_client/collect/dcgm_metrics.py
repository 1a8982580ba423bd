"""From the GPUs on dcgm-exporter's page to Fleetgauge's devices."""

from __future__ import annotations

from fleetgauge_client.collect.dcgm_page import Gpu, Place
from fleetgauge_client.collect.running import JsonObject

_HOLDER_LABELS = ("pod", "pod_name", "hpc_job")


def devices_of(gpus: dict[Place, Gpu]) -> dict[Place, JsonObject]:
    """One host's cards or, where a card has some, its MIG slices. A card that is off the bus is left out."""
    sliced = {place.card for place in gpus if place.instance is not None}
    lost = {place.card for place, gpu in gpus.items() if gpu.is_off_the_bus}
    watts = {
        place.card: power
        for place, gpu in gpus.items()
        if (power := gpu.values.get("watts") or gpu.values.get("instant_watts"))
    }
    holder_labels = _holder_labels({name for gpu in gpus.values() for name in gpu.labels})
    devices = {}
    for place in sorted(gpus, key=lambda place: (place.card, place.instance or 0)):
        if place.card in lost or (place.instance is None and place.card in sliced):
            continue
        gpu = gpus[place]
        # An exporter that names no holder anywhere may not be set to, so its GPUs are not known to be free.
        allocated = any(gpu.labels.get(name) for name in holder_labels) if holder_labels else None
        # Every MIG slice repeats the draw of its whole card, so only the first gets it.
        devices[place] = _device(gpu, allocated) | {"key": place.key, "power_watts": watts.pop(place.card, None)}
    return devices


def _holder_labels(present: set[str]) -> set[str]:
    """A scraper on the way that adds the exporter's own `pod` moves the holder to `exported_pod`."""
    return {f"exported_{name}" if f"exported_{name}" in present else name for name in _HOLDER_LABELS} & present


def _device(gpu: Gpu, allocated: bool | None) -> JsonObject:
    values, labels = gpu.values, gpu.labels
    profile = labels.get("GPU_I_PROFILE")
    load = values.get("engine_load") if profile else values.get("load", values.get("engine_load"))
    total, used, free, reserved = (
        round(values[name]) if name in values else None for name in ("total", "used", "free", "reserved")
    )
    if total is None and used is not None and free is not None:
        total = used + free + (reserved or 0)
    elif free is None and total is not None and used is not None:
        free = max(total - used - (reserved or 0), 0)
    memory = {"total": total, "allocated": total if allocated else None, "used": used, "available": free}
    model = labels.get("modelName") or None
    return {
        "uuid": labels.get("UUID") or labels.get("uuid") or None,
        "pci_address": labels.get("pci_bus_id") or None,
        "vendor": "nvidia",
        "model": f"{model} MIG {profile}" if model and profile else model,
        "allocated": allocated,
        "utilization_percent": None if load is None else round(load, 2),
        "memory_bytes": memory if total else {"used": used},
        "temperature_celsius": values.get("celsius"),
    }
