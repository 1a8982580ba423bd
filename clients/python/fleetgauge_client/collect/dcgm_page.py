"""Reads dcgm-exporter's page: which GPUs it lists, their labels, and their values under any release's names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from fleetgauge_client.collect.notices import CollectorError

_MIB = 2**20
_MOST_BYTES = 2**44
_NAMES_SHOWN = 3


class Quantity(NamedTuple):
    maximum: float
    """In our unit. DCGM's no-value markers lie above it."""
    factors: dict[str, float]
    """From each metric's unit to ours, newest name first."""


QUANTITIES = {
    "load": Quantity(100, {"DCGM_FI_DEV_GPU_UTIL_RATIO": 100, "DCGM_FI_DEV_GPU_UTIL": 1, "dcgm_gpu_utilization": 1}),
    "engine_load": Quantity(
        100,
        {
            "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO": 100,
            "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 100,
            "dcgm_fi_prof_gr_engine_active": 100,
        },
    ),
    "total": Quantity(_MOST_BYTES, {"DCGM_FI_DEV_FB_CAPACITY_BYTES": 1, "DCGM_FI_DEV_FB_TOTAL": _MIB}),
    "used": Quantity(_MOST_BYTES, {"DCGM_FI_DEV_FB_USED_BYTES": 1, "DCGM_FI_DEV_FB_USED": _MIB, "dcgm_fb_used": _MIB}),
    "free": Quantity(_MOST_BYTES, {"DCGM_FI_DEV_FB_FREE_BYTES": 1, "DCGM_FI_DEV_FB_FREE": _MIB, "dcgm_fb_free": _MIB}),
    "reserved": Quantity(_MOST_BYTES, {"DCGM_FI_DEV_FB_RESERVED_BYTES": 1, "DCGM_FI_DEV_FB_RESERVED": _MIB}),
    "celsius": Quantity(200, {"DCGM_FI_DEV_GPU_TEMP_CELSIUS": 1, "DCGM_FI_DEV_GPU_TEMP": 1, "dcgm_gpu_temp": 1}),
    "watts": Quantity(
        100_000, {"DCGM_FI_DEV_BOARD_POWER_WATTS": 1, "DCGM_FI_DEV_POWER_USAGE": 1, "dcgm_power_usage": 1}
    ),
    "instant_watts": Quantity(100_000, {"DCGM_FI_DEV_BOARD_POWER_RAW_WATTS": 1, "DCGM_FI_DEV_POWER_USAGE_INSTANT": 1}),
}
_QUANTITY_OF = {metric: name for name, quantity in QUANTITIES.items() for metric in quantity.factors}
_LAST_XID_METRICS = ("DCGM_FI_DEV_XID_ERROR", "DCGM_FI_DEV_XID_ERRORS", "dcgm_xid_errors")
_XID_OFF_THE_BUS = 79


class Place(NamedTuple):
    card: int
    instance: int | None
    """Of a MIG slice."""

    @property
    def key(self) -> str:
        return f"cuda:{self.card}" if self.instance is None else f"cuda:{self.card}/gi{self.instance}"


@dataclass
class Gpu:
    labels: dict[str, str] = field(default_factory=dict)
    """Of all its series together."""
    values: dict[str, float] = field(default_factory=dict)
    """By the keys of QUANTITIES."""
    is_off_the_bus: bool = False

    def add(self, metric: str, labels: dict[str, str], value: float) -> None:
        self.labels = labels | self.labels | {name: text for name, text in labels.items() if text}
        self.is_off_the_bus |= metric in _LAST_XID_METRICS and value == _XID_OFF_THE_BUS
        if name := _QUANTITY_OF.get(metric):
            scaled = value * QUANTITIES[name].factors[metric]
            # A shared GPU has a series for each pod, none of which is above the device's own.
            if 0 <= scaled <= QUANTITIES[name].maximum:
                self.values[name] = max(scaled, self.values.get(name, 0))


class _Series(NamedTuple):
    host: str
    place: Place
    metric: str
    labels: dict[str, str]
    value: float


def gpus_by_host(body: bytes, origin: str) -> dict[str, dict[Place, Gpu]]:
    """By the exporter's host label, which is empty if it has none."""
    needed, others = _lines(body)
    try:
        series = list(_parse("\n".join(needed)))
    except (ValueError, IndexError) as error:
        raise CollectorError(f"the metrics of {origin} are malformed: {str(error)[:200]}") from None
    measured_hosts = {one.host for one in series}
    for line in others:
        with suppress(ValueError, IndexError):
            series += _parse(line)
    if not measured_hosts:
        examples = ", ".join(sorted({one.metric for one in series})[:_NAMES_SHOWN])
        found = f" for load, memory, temperature or power, only others such as {examples}" if examples else ""
        raise CollectorError(f"{origin} has none of dcgm-exporter's GPU metrics{found}")
    hosts: defaultdict[str, dict[Place, Gpu]] = defaultdict(dict)
    for one in series:
        if one.host in measured_hosts:
            hosts[one.host].setdefault(one.place, Gpu()).add(one.metric, one.labels, one.value)
    return hosts


def _lines(body: bytes) -> tuple[list[str], list[str]]:
    """The lines of QUANTITIES, and DCGM's other lines, whose labels still tell of a GPU and its holder."""
    needed, others = [], {}
    for line in body.decode("utf-8-sig", "replace").split("\n"):
        start, brace, rest = line.partition("{")
        if (metric := start.strip()) in _QUANTITY_OF:
            needed.append(line)
        elif brace and metric.upper().startswith("DCGM_"):
            # The parser is slow, and most lines only repeat a set of labels.
            others[line if metric in _LAST_XID_METRICS else rest.rpartition("}")[0]] = line
    return needed, list(others.values())


def _parse(text: str) -> Iterator[_Series]:
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            if "gpu" in (labels := sample.labels):
                place = Place(int(labels["gpu"]), int(labels["GPU_I_ID"]) if labels.get("GPU_I_ID") else None)
                host = (labels.get("Hostname") or labels.get("hostname") or "").strip()
                yield _Series(host, place, sample.name, labels, sample.value)
