"""A database of a year, which release 0.2.0 wrote, and the same at three years: migration, `at=` and an undo."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from statistics import median

import httpx

from benchmarks import history, readings, systems
from benchmarks.figures import Table, number, ratio
from benchmarks.systems import Fleetgauge
from storage import schema
from storage.upkeep import compression
from tests.operations.common import run_upkeep
from tests.support.clusters import ScratchCluster, as_superuser, fetch

_DAY = 86_400
_HOUR = 3_600
_WORKERS = 2_000
_LONG_SERVING = 4


def run(table: Table, rounds: int) -> None:
    """A few workers report once a day, which is enough for a chunk. The fleet reports on the last day but one."""
    today = int(time.time()) // _DAY * _DAY
    heard = today - 2 * _DAY + 2 * _HOUR
    for engine in table.engines:
        with systems.postgresql(engine) as cluster:
            url = as_superuser(cluster.create_database())
            with systems.serving(url, is_release=True) as release:
                _add_days(release, today - 365 * _DAY, 362)
                for seconds in (heard, heard + 12 * _HOUR):
                    release.fill(readings.reports(_WORKERS, seconds, 15, 1))
            _compress(url, today)
            began = time.monotonic()
            asyncio.run(schema.prepare(url))
            table.add("Migrating 365 daily chunks from 0.2.0", "", engine, f"{time.monotonic() - began:.0f} s")
            younger = as_superuser(cluster.url("younger"))
            _copy(cluster, url, "younger")
            with systems.serving(url) as ours, systems.serving(younger) as young:
                _add_days(ours, today - 1100 * _DAY, 735)
                _compress(url, today)
                _measure_silence(table, engine, {365: young, 1100: ours}, heard, rounds)
                _measure_undo(table, engine, ours, today)


def _copy(cluster: ScratchCluster, url: str, name: str) -> None:
    """TimescaleDB's scheduler is connected to the original, and has to go first."""
    original = fetch(url, "SELECT current_database()")[0][0]
    fetch(cluster.url(), "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1", original)
    fetch(cluster.url(), f"CREATE DATABASE {name} TEMPLATE {original} STRATEGY FILE_COPY")


def _add_days(ours: Fleetgauge, start: int, days: int) -> None:
    ours.fill(
        [one._replace(worker=one.worker + _WORKERS) for one in readings.reports(_LONG_SERVING, start, _DAY, days)]
    )


def _compress(url: str, today: int) -> None:
    run_upkeep(url, compression.compress, datetime.fromtimestamp(today, UTC))


def _measure_silence(table: Table, engine: str, by_age: dict[int, Fleetgauge], heard: int, rounds: int) -> None:
    moments = {"workers": heard + 60, "stale_workers": heard + 10 * _HOUR}
    askers = []
    for ours in by_age.values():
        ours.rest()
        for state, at in moments.items():
            if ours.get("/v1/capacity", at=at)["groups"][0][state] < _WORKERS:
                raise RuntimeError(f"at {at} the fleet does not count as {state}")
            askers.append(partial(history.milliseconds, ours, f"/v1/capacity?at={at}"))
    times = history.alternate(askers, rounds, asks=5)
    for days, ordinary, silent in zip(by_age, times[::2], times[1::2], strict=True):
        figure = f"`at=` after 10 silent hours, 2,000 workers, {days:,} chunks: time to an ordinary `at=`"
        table.add(figure, "at most 3 x", engine, ratio(silent, ordinary, "ms"))
    table.add("That `at=` with 1,100 chunks to 365", "flat", engine, ratio(times[3], times[1], "ms"))


def _measure_undo(table: Table, engine: str, ours: Fleetgauge, today: int) -> None:
    """Half of the import's workers were last heard of three years before, and the others never."""

    def sweep(seconds: int, workers: int) -> list[dict[str, object]]:
        device = {"key": "cuda:0", "utilization_percent": 50}
        return [
            {"pool": "lab", "name": f"lab-{n}", "observed_at": seconds, "devices": [device]} for n in range(workers)
        ]

    ours.post("workers", sweep(today - 1090 * _DAY, _WORKERS // 2))
    imported_after = datetime.now(UTC).isoformat()
    ours.post("workers", sweep(today - _DAY, _WORKERS))
    received = {"received_after": imported_after, "received_before": datetime.now(UTC).isoformat()}
    ours.settle()
    with ThreadPoolExecutor(2) as threads:
        began = time.monotonic()
        undo = threads.submit(ours.http.delete, "/v1/data", params={"pool": "lab", "confirm": "true", **received})

        def report(pool: str) -> list[float]:
            waits: list[float] = []
            # A new connection each time, so that both pools meet in one process.
            with httpx.Client(
                base_url=ours.http.base_url, headers={"Connection": "close"}, timeout=600, trust_env=False
            ) as http:
                while not undo.done():
                    asked = time.monotonic()
                    http.post(ours.path, json={"pool": pool, "name": f"lab-{len(waits)}"}).raise_for_status()
                    waits.append(time.monotonic() - asked)
                    time.sleep(0.05)
            return waits

        own = threads.submit(report, "lab")
        waits = report("other")
        seconds = time.monotonic() - began
        own.result()
    if undo.result().raise_for_status().json()["reports"] != _WORKERS:
        raise RuntimeError(f"the undo gave {undo.result().text}")
    result = f"{max(waits):.2f} s; median {number(median(waits) * 1000)} ms, in an undo of {seconds:.0f} s"
    table.add("Longest wait of another pool while 2,000 workers are undone there", "under 1 s", engine, result)
