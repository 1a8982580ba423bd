"""From dcgm-exporter's metrics to Fleetgauge's devices."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from prometheus_client.parser import text_string_to_metric_families

from fleetgauge_client.collect.notices import CollectorError
from fleetgauge_client.collect.running import JsonObject

_MIB = 2**20
# The largest possible value of each field. DCGM's no-value markers lie above them all.
_MAXIMUM = {
    "DCGM_FI_DEV_GPU_UTIL": 100,
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 1,
    "DCGM_FI_DEV_FB_TOTAL": 2**24,
    "DCGM_FI_DEV_FB_USED": 2**24,
    "DCGM_FI_DEV_FB_FREE": 2**24,
    "DCGM_FI_DEV_FB_RESERVED": 2**24,
    "DCGM_FI_DEV_GPU_TEMP": 200,
    "DCGM_FI_DEV_POWER_USAGE": 100_000,
}


@dataclass
class _Gpu:
    labels: dict[str, str]
    values: dict[str, float] = field(default_factory=dict)
    is_assigned: bool = False


def devices_by_host(body: bytes, origin: str) -> dict[str, list[JsonObject]]:
    """By the exporter's host label, which is empty if it has none."""
    hosts: defaultdict[str, dict[tuple[int, int | None], _Gpu]] = defaultdict(dict)
    # The parser is slow, and most lines are of fields that are not stored.
    lines = [line for line in body.decode("utf-8", "replace").split("\n") if line.partition("{")[0] in _MAXIMUM]
    try:
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                labels = sample.labels
                if "gpu" not in labels:
                    continue
                place = int(labels["gpu"]), int(labels["GPU_I_ID"]) if labels.get("GPU_I_ID") else None
                host = (labels.get("Hostname") or labels.get("hostname") or "").strip()
                gpu = hosts[host].setdefault(place, _Gpu(labels))
                gpu.is_assigned |= bool(labels.get("pod") or labels.get("hpc_job"))
                # A shared GPU has a series for each pod, none of which is above the device's own.
                if 0 <= sample.value <= _MAXIMUM[sample.name]:
                    gpu.values[sample.name] = max(sample.value, gpu.values.get(sample.name, 0))
    except (ValueError, IndexError) as error:
        raise CollectorError(f"the metrics of {origin} are malformed: {str(error)[:200]}") from None
    if not hosts:
        raise CollectorError(f"{origin} has none of dcgm-exporter's GPU metrics")
    return {host: _devices(gpus) for host, gpus in hosts.items()}


def _devices(gpus: dict[tuple[int, int | None], _Gpu]) -> list[JsonObject]:
    sliced = {card for card, instance in gpus if instance is not None}
    watts = {card: power for (card, _), gpu in gpus.items() if (power := gpu.values.get("DCGM_FI_DEV_POWER_USAGE"))}
    devices = []
    for card, instance in sorted(gpus, key=lambda place: (place[0], place[1] or 0)):
        if instance is None and card in sliced:
            continue
        # Every MIG slice repeats the draw of its whole card, so only the first gets it.
        device = _device(gpus[card, instance]) | {"power_watts": watts.pop(card, None)}
        devices.append(device | {"key": f"cuda:{card}" if instance is None else f"cuda:{card}/gi{instance}"})
    return devices


def _device(gpu: _Gpu) -> JsonObject:
    values, labels = gpu.values, gpu.labels
    profile = labels.get("GPU_I_PROFILE")
    load = None if profile else values.get("DCGM_FI_DEV_GPU_UTIL")
    if load is None and "DCGM_FI_PROF_GR_ENGINE_ACTIVE" in values:
        load = round(values["DCGM_FI_PROF_GR_ENGINE_ACTIVE"] * 100, 2)
    total, used, free, reserved = (
        round(values[name] * _MIB) if (name := f"DCGM_FI_DEV_FB_{part}") in values else None
        for part in ("TOTAL", "USED", "FREE", "RESERVED")
    )
    if total is None and used is not None and free is not None:
        total = used + free + (reserved or 0)
    memory = {"total": total, "allocated": total if gpu.is_assigned else None, "used": used, "available": free}
    model = labels.get("modelName") or None
    return {
        "uuid": labels.get("UUID") or labels.get("uuid") or None,
        "pci_address": labels.get("pci_bus_id") or None,
        "vendor": "nvidia",
        "model": f"{model} MIG {profile}" if model and profile else model,
        "utilization_percent": load,
        "memory_bytes": memory if total else {"used": used},
        "temperature_celsius": values.get("DCGM_FI_DEV_GPU_TEMP"),
    }
