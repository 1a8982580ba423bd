"""A TaskVine manager whose workers come and go with its backlog, and a new one that no worker has joined."""

from collections.abc import Iterator
from typing import Any

from api.demo.world import DAY, HOUR, Delivery, Period, activity, wobble
from models.sources import taskvine

_TASK = {"cores": 4, "memory": 16_384, "disk": 20_480, "gpus": 0.25}
_TASKS_PER_WORKER = 4


def deliveries(period: Period) -> Iterator[Delivery]:
    reports = []
    for time in period.sample_times:
        busy = activity(time - HOUR)
        workers = round(6 + 6 * busy)
        wanted = round(18 + 50 * activity(time) + 8 * wobble(time, 80))
        running = min(wanted, workers * _TASKS_PER_WORKER)
        reports.append(_manager("protein-folding", 9123, period.origin - 8 * DAY, time, workers, running, wanted))
        if time >= (started := period.origin - 2 * HOUR):
            reports.append(_manager("genome-assembly", 9124, started, time, 0, 0, 24))
    yield Delivery(taskvine.read, reports, "campus")


def _manager(
    project: str, port: int, started: int, time: int, workers: int, running: int, tasks: int
) -> dict[str, Any]:
    record = {
        "type": "vine_manager",
        "project": project,
        "name": "submit.example.org",
        "port": port,
        "owner": "pipeline",
        "starttime": started,
        "lastheardfrom": time,
        "workers": workers,
        "tasks_waiting": tasks - running,
        "tasks_on_workers": running,
        "tasks_running": running,
        "tasks_left": 0,
    }
    for resource, each in _TASK.items():
        record[f"{resource}_total"] = int(each * _TASKS_PER_WORKER * workers)
        record[f"{resource}_inuse"] = int(each * running)
        record[f"tasks_total_{resource}"] = int(each * tasks)
    return record
