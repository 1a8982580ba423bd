"""A training host that reports in Fleetgauge's own shapes. A forgotten notebook holds two of its GPUs."""

from collections.abc import Iterator
from typing import Any

from api.demo.world import A100, GIB, HOUR, MINUTE, Delivery, Lane, Period, Run, percent, wobble
from models.sources import native

_POOL, _HOST = "research", "train-01"
_JOB_CORES, _JOB_MEMORY = 24, 192 * GIB
_OWNERS = (
    ("speech", "ml-engineer", "finetune"),
    ("speech", "researcher", "evaluate"),
    ("vision", "researcher", "pretrain"),
)
_NOTEBOOK_GPUS = range(6, 8)
_LANES = {
    range(4): Lane("train-a", 410 * MINUTE, _OWNERS, 0.9),
    range(4, 6): Lane("train-b", 170 * MINUTE, _OWNERS, 0.3),
    _NOTEBOOK_GPUS: Lane("train-c", 230 * MINUTE, _OWNERS, 0.4),
}


def deliveries(period: Period) -> Iterator[Delivery]:
    opened = period.origin - 11 * HOUR
    notebook = Run("notebook", 1, opened, opened + 10_000 * HOUR, ("vision", "data-scientist", "notebook"), 0.5)

    def takes_place(gpus: range, run: Run) -> bool:
        return gpus != _NOTEBOOK_GPUS or run.end < opened

    finished = [(gpus, run) for gpus, lane in _LANES.items() for run in lane.finished_in(period)]
    yield Delivery(native.read_jobs, [_job(gpus, run) for gpus, run in finished if takes_place(gpus, run)])
    workers, frames = [], []
    for time in period.sample_times:
        runs = {gpus: run for gpus, lane in _LANES.items() if (run := lane.running_at(time)) and takes_place(gpus, run)}
        if time >= opened:
            runs[_NOTEBOOK_GPUS] = notebook
        workers.append(_worker(runs, time, idle=notebook if time > opened + HOUR else None))
        frames += [_frame(gpus, run, time) for gpus, run in runs.items()]
    yield Delivery(native.read_workers, workers)
    yield Delivery(native.read_frames, frames)


def _worker(runs: dict[range, Run], time: int, idle: Run | None) -> dict[str, Any]:
    holders = {index: run for gpus, run in runs.items() for index in gpus}
    devices = []
    for index in range(8):
        run = holders.get(index)
        load = percent(74 + 22 * run.luck + 7 * wobble(time, 60 + index)) if run and run is not idle else 0
        memory = {"allocated": A100.memory_bytes if run else 0, "used": _gpu_memory(run, time) if run else 0}
        devices.append(A100.reading(index, load, memory))
    working = sum(run is not idle for run in runs.values())
    return {
        "pool": _POOL,
        "name": _HOST,
        "observed_at": time,
        "labels": {"os": "linux", "rack": "b1"},
        "cores": {
            "total": 96,
            "allocated": len(runs) * _JOB_CORES,
            "used": round(1 + working * (17 + wobble(time, 70)), 1),
        },
        "memory_bytes": {
            "total": 1024 * GIB,
            "allocated": len(runs) * _JOB_MEMORY,
            "used": 12 * GIB + sum(_rss(run, time) for run in runs.values()),
        },
        "disk_bytes": {"total": 7000 * GIB, "used": 4100 * GIB},
        "devices": devices,
    }


def _attempt(gpus: range, run: Run) -> dict[str, Any]:
    project, user, name = run.owner
    return {
        "id": f"{run.lane}-{run.number}",
        "pool": _POOL,
        "worker": _HOST,
        "project": project,
        "user": user,
        "name": name,
        "started_at": run.start,
        "cores": _JOB_CORES,
        "gpus": len(gpus),
        "devices": [f"cuda:{index}" for index in gpus],
    }


def _frame(gpus: range, run: Run, time: int) -> dict[str, Any]:
    memory = {"rss_bytes": _rss(run, time), "gpu_memory_bytes": _gpu_memory(run, time) * len(gpus)}
    return _attempt(gpus, run) | memory | {"observed_at": time}


def _job(gpus: range, run: Run) -> dict[str, Any]:
    has_failed = run.luck < 0.08
    return _attempt(gpus, run) | {
        "outcome": "failed" if has_failed else "succeeded",
        "exit_code": int(has_failed),
        "ended_at": run.end,
        "cpu_seconds": (run.end - run.start) * 17,
        "peak_rss_bytes": _rss(run, run.end),
        "peak_gpu_memory_bytes": _gpu_memory(run, run.end) * len(gpus),
    }


def _rss(run: Run, time: int) -> int:
    return run.memory_at(time, (90 + 80 * run.luck) * GIB)


def _gpu_memory(run: Run, time: int) -> int:
    return run.memory_at(time, (50 + 26 * run.luck) * GIB)
