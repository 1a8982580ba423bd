"""A render farm: OpenCue's status reports from 2,000 hosts of 8 running frames each."""

import random
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from math import isclose
from typing import Any

import msgspec

from benchmarks import load, systems
from benchmarks.figures import Table, ratio
from benchmarks.systems import Fleetgauge

_HOSTS = 2_000
_FRAMES = 8
_INTERVAL = 10
_REPORTS_PER_HOST = 11
_BATCH = 200


def run(table: Table, rounds: int) -> None:
    for engine in table.engines:
        rates = defaultdict(list)
        for _ in range(rounds):
            start = int(time.time()) - _REPORTS_PER_HOST * _INTERVAL
            sweeps = [requests(start, number) for number in range(_REPORTS_PER_HOST)]
            for is_release in (True, False):
                with systems.postgresql(engine) as cluster, systems.fleetgauge(cluster, is_release=is_release) as ours:
                    rates[is_release].append(_rate(ours, sweeps))
                    _check(ours, start)
        figure = "OpenCue status reports, 2,000 hosts of 8 frames, to release 0.2.0"
        table.add(figure, "at least 2.5 x", engine, ratio(rates[False], rates[True], "reports/s"))


def _rate(ours: Fleetgauge, sweeps: Sequence[list[bytes]]) -> float:
    """Each frame's first sample, which makes its attempt, is not timed."""
    load.post_all(ours.port, sweeps[0], 4)
    ours.settle()
    began = time.perf_counter()
    load.post_all(ours.port, (request for sweep in sweeps[1:] for request in sweep), 4)
    ours.settle()
    return _HOSTS * (len(sweeps) - 1) / (time.perf_counter() - began)


def _check(ours: Fleetgauge, start: int) -> None:
    [series] = ours.get("/v1/usage", start=start - 3600, step="all")["series"]
    expected = _HOSTS * _FRAMES * _REPORTS_PER_HOST * _INTERVAL / 3600
    if not isclose(hours := series["points"][0]["unfinished_core_hours"], expected, rel_tol=1e-3):
        raise RuntimeError(f"the frames have run for {hours} core-hours, not {expected}")


def requests(start: int, sweep: int) -> list[bytes]:
    """One report of each host. Every frame began one interval before the first sweep."""
    rng = random.Random(sweep)
    reports = [_report(host, start + sweep * _INTERVAL, (start - _INTERVAL) * 1000 + 1, rng) for host in range(_HOSTS)]
    bodies = (msgspec.json.encode(reports[first : first + _BATCH]) for first in range(0, _HOSTS, _BATCH))
    return [load.request("/v1/ingest/opencue/status", body) for body in bodies]


def _report(host: int, seconds: int, start_milliseconds: int, rng: random.Random) -> dict[str, Any]:
    return {
        "observed_at": seconds,
        "host": {
            "name": f"render{host:04}",
            "facility": "farm",
            "numProcs": 2,
            "coresPerProc": 800,
            "load": rng.randrange(1600),
            "totalMem": "131900000",
            "freeMem": str(rng.randrange(131_900_000)),
            "totalMcp": "900000000",
            "freeMcp": str(rng.randrange(900_000_000)),
            "tags": ["general", "linux"],
            "attributes": {"SP_OS": "Linux", "hyperthreadingMultiplier": "1", "swapout": "0"},
        },
        "coreInfo": {"totalCores": 1600, "idleCores": 800, "bookedCores": 800},
        "frames": [_frame(host * _FRAMES + slot, seconds, start_milliseconds, rng) for slot in range(_FRAMES)],
    }


def _frame(number: int, seconds: int, start_milliseconds: int, rng: random.Random) -> dict[str, Any]:
    job, rss = number // 200, rng.randrange(1_000_000, 8_000_000)
    return {
        "frameId": str(uuid.UUID(int=number)),
        "resourceId": str(uuid.UUID(int=number << 32)),
        "jobId": str(uuid.UUID(int=job << 64)),
        "layerId": str(uuid.UUID(int=job << 96)),
        "jobName": f"show{job % 5}-sh{job:03}-artist{job % 20}_lighting_v001",
        "frameName": f"{number % 200:04}-beauty",
        "numCores": 100,
        "startTime": str(start_milliseconds),
        "lluTime": str(seconds),
        "rss": str(rss),
        "maxRss": str(rss + 1000),
        "vsize": str(2 * rss),
        "maxVsize": str(2 * rss + 1000),
        "attributes": {"CPU_LIST": str(number % _FRAMES), "pcpu": "99.0"},
    }
