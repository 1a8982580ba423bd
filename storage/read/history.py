"""Capacity, GPU and queue history, from the coarsest aggregates that can answer the question."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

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
from models.limits import POINTS_PER_REPLY
from models.records import RESOURCES, Demand, Resource
from models.selection import Labels
from models.timeline import SLOT, floor, too_many_points
from storage.db.database import Connection
from storage.db.statements import Arguments, all_of
from storage.worker_rows import AMOUNT_COLUMNS

_Point = TypeVar("_Point")
Key = dict[str, str | int | None]


class Statement(NamedTuple):
    """Selects the group's keys, `step` (from 1) and the measures."""

    sql: str
    arguments: list[Any]


class _Hierarchy(NamedTuple):
    columns: Mapping[str, str]
    """The column behind each group key."""
    measures: Sequence[str]
    slots: str
    hours: str
    detail: str = ""
    """A query with the measures of `slots` for each worker or device, and its `pool` and `worker`."""
    labelled: str = ""
    """The columns that `detail` and `workers` share."""


_CAPACITY = _Hierarchy(
    {"pool": "pool", "source": "source", "worker": "worker"},
    ("workers", *AMOUNT_COLUMNS),
    *("capacity_slots", "capacity_hours"),
    "SELECT s.*, w.name AS worker FROM worker_slots s LEFT JOIN workers w ON w.id = s.worker_id",
    "pool, worker, source",
)
_GPUS = _Hierarchy(
    {key: key for key in ("pool", "vendor", "model", "worker", "device", "project")} | {"user": "user_name"},
    (
        *("slots", "measured_slots", "load", "idle_slots", "allocated_slots", "idle_allocated_slots"),
        *("memory_used", "memory_total", "deciwatts", "max_temperature"),
    ),
    *("gpu_slots", "gpu_hours"),
    """SELECT time, s.pool, vendor, model, d.worker, d.key AS device, holder[1] AS project, holder[2] AS user_name,
        1 AS slots, (load IS NOT NULL)::int AS measured_slots, load::float8,
        (idle IS TRUE)::int AS idle_slots, allocated::int AS allocated_slots,
        (idle IS TRUE AND allocated)::int AS idle_allocated_slots,
        CASE WHEN memory_total IS NOT NULL THEN memory_used::float8 END AS memory_used,
        CASE WHEN memory_used IS NOT NULL THEN memory_total::float8 END AS memory_total,
        deciwatts::float8, max_temperature
    FROM device_slots s LEFT JOIN devices d ON d.id = s.device_id""",
    "pool, worker",
)
_QUEUES = _Hierarchy(
    {"pool": "pool", "name": "name"},
    ("tasks_waiting", "tasks_running", "workers", *Demand.__struct_fields__),
    *("demand_slots", "demand_hours"),
)
_GPU_POINT = """sum(slots::float8) / 12, sum(measured_slots::float8) / 12, sum(load) / 1200,
    sum(load) / nullif(sum(measured_slots::float8), 0), sum(idle_slots::float8) / 12,
    sum(allocated_slots::float8) / 12, sum(idle_allocated_slots::float8) / 12,
    100 * sum(memory_used) / nullif(sum(memory_total), 0), sum(deciwatts) / 120000,
    round(max(max_temperature) * 10000::float8) / 10000"""


async def capacity_history(connection: Connection, question: Question) -> CapacityHistory:
    def point(time: datetime, partial: bool, values: Sequence[Any]) -> CapacityPoint:
        amounts = {name: Resource(*values[index * 4 + 1 : index * 4 + 5]) for index, name in enumerate(RESOURCES)}
        return CapacityPoint(time=time, partial=partial, workers=values[0], **amounts)

    found = await series(connection, question, capacity_statement(question), point)
    return CapacityHistory(*heading(question), [CapacitySeries(*one) for one in found])


async def gpu_history(connection: Connection, question: Question) -> GpuHistory:
    def point(time: datetime, partial: bool, values: Sequence[Any]) -> GpuPoint:
        return GpuPoint(time, partial, *values)

    found = await series(connection, question, gpu_statement(question), point)
    return GpuHistory(*heading(question), [GpuSeries(*one) for one in found])


async def queue_history(connection: Connection, question: Question) -> QueueHistory:
    def point(time: datetime, partial: bool, values: Sequence[Any]) -> QueuePoint:
        return QueuePoint(time, partial, values[0], values[1], values[2], Demand(*values[3:]))

    found = await series(connection, question, queue_statement(question), point)
    return QueueHistory(*heading(question), [QueueSeries(*one) for one in found])


