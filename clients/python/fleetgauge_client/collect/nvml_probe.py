"""Prints NVML's readings as a line of JSON every period: `python nvml_probe.py SECONDS`.

It is a process of its own because a call into a bad driver can block for ever, or crash.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

JsonObject = dict[str, Any]

# Numbers, because older bindings lack some of the names. GPU_IS_LOST, RESET_REQUIRED and GPU_NOT_FOUND:
_LOST = (15, 16, 28)
# INSUFFICIENT_POWER, TIMEOUT, IRQ_ISSUE and UNKNOWN. A dead GPU gives these, but now and then so does a healthy one.
_FAULTS = (8, 10, 11, 999)
# A dead GPU's name and memory can still come from the driver's records, so only its sensors show that it lives.
_SENSORS = {"Temperature", "PowerUsage", "UtilizationRates"}
# A fault in one of these changes the number of devices.
_LAYOUT_QUERIES = {"MigMode", "MaxMigDeviceCount", "MigDeviceHandleByIndex", "GpuInstanceId"}
_RETRY_PAUSES_SECONDS = (0.05, 0.2)


class _LostError(Exception):
    """The GPU has fallen off the bus, or needs a reset."""


class _Card(NamedTuple):
    devices: list[JsonObject]
    """Empty if it is lost."""
    is_doubtful: bool
    """A fault that may pass decided which devices it has."""


class _Driver:
    def __init__(self) -> None:
        import pynvml

        self.nvml = pynvml
        self._answered: set[str] = set()
        self._faulted: set[str] = set()
        pynvml.nvmlInit()

    def snapshot(self) -> JsonObject:
        cards = {index: self._examine(index) for index in range(self.nvml.nvmlDeviceGetCount())}
        for pause in _RETRY_PAUSES_SECONDS:
            if doubtful := [index for index, card in cards.items() if card.is_doubtful]:
                time.sleep(pause)
                cards |= {index: self._examine(index) for index in doubtful}
        return {
            "time": time.time(),
            "devices": [device for card in cards.values() for device in card.devices],
            "lost": [index for index, card in cards.items() if not card.devices],
        }

    def _examine(self, index: int) -> _Card:
        self._answered.clear()
        self._faulted.clear()
        try:
            devices = self._card(index)
        except _LostError:
            return _Card([], is_doubtful=False)
        # One failing query is not enough: it may be the only sensor that this GPU has.
        is_dead = not self._answered & _SENSORS and len(self._faulted & {*_SENSORS, "MemoryInfo"}) > 1
        if is_dead or "HandleByIndex" in self._faulted:
            return _Card([], is_doubtful=True)
        return _Card(devices, is_doubtful=bool(self._faulted & _LAYOUT_QUERIES))

    def _ask(self, function: str, *arguments: Any, convert: Callable[[Any], Any] = lambda answer: answer) -> Any:
        """None if the driver, or an older binding, has no answer."""
        if not (call := getattr(self.nvml, f"nvmlDeviceGet{function}", None)):
            return None
        query = function.removesuffix("V")  # TemperatureV is a newer form of Temperature.
        try:
            answer = convert(call(*arguments))
        except self.nvml.NVMLError as error:
            if error.value in _LOST:
                raise _LostError from None
            if error.value in _FAULTS:
                self._faulted.add(query)
            return None
        except UnicodeDecodeError:
            return None
        self._answered.add(query)
        return answer

    def _card(self, index: int) -> list[JsonObject]:
        nvml, key = self.nvml, f"cuda:{index}"
        if (handle := self._ask("HandleByIndex", index)) is None:
            return [{"key": key}]
        celsius = self._ask("TemperatureV", handle, nvml.NVML_TEMPERATURE_GPU)
        card = {
            "key": key,
            "uuid": self._ask("UUID", handle, convert=_text),
            "pci_address": self._ask("PciInfo", handle, convert=lambda info: _text(info.busId)),
            "model": self._ask("Name", handle, convert=_text),
            "celsius": self._ask("Temperature", handle, nvml.NVML_TEMPERATURE_GPU) if celsius is None else celsius,
            "watts": self._ask("PowerUsage", handle, convert=lambda milliwatts: milliwatts / 1000),
        }
        if self._ask("MigMode", handle, convert=lambda modes: modes[0]) == nvml.NVML_DEVICE_MIG_ENABLE:
            # Without a slice nothing can run on it, so it exists and no more is known.
            return self._slices(handle, card) or [card]
        mode = self._ask("ComputeMode", handle)
        readings = {
            "load": self._ask("UtilizationRates", handle, convert=lambda rates: rates.gpu),
            "is_exclusive": mode == nvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
            "is_prohibited": mode == nvml.NVML_COMPUTEMODE_PROHIBITED,
        }
        return [card | readings | self._memory(handle) | {"processes": self._processes(handle)}]

    def _slices(self, handle: Any, card: JsonObject) -> list[JsonObject]:
        """One for each GPU instance: its compute instances share its memory."""
        slices: dict[int, JsonObject] = {}
        for slot in range(self._ask("MaxMigDeviceCount", handle) or 0):
            part = self._ask("MigDeviceHandleByIndex", handle, slot)
            if part is None or (instance := self._ask("GpuInstanceId", part)) is None:
                continue
            processes = self._processes(part)
            if instance in slices:
                if processes:
                    slices[instance]["processes"] = (slices[instance]["processes"] or []) + processes
                continue
            slices[instance] = (card | self._memory(part)) | {
                "key": f"{card['key']}/gi{instance}",
                "model": self._ask("Name", part, convert=_text) or card["model"],
                "watts": None if slices else card["watts"],
                "processes": processes,
            }
        return list(slices.values())

    def _memory(self, handle: Any) -> JsonObject:
        # Version 1 counts the driver's own reserve as used.
        memory = self._ask("MemoryInfo", handle, self.nvml.nvmlMemory_v2) or self._ask("MemoryInfo", handle)
        if memory:
            return {"total": memory.total, "used": memory.used, "free": memory.free}
        try:
            self.nvml.nvmlDeviceGetMemoryInfo(handle)
        except self.nvml.NVMLError as error:
            return {"has_no_own_memory": error.value == self.nvml.NVML_ERROR_NOT_SUPPORTED}
        return {}

    def _processes(self, handle: Any) -> Any:
        """The bytes that each compute process holds."""
        return self._ask("ComputeRunningProcesses", handle, convert=lambda found: [one.usedGpuMemory for one in found])


def _text(value: str | bytes) -> str | None:
    return (value.decode(errors="replace") if isinstance(value, bytes) else value) or None


def _main(period: float) -> None:
    # The library prints to standard output in some failures.
    output = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        driver = _Driver()
        while True:
            print(json.dumps(driver.snapshot()), file=output)
            time.sleep(period)
    except BrokenPipeError:
        os._exit(0)
    except ModuleNotFoundError:
        print(json.dumps({"error": "nvidia-ml-py is missing: install the client with its extra `nvml`"}), file=output)
    except Exception as error:
        print(json.dumps({"error": str(error) or repr(error)}), file=output)


if __name__ == "__main__":
    _main(float(sys.argv[1]))
