"""The rules and the wording of findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from models.records import Queue
from models.replies import Finding
from models.rules.fleet import LIVE_STATES, Fleet
from models.timeline import DAY
from models.units import format_time, int_if_whole

Kind = Literal["idle_allocated_gpu", "gpu_missing", "worker_stale", "worker_doubled", "queue_starved", "worker_failing"]

_FEWEST_FAILURES = 5


class IdleDevice(NamedTuple):
    pool: str
    worker: str
    key: str
    model: str | None
    load: float
    measured_slots: int
    project: str | None
    user: str | None


class Tally(NamedTuple):
    """A worker's finished attempts in the window."""

    pool: str
    worker: str | None
    attempts: int
    failed: int


def idle_allocated_gpus(devices: Iterable[IdleDevice], window_slots: int) -> Iterator[Finding]:
    for one in devices:
        yield Finding(
            kind="idle_allocated_gpu",
            pool=one.pool,
            name=one.worker,
            device=one.key,
            project=one.project,
            user=one.user,
            message=f"{one.key} on {one.worker} was allocated and under 5 % load "
            f"for all {one.measured_slots * 5} measured minutes",
            evidence={
                "model": one.model,
                "utilization_percent": round(one.load, 2),
                "measured_slots": one.measured_slots,
                "window_slots": window_slots,
                "idle_allocated_gpu_hours": one.measured_slots / 12,
            },
        )


def missing_gpus(fleet: Fleet, most: Mapping[tuple[str, str, str], float]) -> Iterator[Finding]:
    """`most` is keyed by pool, source and name. A manager is no host: its GPUs leave with its workers."""
    for worker in fleet.workers:
        before, now = int_if_whole(most.get((worker.pool, worker.source, worker.name))), worker.gpus.total
        if worker.kind == "host" and worker.state in LIVE_STATES and before and now is not None and now < before:
            yield Finding(
                kind="gpu_missing",
                pool=worker.pool,
                name=worker.name,
                message=f"{worker.name} reports {now} of the {before} GPUs that it had in the last day",
                evidence={"source": worker.source, "gpus": now, "most_gpus": before},
            )


def stale_workers(fleet: Fleet) -> Iterator[Finding]:
    for worker in fleet.workers:
        if worker.state == "stale" and worker.observed_at >= fleet.at - DAY:
            yield Finding(
                kind="worker_stale",
                pool=worker.pool,
                name=worker.name,
                message=f"{worker.name} has been silent since {format_time(worker.observed_at.replace(microsecond=0))}",
                evidence={"source": worker.source, "observed_at": worker.observed_at},
            )


def doubled_workers(fleet: Fleet) -> Iterator[Finding]:
    sources = defaultdict(list)
    for worker in fleet.workers:
        if worker.state in LIVE_STATES:
            sources[worker.pool, worker.name].append(worker.source)
    for (pool, name), reporting in sources.items():
        if len(reporting) > 1:
            reporting.sort()
            yield Finding(
                kind="worker_doubled",
                pool=pool,
                name=name,
                message=f"{' and '.join(reporting)} each report {name}, so capacity counts it more than once",
                evidence={"sources": reporting},
            )


def starved_queues(live: Iterable[Queue], slots: Mapping[tuple[str, str], int], window_slots: int) -> Iterator[Finding]:
    """`slots` counts the sampled slots of each queue that starved in all of them."""
    for queue in live:
        if sampled := slots.get((queue.pool, queue.name)):
            yield Finding(
                kind="queue_starved",
                pool=queue.pool,
                name=queue.name,
                message=f"tasks waited in {queue.name} and none ran for all {sampled * 5} sampled minutes",
                evidence={
                    "tasks_waiting": queue.tasks_waiting,
                    "workers": queue.workers,
                    "sampled_slots": sampled,
                    "window_slots": window_slots,
                },
            )


def failing_workers(tallies: list[Tally]) -> Iterator[Finding]:
    attempts: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for one in tallies:
        attempts[one.pool] += one.attempts
        failed[one.pool] += one.failed
    for one in tallies:
        others, others_failed = attempts[one.pool] - one.attempts, failed[one.pool] - one.failed
        is_failing = one.failed >= _FEWEST_FAILURES and one.failed * 5 >= one.attempts * 4
        if one.worker and is_failing and others_failed * 2 < others:
            yield Finding(
                kind="worker_failing",
                pool=one.pool,
                name=one.worker,
                message=f"{one.worker} failed {one.failed} of {one.attempts} attempts, "
                f"while the rest of its pool failed {others_failed} of {others}",
                evidence={
                    "attempts": one.attempts,
                    "failed_attempts": one.failed,
                    "other_attempts": others,
                    "other_failed_attempts": others_failed,
                },
            )
