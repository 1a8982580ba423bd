"""Keeps the NVML probe running, and hands over its readings without ever waiting on the driver."""

from __future__ import annotations

import atexit
import json
import subprocess
import sys
import threading
import time
from collections import deque
from pathlib import Path

from fleetgauge_client.collect.notices import CollectorError
from fleetgauge_client.collect.running import JsonObject

_PROBE = Path(__file__).with_name("nvml_probe.py")
_RESTART_TIMEOUTS = 6
_KEPT_SNAPSHOTS = 3600


class _Probe:
    def __init__(self, period: float) -> None:
        self.process = subprocess.Popen(
            [sys.executable, str(_PROBE), str(period)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.started_at = self.heard_at = time.monotonic()
        self.snapshots: deque[JsonObject] = deque(maxlen=_KEPT_SNAPSHOTS)
        self.error: str | None = None
        self.has_spoken = threading.Event()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                snapshot = json.loads(line)
                if "error" in snapshot:
                    self.error = snapshot["error"]
                else:
                    self.snapshots.append(snapshot)
                self.heard_at = time.monotonic()
                self.has_spoken.set()
        status = self.process.wait()
        self.error = self.error or f"its reader ended with status {status}"
        self.has_spoken.set()


class Nvml:
    def __init__(self, period: float, timeout: float) -> None:
        self._period = period
        self._timeout = timeout
        self._latest: list[JsonObject] = []
        self._probe = _Probe(period)
        # Not at the end of collecting, whose thread may still be waiting when the process exits.
        atexit.register(lambda: self._probe.process.kill())

    def take(self) -> list[JsonObject]:
        """The snapshots since the last call, else the latest one. Raises if there is no current one."""
        probe = self._probe
        # A probe that is stuck in the kernel outlives its kill, and more of them would only pile up.
        has_ended = probe.error and probe.process.returncode is not None
        if has_ended and time.monotonic() - probe.started_at > _RESTART_TIMEOUTS * self._timeout:
            probe = self._probe = _Probe(self._period)
        probe.has_spoken.wait(probe.started_at + self._timeout + self._period - time.monotonic())
        is_silent = not probe.has_spoken.is_set() or time.monotonic() - probe.heard_at > self._timeout + self._period
        if is_silent and not probe.error:
            probe.error = f"the driver gave no answer in {self._timeout:g} s"
            probe.process.kill()
        if probe.error:
            raise CollectorError(f"NVML failed: {probe.error}")
        snapshots = [probe.snapshots.popleft() for _ in range(len(probe.snapshots))] or self._latest
        self._latest = snapshots[-1:]
        return snapshots
