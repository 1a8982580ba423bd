"""An OpenCue farm, whose GPU load comes as device readings. One host fails every frame."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from api.demo.world import GIB, HOUR, L40S, MINUTE, Delivery, Lane, Period, Run, percent, wobble
from models.sources import native, opencue

_POOL = "render"
_CORES, _FRAME_CORES = 64, 24
_MEMORY_KIB = 256 * 2**20
_OWNERS = (
    ("harbor", "sq040", "lighting-td", "beauty"),
    ("harbor", "sq110", "fx-td", "water"),
    ("harbor", "sq040", "compositor", "comp"),
    ("meadow", "sq020", "lighting-td", "beauty"),
    ("meadow", "sq070", "lookdev-td", "fur"),
)


class _Host(NamedTuple):
    name: str
    has_gpus: bool
    """One for each lane."""
    lanes: tuple[Lane, ...]


def _host(name: str, has_gpus: bool, *turn_minutes: int) -> _Host:
    least_busy = 0.65 if has_gpus else 1
    lanes = (Lane(f"{name}/{index}", turn * MINUTE, _OWNERS, least_busy) for index, turn in enumerate(turn_minutes))
    return _Host(name, has_gpus, tuple(lanes))


_HOSTS = (
    _host("render-01", True, 95, 130),
    _host("render-02", True, 75, 110),
    _host("render-03", False, 17, 23),
    _host("render-04", False, 41),
)
_BROKEN_HOST = "render-04"
# A host that fails its frames at once is free again at once, and so is handed more than any other.
_CRASHES = Lane(f"{_BROKEN_HOST}/crashes", 4 * MINUTE, _OWNERS, 1)


def deliveries(period: Period) -> Iterator[Delivery]:
    yield Delivery(opencue.read_completion, list(_completions(period)))
    statuses, readings = [], []
    for time in period.sample_times:
        for number, host in enumerate(_HOSTS):
            runs = {
                index: run
                for index, lane in enumerate(_lanes(host))
                if (run := lane.running_at(time)) and _takes_place(host, run, period)
            }
            statuses.append(_status(host, runs, time))
            if host.has_gpus:
                readings.append(_readings(host, number, runs, time))
    yield Delivery(opencue.read_status, statuses)
    yield Delivery(native.read_devices, readings)


def _lanes(host: _Host) -> tuple[Lane, ...]:
    return (*host.lanes, _CRASHES) if host.name == _BROKEN_HOST else host.lanes


def _takes_place(host: _Host, run: Run, period: Period) -> bool:
    is_broken = host.name == _BROKEN_HOST and run.start > period.origin - 4 * HOUR
    return is_broken == (run.lane == _CRASHES.name)


def _completions(period: Period) -> Iterator[dict[str, Any]]:
    for host in _HOSTS:
        for index, lane in enumerate(_lanes(host)):
            for run in lane.finished_in(period):
                if _takes_place(host, run, period):
                    yield {
                        "host": _render_host(host, []),
                        "frame": _frame(host, index, run, run.end),
                        "exitStatus": 139 if lane is _CRASHES else 33 if run.luck > 0.97 else 0,
                        "runTime": run.end - run.start,
                        "observed_at": run.end,
                    }


def _status(host: _Host, runs: dict[int, Run], time: int) -> dict[str, Any]:
    frames = [_frame(host, index, run, time) for index, run in runs.items()]
    booked = len(frames) * _FRAME_CORES * 100
    return {
        "host": _render_host(host, frames),
        "frames": frames,
        "coreInfo": {"totalCores": _CORES * 100, "idleCores": _CORES * 100 - booked, "bookedCores": booked},
        "observed_at": time,
    }


def _render_host(host: _Host, frames: list[dict[str, Any]]) -> dict[str, Any]:
    gpus = len(host.lanes) * host.has_gpus
    gpu_kilobytes = gpus * L40S.memory_bytes // 1000
    return {
        "name": host.name,
        "facility": _POOL,
        "numProcs": 2,
        "coresPerProc": _CORES * 50,
        "totalMem": _MEMORY_KIB,
        "freeMem": _MEMORY_KIB - 6 * 2**20 - sum(frame["rss"] for frame in frames),
        "totalMcp": 900 * 2**20,
        "freeMcp": (780 - 40 * len(frames)) * 2**20,
        "numGpus": gpus,
        "totalGpuMem": gpu_kilobytes,
        "freeGpuMem": gpu_kilobytes - sum(frame.get("usedGpuMemory", 0) for frame in frames),
        "tags": ["gpu" if gpus else "general"],
        "attributes": {"SP_OS": "Linux"},
    }


def _frame(host: _Host, index: int, run: Run, time: int) -> dict[str, Any]:
    show, shot, user, layer = run.owner
    identity = str(uuid5(NAMESPACE_OID, f"{run.lane}/{run.number}"))
    rss = run.memory_at(time, (20 + 70 * run.luck) * GIB) // 1024
    frame = {
        "resourceId": identity,
        "frameId": identity,
        "jobName": f"{show}-{shot}-{user}_{layer}",
        "frameName": f"{1001 + run.number % 240}-{layer}",
        "startTime": run.start * 1000 + 1,
        "numCores": _FRAME_CORES * 100,
        "rss": rss,
        "maxRss": rss,
    }
    if host.has_gpus:
        used = _gpu_memory(run, time) // 1000
        frame |= {"numGpus": 1, "usedGpuMemory": used, "maxUsedGpuMemory": used, "attributes": {"GPU_LIST": str(index)}}
    return frame


def _gpu_memory(run: Run, time: int) -> int:
    return run.memory_at(time, (14 + 28 * run.luck) * GIB)


def _readings(host: _Host, number: int, runs: dict[int, Run], time: int) -> dict[str, Any]:
    devices = []
    for index in range(len(host.lanes)):
        run = runs.get(index)
        load = percent(55 + 40 * run.luck + 10 * wobble(time, 40 + number * 2 + index)) if run else 0
        devices.append(L40S.reading(index, load, {"used": _gpu_memory(run, time) if run else 0}))
    return {"pool": _POOL, "name": host.name, "observed_at": time, "devices": devices}
