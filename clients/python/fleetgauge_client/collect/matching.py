"""Warns when GPU readings name a host that no other source reports."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from fleetgauge_client import FleetgaugeError
from fleetgauge_client.collect.running import Outlet

_CHECK_SECONDS = 60
_NAMES_PER_REQUEST = 20
_NAMES_SHOWN = 10


class NameCheck:
    """Asks the server from a thread of its own, so that collecting never waits for it."""

    def __init__(self, outlet: Outlet, advice: str) -> None:
        self._outlet = outlet
        self._advice = advice
        self._names: list[str] = []
        self._thread = threading.Thread(target=self._check_until_stopped, daemon=True)

    def watch(self, names: Iterable[str]) -> None:
        self._names = sorted(names)
        if self._outlet.once:
            self._check()
        elif self._names and self._thread.ident is None:
            self._thread.start()

    def _check_until_stopped(self) -> None:
        self._check()
        while not self._outlet.stopping.wait(_CHECK_SECONDS):
            self._check()

    def _check(self) -> None:
        names, pool = self._names, self._outlet.pool or "default"
        pools: dict[str, set[str]] = {name: set() for name in names}
        try:
            for start in range(0, len(names), _NAMES_PER_REQUEST):
                for worker in self._outlet.client.iter_workers(name=names[start : start + _NAMES_PER_REQUEST]):
                    pools.setdefault(worker.name, set()).add(worker.pool)
        except FleetgaugeError:
            return  # Delivery says what is wrong with the server.
        strays = [
            f"{name!r} (which is in pool {min(pools[name])!r})" if pools[name] else repr(name)
            for name in names
            if pool not in pools[name]
        ]
        if strays:
            more = f" and {len(strays) - _NAMES_SHOWN} more" if len(strays) > _NAMES_SHOWN else ""
            self._outlet.notices.warn(
                "names",
                f"readings match no worker in pool {pool!r}: {', '.join(strays[:_NAMES_SHOWN])}{more}. "
                f"They count in GPU utilization, but for no project or user; see {self._advice}",
            )
        elif names:
            self._outlet.notices.resolve("names", "all readings match a worker now")
