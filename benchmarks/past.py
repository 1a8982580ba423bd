"""The list of workers at a moment of a compressed day, in a fleet of 10,000."""

import time
from statistics import median

from benchmarks import history, readings, systems
from benchmarks.figures import Table
from tests.operations.common import compress
from tests.support.clusters import fetch

_DAY = 86_400
_WORKERS = 10_000
_BATCH_OF_SAMPLES = 1_000
_PAGE = 100
_NOISE = {
    "cores_used": "floor(random() * 128)",
    "memory_bytes_used": "floor(random() * 2^20) * 2^20",
    "gpu_memory_bytes_used": "floor(random() * 2^19) * 2^20",
    **{f"load_{position}": "floor(random() * 100)" for position in range(readings.GPUS)},
    **{f"memory_used_{position}": "floor(random() * 81920) * 2^20" for position in range(readings.GPUS)},
}


def run(table: Table, rounds: int) -> None:
    """One report of each worker is sent, and the database repeats it every 15 s, as far as the question reads.

    That is one whole batch of each worker's samples, and the whole day of the readings of those on the first page.
    """
    start = int(time.time()) // _DAY * _DAY - 2 * _DAY
    first_page = f"worker_id IN (SELECT id FROM workers ORDER BY pool, name LIMIT {_PAGE})"
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
            ours.fill(readings.reports(_WORKERS, start, 15, 1))
            _repeat(ours.url, "worker_samples", "true", _BATCH_OF_SAMPLES)
            _repeat(ours.url, "device_samples", first_page, _DAY // 15)
            ours.fill(readings.reports(_WORKERS, int(time.time()) - 15, 15, 1))
            compress(ours.url)
            ours.rest()
            listed = ours.get("/v1/workers", at=start + 3000)["items"]
            if sum(device["utilization_percent"] is not None for one in listed for device in one["devices"]) != 800:
                raise RuntimeError("the first page lacks readings")
            times = [
                history.milliseconds(ours, f"/v1/workers?at={start + 3600 + turn * 600}") / 1000
                for turn in range(rounds)
            ]
        result = f"{median(times):.1f} s ({min(times):.1f}-{max(times):.1f})"
        table.add("`/v1/workers?at=` on a compressed day, 10,000 workers", "under 5 s", engine, result)


def _repeat(url: str, table: str, condition: str, samples: int) -> None:
    columns = [
        name
        for (name,) in fetch(
            url, "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0", table
        )
    ]
    values = ", ".join({"time": "time + turn * interval '15 s'", **_NOISE}.get(name, name) for name in columns)
    first = f"WITH first AS MATERIALIZED (SELECT * FROM {table} WHERE {condition})"
    rows = f"generate_series(1, {samples - 1}) turn, LATERAL (SELECT * FROM first WHERE turn > 0 OFFSET 0) sample"
    fetch(url, f"{first} INSERT INTO {table} SELECT {values} FROM {rows}")
