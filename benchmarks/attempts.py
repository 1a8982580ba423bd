"""Lists of jobs and a year's usage, over a million attempts and over a tenth of that."""

import random
import time
from contextlib import ExitStack
from functools import partial
from math import isclose
from typing import Any

from benchmarks import history, systems
from benchmarks.figures import Table, ratio
from benchmarks.systems import Fleetgauge

_YEAR = 365 * 86_400
_RARE = 20
_LOST_SHARE = 10
_PER_PART = 100_000


def run(table: Table, rounds: int) -> None:
    start = int(time.time()) - _YEAR - 86_400
    questions = {
        "`/v1/jobs` by `name`": "/v1/jobs?name=rare",
        "`/v1/jobs` by a rare `outcome`": "/v1/jobs?outcome=out_of_memory",
        "`/v1/jobs` by a rare `source`": "/v1/jobs?source=opencue",
        "A year's usage by month and project, a tenth lost": f"/v1/usage?start={start}&step=1mo&group_by=project",
        "The same in India's time zone": f"/v1/usage?start={start}&step=1mo&group_by=project&tz=Asia/Kolkata",
    }
    for engine in table.engines:
        with systems.postgresql(engine) as cluster, ExitStack() as running:
            both = [running.enter_context(systems.fleetgauge(cluster)) for _ in range(2)]
            for ours, count in zip(both, (1_000_000, 100_000), strict=True):
                _fill(ours, start, count)
            for figure, question in questions.items():
                if "jobs" in question and {len(one.http.get(question).json()["items"]) for one in both} != {_RARE}:
                    raise RuntimeError(f"{question} does not list its {_RARE} attempts")
                many, few = history.alternate(
                    [partial(history.milliseconds, one, question) for one in both], rounds, 10
                )
                table.add(f"{figure}: a million attempts to 100,000", "at most 2 x", engine, ratio(many, few, "ms"))


def _fill(ours: Fleetgauge, start: int, count: int) -> None:
    rng, lost_core_hours = random.Random(0), 0.0
    for first in range(0, count, _PER_PART):
        jobs, frames = [], []
        for index in range(first, first + _PER_PART):
            end, seconds = start + 86_400 + index * (_YEAR - 86_400) // count, rng.randint(1, 12_000)
            attempt = _attempt(index, rng) | {"started_at": end - seconds}
            if index % (count // _RARE) == 0:
                jobs.append(attempt | {"ended_at": end, "name": "rare", "outcome": "out_of_memory"})
                frame = {"frameId": str(index), "startTime": end * 1000 + 1}
                ours.post("opencue/completion", [{"host": {"name": "render"}, "frame": frame, "runTime": 1}])
            elif index % _LOST_SHARE == 1:
                frames.append(attempt | {"observed_at": end})
                lost_core_hours += seconds * attempt["cores"] / 3600
            else:
                jobs.append(attempt | {"ended_at": end, "outcome": "failed" if rng.random() < 0.05 else "succeeded"})
        ours.post("jobs", jobs)
        ours.post("frames", frames)
    ours.rest()
    [point] = ours.get("/v1/usage", start=start, step="all")["series"][0]["points"]
    if not isclose(point["unfinished_core_hours"], lost_core_hours):
        raise RuntimeError(f"usage is {point}, not {lost_core_hours} unfinished core-hours")


def _attempt(index: int, rng: random.Random) -> dict[str, Any]:
    user = rng.randrange(20)
    return {
        "id": f"job-{index}",
        "name": f"run-{index // 50}",
        "pool": f"pool-{user % 4}",
        "worker": f"node-{rng.randrange(2000):05}",
        "project": f"project-{user % 8}",
        "user": f"user-{user}",
        "cores": rng.choice((1, 4, 16)),
    }
