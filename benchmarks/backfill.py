"""A million finished attempts, of a year, in the order in which they ended."""

import random
import time
from math import isclose

import msgspec

from benchmarks import load, systems
from benchmarks.figures import Table, number, ratio

_ATTEMPTS = 1_000_000
_BATCH = 500
_YEAR = 365 * 86_400
_PARTS = 10


def run(table: Table) -> None:
    start = int(time.time()) - _YEAR - 86_400
    requests, core_hours = _requests(start)
    part = len(requests) // _PARTS
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster) as ours:
            began = time.perf_counter()
            seconds = [load.post_all(ours.port, requests[at : at + part], 4) for at in range(0, len(requests), part)]
            ours.settle()
            overall = _ATTEMPTS / (time.perf_counter() - began)
            [point] = ours.get("/v1/usage", start=start - 86_400, step="all")["series"][0]["points"]
        if point["jobs"] != _ATTEMPTS or not isclose(point["core_hours"], core_hours):
            raise RuntimeError(f"usage is {point}, not {_ATTEMPTS} jobs and {core_hours} core-hours")
        rates = [part * _BATCH / one for one in seconds]
        result = f"{ratio(rates[-3:], rates[:3], 'attempts/s')}; {number(overall)} overall, with the refresh"
        table.add("Backfill of a million attempts: last tenths to first", "no cliff", engine, result)


def _requests(start: int) -> tuple[list[bytes], float]:
    rng = random.Random(0)
    requests, core_hours = [], 0.0
    for first in range(0, _ATTEMPTS, _BATCH):
        jobs = []
        for index in range(first, first + _BATCH):
            end, seconds, cores = start + index * _YEAR // _ATTEMPTS, rng.randint(1, 12_000), rng.choice((1, 4, 16))
            core_hours += seconds * cores / 3600
            user = rng.randrange(20)
            jobs.append(
                {
                    "id": f"job-{index}",
                    "pool": f"pool-{user % 4}",
                    "worker": f"node-{rng.randrange(2000):05}",
                    "project": f"project-{user % 8}",
                    "user": f"user-{user}",
                    "outcome": "failed" if rng.random() < 0.05 else "succeeded",
                    "started_at": end - seconds,
                    "ended_at": end,
                    "cores": cores,
                }
            )
        requests.append(load.request("/v1/ingest/jobs", msgspec.json.encode(jobs)))
    return requests, core_hours
