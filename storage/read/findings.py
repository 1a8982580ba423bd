"""Gathers the evidence that the rules of models/rules/findings.py need."""

from collections.abc import Collection
from datetime import timedelta

from models.records import Queue
from models.replies import Finding
from models.rules import findings
from models.rules.findings import IdleDevice, Tally
from models.rules.fleet import Fleet
from models.selection import Among, passes
from models.timeline import DAY, SLOT, ceil, floor
from storage.db import statements
from storage.db.database import Connection

_SQL = statements.beside(__file__)


async def find(
    connection: Connection,
    fleet: Fleet,
    queues: list[Queue],
    window: timedelta,
    kinds: Collection[str],
    pools: Among[str],
) -> list[Finding]:
    at = fleet.at
    start, end = ceil(at - window, SLOT), ceil(at, SLOT)
    slots = (end - start) // SLOT
    pool_list = None if pools is None else list(pools)
    found: list[Finding] = []
    if "idle_allocated_gpu" in kinds:
        rows = await connection.fetch(_SQL["idle_allocated_gpus"], pool_list, start, end, slots)
        fields = ("pool", "worker", "key", "model", "load", "measured_slots")
        devices = [
            IdleDevice._make([*(row[name] for name in fields), *(row["holder"] or (None, None))]) for row in rows
        ]
        found += findings.idle_allocated_gpus(devices, slots)
    if "gpu_missing" in kinds:
        day = (at - DAY, ceil(at - DAY, SLOT), floor(at, SLOT) - SLOT, at)
        rows = await connection.fetch(_SQL["most_gpus"], pool_list, *day)
        found += findings.missing_gpus(fleet, {(pool, source, name): gpus for pool, source, name, gpus in rows})
    if "worker_stale" in kinds:
        found += findings.stale_workers(fleet)
    if "worker_doubled" in kinds:
        found += findings.doubled_workers(fleet)
    if "worker_failing" in kinds:
        rows = await connection.fetch(_SQL["attempts_by_worker"], pool_list, start, end, at)
        found += findings.failing_workers([Tally(*row) for row in rows])
    retired = {(pool, name) for pool, name in await connection.fetch(_SQL["retired_by_hand"], pool_list, at)}
    retired -= {(worker.pool, worker.name) for worker in fleet.workers} | fleet.measured_hosts
    found = [one for one in found if (one.pool, one.name) not in retired]
    if "queue_starved" in kinds:
        rows = await connection.fetch(_SQL["starved_queues"], pool_list, start, end, slots)
        found += findings.starved_queues(queues, {(pool, name): sampled for pool, name, sampled in rows}, slots)
    return [one for one in found if passes(one.pool, pools)]