def capacity_statement(question: Question) -> Statement:
    return _level_statement(_CAPACITY, question)


def queue_statement(question: Question) -> Statement:
    return _level_statement(_QUEUES, question)


def gpu_statement(question: Question) -> Statement:
    arguments = Arguments()
    keys = _keys(_GPUS, question)
    step = f"width_bucket(time, {arguments.add(question.timeline.edges)}::timestamptz[])"
    rows = _rows(_GPUS, question, arguments, question.timeline.end)
    return Statement(
        f"SELECT {keys} {step} AS step, {_GPU_POINT} FROM ({rows}) rows GROUP BY {keys} step", arguments.values
    )


def heading(question: Question) -> tuple[datetime, datetime, int | None]:
    return question.timeline.start, question.timeline.end, question.timeline.step_seconds


async def series(
    connection: Connection,
    question: Question,
    statement: Statement,
    point: Callable[[datetime, bool, Sequence[Any]], _Point],
    unit: timedelta = SLOT,
) -> list[tuple[Key, list[_Point]]]:
    """Run a statement, and make a series of each group's rows."""
    width, edges, now = len(question.group_by), question.timeline.edges, question.now
    keys = [str(position) for position in range(1, width + 1)]
    sql = f"{statement.sql} ORDER BY {', '.join([*keys, 'step'])} LIMIT {POINTS_PER_REPLY + 1}"
    rows = await connection.fetch(sql, *statement.arguments)
    if len(rows) > POINTS_PER_REPLY:
        raise too_many_points(edges[-1] - edges[0], await _count_groups(connection, statement, width), unit)
    return [
        (
            dict(zip(question.group_by, key, strict=True)),
            [point(edges[row[width] - 1], edges[row[width]] > now, row[width + 1 :]) for row in group],
        )
        for key, group in groupby(rows, lambda row: row[:width])
    ]


async def _count_groups(connection: Connection, statement: Statement, width: int) -> int:
    if not width:
        return 1
    keys = ", ".join(f"key_{position}" for position in range(width))
    sql = f"SELECT count(*) FROM (SELECT DISTINCT {keys} FROM ({statement.sql}) points ({keys})) groups"
    return int(await connection.fetchval(sql, *statement.arguments))


def _level_statement(hierarchy: _Hierarchy, question: Question) -> Statement:
    """For amounts that have a level in each slot. A slot that has not begun is left out, whatever it holds."""
    arguments = Arguments()
    keys = _keys(hierarchy, question)
    end = min(question.timeline.end, floor(question.now, SLOT) + SLOT)
    edges = f"{arguments.add(question.timeline.edges)}::timestamptz[]"
    rows = _rows(hierarchy, question, arguments, end)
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


def _rows(hierarchy: _Hierarchy, question: Question, arguments: Arguments, end: datetime) -> str:
    """The aggregate rows that pass the filters, from the timeline's start to `end`."""
    conditions = arguments.among({hierarchy.columns[key]: values for key, values in question.filters.items()})
    if question.label:
        conditions.append(_has_labels(hierarchy.labelled, question.label, arguments))
    columns = f"{_keys(hierarchy, question)} time, {', '.join(hierarchy.measures)}"
    return " UNION ALL ".join(
        f"SELECT {columns} FROM {table} "
        f"WHERE {all_of([f'time >= {arguments.add(start)}', f'time < {arguments.add(stop)}', *conditions])}"
        for table, start, stop in _ranges(hierarchy, question, end)
    )


def _ranges(hierarchy: _Hierarchy, question: Question, end: datetime) -> Iterator[tuple[str, datetime, datetime]]:
    start = question.timeline.start
    asked = {*question.group_by, *(key for key, values in question.filters.items() if values is not None)}
    first, last = question.timeline.whole_hours(end)
    if question.label or asked & {"worker", "device"}:
        yield f"({hierarchy.detail}) detail", start, end
    elif question.stat != "mean" or first == last:
        yield hierarchy.slots, start, end
    else:
        yield hierarchy.hours, first, last
        yield from ((hierarchy.slots, *edge) for edge in ((start, first), (last, end)) if edge[0] < edge[1])


def _has_labels(shared: str, labels: Labels, arguments: Arguments) -> str:
    wanted = [
        f"p.labels ->> {arguments.add(key)}::text = ANY({arguments.add(list(values))})"
        for key, values in labels.items()
    ]
    return f"""({shared}) IN (SELECT {shared} FROM (
        SELECT w.pool, w.name AS worker, w.source FROM workers w JOIN worker_profiles p ON p.id = w.profile_id
        WHERE {all_of(wanted)}) labelled)"""
