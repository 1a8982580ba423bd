"""Says what an exporter's page lacks, so that no reading is null, and no GPU gone, without a word."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator

from fleetgauge_client.collect.dcgm_page import QUANTITIES, Gpu, Place
from fleetgauge_client.collect.notices import Notices, log
from fleetgauge_client.collect.running import JsonObject

_Note = tuple[int, str]


class Gaps:
    """A GPU that is left out is a lasting trouble. The rest is said once, since it may be how the host is built."""

    def __init__(self) -> None:
        self._said: set[tuple[str, _Note]] = set()
        self._cards_seen: defaultdict[str, set[int]] = defaultdict(set)

    def tell(self, origin: str, gpus: dict[Place, Gpu], devices: dict[Place, JsonObject], notices: Notices) -> None:
        for card in sorted({place.card for place, gpu in gpus.items() if gpu.is_off_the_bus}):
            trouble = f"{origin}: cuda:{card} has fallen off the bus (Xid 79), and is left out"
            notices.warn(trouble, f"{trouble}; if it works again, restart the exporter")
        self._cards_seen[origin] |= {place.card for place in gpus}
        for note in (*_silent_cards(gpus, self._cards_seen[origin]), *_unknown_figures(devices)):
            if (origin, note) not in self._said:
                self._said.add((origin, note))
                log.log(note[0], f"{origin}: {note[1]}")


def _silent_cards(gpus: dict[Place, Gpu], cards_seen: set[int]) -> Iterator[_Note]:
    for card in sorted(cards_seen):
        parts = [gpu for place, gpu in gpus.items() if place.card == card]
        if not parts:
            yield logging.WARNING, f"cuda:{card} is no longer listed, and may be lost"
        elif not any(gpu.values or gpu.is_off_the_bus for gpu in parts):
            yield logging.WARNING, f"cuda:{card} gives no reading at all, and may be lost"


def _unknown_figures(devices: dict[Place, JsonObject]) -> Iterator[_Note]:
    powered = {place.card for place, device in devices.items() if device["power_watts"] is not None}
    lacking = defaultdict(list)
    for place, device in devices.items():
        figures = {
            ("load", "engine_load" if place.instance is not None else "load"): device["utilization_percent"],
            ("used memory", "used"): device["memory_bytes"]["used"],
            ("total memory", "total"): device["memory_bytes"].get("total"),
            ("temperature", "celsius"): device["temperature_celsius"],
            ("power", "watts"): place.card in powered or None,
        }
        for figure, value in figures.items():
            if value is None:
                lacking[figure].append(place.key)
    for (figure_name, quantity), keys in lacking.items():
        newest, older, *_ = QUANTITIES[quantity].factors
        # What every GPU lacks is more likely the exporter's settings than the hardware.
        level = logging.WARNING if len(keys) == len(devices) else logging.INFO
        yield level, f"the {figure_name} of {', '.join(keys)} is unknown: no value of {newest} or {older}"
