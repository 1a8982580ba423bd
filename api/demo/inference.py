"""A GPUStack cluster that serves models. One host loses a GPU, one goes silent, and one was down for a while."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from api.demo.world import DAY, GIB, H100, HOUR, L40S, Card, Delivery, Period, activity, percent, wobble
from models.sources import gpustack


class _Host(NamedTuple):
    name: str
    card: Card
    gpus: int
    always_serving: int
    """The other GPUs get a replica as the day gets busy."""


_HOSTS = (
    _Host("infer-01", H100, 8, 4),
    _Host("infer-02", H100, 4, 4),
    _Host("infer-03", L40S, 4, 1),
    _Host("infer-04", L40S, 2, 2),
)
_LOST_GPU = ("infer-02", 3)
_MEMORY = 512 * GIB


def deliveries(period: Period) -> Iterator[Delivery]:
    reports = [
        _worker(host, number, time, period.origin - time)
        for time in period.sample_times
        for number, host in enumerate(_HOSTS)
        if not _is_silent(host, period.origin - time)
    ]
    yield Delivery(gpustack.read, reports, "inference")


def _is_silent(host: _Host, ago: int) -> bool:
    return (host.name == "infer-04" and ago < 3 * HOUR) or (host.name == "infer-03" and 0 < ago - 3 * DAY < 9 * HOUR)


def _worker(host: _Host, number: int, time: int, ago: int) -> dict[str, Any]:
    busy = activity(time)
    serving = host.always_serving + round((host.gpus - host.always_serving) * busy * 0.8)
    devices = [
        _device(host.card, index, percent(30 + 55 * busy + 20 * wobble(time, number * 8 + index)) * (index < serving))
        for index in range(host.gpus)
        if (host.name, index) != _LOST_GPU or ago > 6 * HOUR
    ]
    return {
        "name": host.name,
        "hostname": host.name,
        "state": "ready",
        "heartbeat_time": datetime.fromtimestamp(time, UTC),
        "labels": {"os": "linux", "rack": f"a{number // 2 + 1}"},
        "system_reserved": {"ram": 2 * GIB, "vram": GIB},
        "status": {
            "cpu": {"total": 64, "utilization_rate": percent(14 + 30 * busy + 6 * wobble(time, number))},
            "memory": {"total": _MEMORY, "used": (20 + serving * 27) * GIB, "allocated": serving * 32 * GIB},
            "filesystem": [{"mount_point": "/", "total": 3500 * GIB, "used": 1400 * GIB, "available": 2100 * GIB}],
            "gpu_devices": devices,
        },
    }


def _device(card: Card, index: int, load: int) -> dict[str, Any]:
    allocated = card.memory_bytes * 9 // 10 if load else 0
    return {
        "type": "cuda",
        "index": index,
        "vendor": card.vendor,
        "name": card.model,
        "core": {"utilization_rate": load},
        "memory": {"total": card.memory_bytes, "allocated": allocated, "used": allocated * (300 + load) // 400},
        "temperature": card.temperature_at(load),
        "power_used": card.power_at(load),
    }
