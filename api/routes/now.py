"""The five answers about one moment: workers, capacity, fit, queues and workers wanted."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Any, get_args

from msgspec import Struct

from api import paging, parameters, polling, tables
from api.endpoints import Call, Reply, endpoint
from api.paging import Cursor, Format, Limit
from api.parameters import choice, number, repeated, size
from api.routes.filters import At, Label, Names, Pools, Sources
from models.errors import ParameterError, SilentPoolError
from models.fit import JobSize, fit
from models.fleet import Fleet, capacity
from models.records import Demand, Queue, State, Worker
from models.replies import Capacity, CapacityGroup, Fit, FittingWorker, QueuePage, WorkerPage, WorkersWanted
from models.selection import Among, WorkerFilter, passes
from models.wanted import Scaling, workers_wanted

_TAG = "Now"
_SILENT = {409: "A pool that the request names has nothing live."}
Wait = Annotated[
    timedelta | None,
    parameters.duration(
        "With `If-None-Match`, hold the reply until the answer changes.", timedelta(), timedelta(seconds=60)
    ),
]
IfSilent = Annotated[str, choice("What a named pool with nothing live gives: a 409, or zero.", ("error", "zero"))]


class WorkersQuery(Struct):
    pool: Pools = None
    source: Sources = None
    name: Names = None
    state: Annotated[Among[str], repeated(choice("Only this state.", get_args(State)))] = None
    label: Label = None
    at: At = None
    wait: Wait = None
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@endpoint("GET /v1/workers", tag=_TAG, scope="read", query=WorkersQuery, reply=WorkerPage)
async def list_workers(call: Call[WorkersQuery]) -> Reply:
    """Each worker's latest sample.

    The latest by observed time, whatever the order of arrival.
    """
    query = call.query

    def answer(fleet: Fleet) -> Reply:
        chosen = WorkerFilter(pool=query.pool, source=query.source, name=query.name, label=query.label)
        workers = [worker for worker in chosen.of(fleet.workers) if passes(worker.state, query.state)]
        return paging.page(
            workers, lambda one: (one.pool, one.name, one.source), query, Worker, WorkerPage, fleet.with_readings
        )

    return await polling.poll_fleet(call, answer, readings=True)


class CapacityQuery(Struct):
    pool: Pools = None
    source: Sources = None
    label: Label = None
    group_by: Annotated[tuple[str, ...], parameters.grouping(("pool", "source"))] = ()
    at: At = None
    wait: Wait = None
    format: Format = "json"


@endpoint("GET /v1/capacity", tag=_TAG, scope="read", query=CapacityQuery, reply=Capacity)
async def get_capacity(call: Call[CapacityQuery]) -> Reply:
    """What exists, is promised, is in use and is free.

    Sums over the workers that are `ready` or `unavailable`. An amount that none of them reports is null, never 0.
    """
    query = call.query

    def answer(fleet: Fleet) -> Reply:
        chosen = WorkerFilter(pool=query.pool, source=query.source, label=query.label)
        summed = capacity(chosen.of(fleet.workers), query.group_by)
        if query.format == "csv":
            return tables.of_groups(CapacityGroup, query.group_by, ((group.key, group) for group in summed.groups))
        return Reply.json(summed)

    return await polling.poll_fleet(call, answer, readings=False)


class FitQuery(Struct):
    cores: Annotated[float, number("Cores that the job needs.", whole=False, example=1)] = 0
    memory_bytes: Annotated[int, size("Main memory that it needs.")] = 0
    disk_bytes: Annotated[int, size("Scratch disk that it needs.")] = 0
    gpus: Annotated[int, number("Whole, unallocated GPUs that it needs on one host.")] = 0
    gpu_memory_bytes: Annotated[int, size("Free memory on each of its GPUs; without `gpus`, a share of one.")] = 0
    pool: Pools = None
    label: Label = None
    gpu_model: Annotated[Among[str], repeated(parameters.text("Only GPUs whose model holds this, in any case."))] = None
    if_silent: IfSilent = "error"
    at: At = None
    wait: Wait = None
    limit: Limit = 100
    format: Format = "json"


@endpoint("GET /v1/capacity/fit", tag=_TAG, scope="read", query=FitQuery, reply=Fit, errors=_SILENT)
async def get_fit(call: Call[FitQuery]) -> Reply:
    """Where a job fits.

    Counts whole copies of the job on each `ready` host, and reserves nothing. Name the pool, so that a typo or a
    dead collector gives a 409 instead of zero.
    """
    query = call.query
    needs = {name: getattr(query, name) for name in ("cores", "memory_bytes", "disk_bytes", "gpus", "gpu_memory_bytes")}
    if not any(needs.values()):
        raise ParameterError(f"say what the job needs: give one of {', '.join(needs)} above 0")
    job = JobSize(**needs, gpu_models=tuple(part.casefold() for part in query.gpu_model or ()))

    def answer(fleet: Fleet) -> Reply:
        _check_heard(call, fleet.live_pools, "worker")
        rooms = WorkerFilter(pool=query.pool, label=query.label).apply(fleet.rooms, lambda room: room.worker)
        if query.format == "csv":
            return tables.of_items(FittingWorker, fit(rooms, job, len(rooms)).workers)
        return Reply.json(fit(rooms, job, query.limit))

    return await polling.poll_fleet(call, answer, readings=bool(job.gpus or job.gpu_memory_bytes))


class QueuesQuery(Struct):
    pool: Pools = None
    name: Names = None
    at: At = None
    wait: Wait = None
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@endpoint("GET /v1/queues", tag=_TAG, scope="read", query=QueuesQuery, reply=QueuePage)
async def list_queues(call: Call[QueuesQuery]) -> Reply:
    """Each live queue's latest demand.

    A queue that has been silent for the stale limit is not listed.
    """
    query = call.query

    def answer(queues: list[Queue]) -> Reply:
        chosen = [queue for queue in queues if passes(queue.pool, query.pool) and passes(queue.name, query.name)]
        return paging.page(chosen, lambda queue: (queue.pool, queue.name), query, Queue, QueuePage)

    return await polling.poll_queues(call, answer)


class WantedQuery(Struct):
    pool: Pools = None
    cores: Annotated[float | None, number("One worker's cores.", whole=False)] = None
    memory_bytes: Annotated[int | None, size("One worker's main memory.")] = None
    disk_bytes: Annotated[int | None, size("One worker's scratch disk.")] = None
    gpus: Annotated[int | None, number("One worker's GPUs.")] = None
    tasks_per_worker: Annotated[int, number("How many tasks one worker should take.", 1)] = 1
    min_workers: Annotated[int, number("Want at least this many.")] = 0
    max_workers: Annotated[int | None, number("Want at most this many.")] = None
    cap_by_capacity: Annotated[bool, parameters.flag("Want no more than each manager can keep fed.")] = False
    if_silent: IfSilent = "error"
    at: At = None
    wait: Wait = None


@endpoint(
    "GET /v1/queues/workers-wanted", tag=_TAG, scope="read", query=WantedQuery, reply=WorkersWanted, errors=_SILENT
)
async def get_workers_wanted(call: Call[WantedQuery]) -> Reply:
    """How many workers to run.

    By the rule of TaskVine's `vine_factory`, over live queues. Name the pool, so that a typo or a dead collector
    gives a 409 instead of scaling to zero.
    """
    query = call.query
    scaling = Scaling(
        worker=Demand(query.cores, query.memory_bytes, query.disk_bytes, query.gpus),
        tasks_per_worker=query.tasks_per_worker,
        min_workers=query.min_workers,
        max_workers=query.max_workers,
        cap_by_capacity=query.cap_by_capacity,
    )

    def answer(queues: list[Queue]) -> Reply:
        chosen = [queue for queue in queues if passes(queue.pool, query.pool)]
        _check_heard(call, (queue.pool for queue in chosen), "queue")
        return Reply.json(workers_wanted(chosen, scaling))

    return await polling.poll_queues(call, answer)


def _check_heard(call: Call[Any], live_pools: Iterable[str], thing: str) -> None:
    if call.named_pools and call.query.if_silent != "zero" and (silent := call.named_pools.difference(live_pools)):
        raise SilentPoolError(
            f"the pool {min(silent)!r} has no {thing} that is not stale: check its name and its collector, "
            "or pass if_silent=zero to count it as empty"
        )
