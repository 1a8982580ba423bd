"""Capacity, GPU and queue history, from the coarsest aggregates that can answer the question."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from models.history import (
    CapacityHistory,
    CapacityPoint,
    CapacitySeries,
    GpuHistory,
    GpuPoint,
    GpuSeries,
    Question,
    QueueHistory,
    QueuePoint,
    QueueSeries,
)
from models.records import Demand
from models.timeline import SLOT, floor
from storage.db.database import Connection
from storage.db.statements import Arguments, all_of
from storage.read.members import Members, devices_asked_for, workers_asked_for
from storage.read.points import Statement, heading, series
from storage.worker_rows import AMOUNT_COLUMNS


class _Levels(NamedTuple):
    slots: str
    hours: str


class _Hierarchy(NamedTuple):
    columns: Mapping[str, str]
    """The column behind each group key."""
    measures: Sequence[str]
    by_pool: _Levels
    by_worker: _Levels = _Levels("", "")
    """Its slots may be by device."""


_NAMED = "(SELECT s.*, w.name AS worker FROM {} s LEFT JOIN workers w ON w.id = s.worker_id) named"
_CAPACITY = _Hierarchy(
    {"pool": "pool", "source": "source", "worker": "worker"},
    ("workers", *AMOUNT_COLUMNS),
    _Levels("capacity_slots", "capacity_hours"),
    _Levels(_NAMED.format("worker_slots"), _NAMED.format("worker_hours")),
)
_DEVICE_SLOTS = """(
    SELECT time, s.pool, vendor, model, device_id, d.worker, d.key AS device,
        holder[1] AS project, holder[2] AS user_name,
        1 AS slots, (load IS NOT NULL)::int AS measured_slots, load::float8,
        (idle IS TRUE)::int AS idle_slots, allocated::int AS allocated_slots,
        (idle IS TRUE AND allocated)::int AS idle_allocated_slots,
        CASE WHEN memory_total IS NOT NULL THEN memory_used::float8 END AS memory_used,
        CASE WHEN memory_used IS NOT NULL THEN memory_total::float8 END AS memory_total,
        deciwatts::float8, max_temperature
    FROM device_slots s LEFT JOIN devices d ON d.id = s.device_id) named"""
_GPUS = _Hierarchy(
    {key: key for key in ("pool", "vendor", "model", "worker", "device", "project")} | {"user": "user_name"},
    (
        *("slots", "measured_slots", "load", "idle_slots", "allocated_slots", "idle_allocated_slots"),
        *("memory_used", "memory_total", "deciwatts", "max_temperature"),
    ),
    _Levels("gpu_slots", "gpu_hours"),
    _Levels(_DEVICE_SLOTS, "worker_gpu_hours"),
)
_QUEUES = _Hierarchy(
    {"pool": "pool", "name": "name"},
    ("tasks_waiting", "tasks_running", "workers", *Demand.__struct_fields__),
    _Levels("demand_slots", "demand_hours"),
)
_GPU_POINT = """sum(slots::float8) / 12, sum(measured_slots::float8) / 12, sum(load) / 1200,
    sum(load) / nullif(sum(measured_slots::float8), 0), sum(idle_slots::float8) / 12,
    sum(allocated_slots::float8) / 12, sum(idle_allocated_slots::float8) / 12,
    100 * sum(memory_used) / nullif(sum(memory_total), 0), sum(deciwatts) / 120000,
    round(max(max_temperature) * 10000::float8) / 10000"""


async def capacity_history(connection: Connection, question: Question) -> CapacityHistory:
    statement = capacity_statement(question, await workers_asked_for(connection, question))
    found = await series(connection, question, statement, CapacityPoint)
    return CapacityHistory(*heading(question), [CapacitySeries(*one) for one in found])


async def gpu_history(connection: Connection, question: Question) -> GpuHistory:
    statement = gpu_statement(question, await devices_asked_for(connection, question))
    found = await series(connection, question, statement, GpuPoint)
    return GpuHistory(*heading(question), [GpuSeries(*one) for one in found])


async def queue_history(connection: Connection, question: Question) -> QueueHistory:
    found = await series(connection, question, queue_statement(question), QueuePoint)
    return QueueHistory(*heading(question), [QueueSeries(*one) for one in found])


def capacity_statement(question: Question, workers: Members | None = None) -> Statement:
    return _level_statement(_CAPACITY, question, workers)


def queue_statement(question: Question) -> Statement:
    return _level_statement(_QUEUES, question, None)


def gpu_statement(question: Question, devices: Members | None = None) -> Statement:
    arguments = Arguments()
    keys = _keys(_GPUS, question)
    step = f"width_bucket(time, {arguments.add(question.timeline.edges)}::timestamptz[])"
    rows = _rows(_GPUS, question, devices, arguments, question.timeline.end)
    return Statement(
        f"SELECT {keys} {step} AS step, {_GPU_POINT} FROM ({rows}) rows GROUP BY {keys} step", arguments.values
    )


def _level_statement(hierarchy: _Hierarchy, question: Question, members: Members | None) -> Statement:
    """For amounts that have a level in each slot. A slot that has not begun is left out, whatever it holds."""
    arguments = Arguments()
    keys = _keys(hierarchy, question)
    end = min(question.timeline.end, floor(question.now, SLOT) + SLOT)
    edges = f"{arguments.add(question.timeline.edges)}::timestamptz[]"
    rows = _rows(hierarchy, question, members, arguments, end)
    sums = ", ".join(f"sum({name}) AS {name}" for name in hierarchy.measures)
    if question.stat == "mean":
        means = ", ".join(f"{name} / begun" for name in hierarchy.measures)
        length = f"least(({edges})[step + 1], {arguments.add(end)}) - ({edges})[step]"
        sql = f"""SELECT {keys} step, {means}
            FROM (SELECT {keys} width_bucket(time, {edges}) AS step, {sums}
                  FROM ({rows}) rows GROUP BY {keys} step) sums,
            LATERAL (SELECT date_part('epoch', {length}) / {SLOT.seconds} AS begun OFFSET 0) slots"""
    else:
        extremes = ", ".join(f"{question.stat}({name})" for name in hierarchy.measures)
        sql = f"""SELECT {keys} width_bucket(time, {edges}) AS step, {extremes}
            FROM (SELECT {keys} time, {sums} FROM ({rows}) rows GROUP BY {keys} time) slots GROUP BY {keys} step"""
    return Statement(sql, arguments.values)


def _keys(hierarchy: _Hierarchy, question: Question) -> str:
    return "".join(f"{hierarchy.columns[key]}, " for key in question.group_by)


def _rows(
    hierarchy: _Hierarchy, question: Question, members: Members | None, arguments: Arguments, end: datetime
) -> str:
    """The aggregate rows that pass the filters, from the timeline's start to `end`."""
    filters = {key: values for key, values in question.filters.items() if key not in ("worker", "device")}
    shared = arguments.among({hierarchy.columns[key]: values for key, values in filters.items()})
    columns = f"{_keys(hierarchy, question)} time, {', '.join(hierarchy.measures)}"
    selects = []
    for table, start, stop in _ranges(hierarchy, question, end):
        conditions = [f"time >= {arguments.add(start)}", f"time < {arguments.add(stop)}", *shared]
        if members is not None:
            has_only_names = table == _GPUS.by_worker.hours
            conditions.append(members.by_host(arguments) if has_only_names else members.by_id(arguments))
        selects.append(f"SELECT {columns} FROM {table} WHERE {all_of(conditions)}")
    return " UNION ALL ".join(selects)


def _ranges(hierarchy: _Hierarchy, question: Question, end: datetime) -> Iterator[tuple[str, datetime, datetime]]:
    start = question.timeline.start
    asked = {*question.group_by, *(key for key, values in question.filters.items() if values is not None)}
    levels = hierarchy.by_worker if question.label or asked & {"worker", "device"} else hierarchy.by_pool
    first, last = question.timeline.whole_hours(end)
    if question.stat != "mean" or first == last or "device" in asked:
        yield levels.slots, start, end
    else:
        yield levels.hours, first, last
        yield from ((levels.slots, *edge) for edge in ((start, first), (last, end)) if edge[0] < edge[1])
