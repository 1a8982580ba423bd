"""From a manager's record to its supply and its demand."""

from datetime import datetime
from typing import Any

from models import limits
from models.errors import RejectedReportError
from models.reading.fields import Fields, quoted
from models.reading.wrong_route import misdirected, proven_route_of, route_of
from models.records import CapacityEstimate, Category, Demand, JsonObject, Queue, Report, Resource, Worker
from models.rules import foremen
from models.sources.taskvine import keys
from models.units import format_time, int_if_whole

MANAGER_TYPES = ("vine_manager", "wq_master")
_MIB = 2**20  # What cctools calls a MB.
_CATEGORIES_PER_QUEUE = 200
_RESOURCES = {"cores": "cores", "memory": "memory_bytes", "disk": "disk_bytes", "gpus": "gpus"}
_BASIS_OF_PREFIX = {"~": "observed", ">": "exceeded"}


def convert(record: JsonObject, fields: Fields) -> Report | None:
    if _record_type(record) not in MANAGER_TYPES:
        return None
    pool = fields.pool(record, record.get("project"), "project")
    name = _name(record, fields)
    started_at = _start(record, fields)
    observed_at = _observed_at(record, started_at, fields)
    workers_key = "workers_connected" if record.get("workers") is None else "workers"
    workers = _count(record, workers_key, fields)
    worker = Worker(
        pool=pool,
        name=name,
        source="taskvine",
        kind="manager",
        observed_at=observed_at,
        labels=fields.labels(None),
        workers=workers,
        cores=_supply(record, "cores", fields),
        memory_bytes=_supply(record, "memory", fields),
        disk_bytes=_supply(record, "disk", fields),
        gpus=_supply(record, "gpus", fields),
    )
    queue = Queue(
        pool=pool,
        name=name,
        source="taskvine",
        observed_at=observed_at,
        tasks_waiting=_count(record, "tasks_waiting", fields),
        tasks_running=_count(record, "tasks_on_workers", fields),
        tasks_left=_count(record, "tasks_left", fields),
        workers=workers,
        demand=Demand(**_amounts(record, "tasks_total_", fields)),
        started_at=started_at,
        capacity=CapacityEstimate(
            **_amounts(record, "capacity_", fields),
            tasks=fields.number(record.get("capacity_tasks"), "capacity_tasks"),
            weighted_tasks=fields.number(record.get("capacity_weighted"), "capacity_weighted"),
        ),
        counters=_counters(record, fields),
        categories=_categories(record, fields),
        attributes=_attributes(record, fields),
    )
    if foremen.is_foreman(queue):
        foremen.set_figures_aside(worker, queue)
    return Report(worker=worker, queue=queue)


def _record_type(record: JsonObject) -> str:
    kind = record.get("type")
    # A CouchDB document has a type too.
    if isinstance(kind, str) and kind.strip() and proven_route_of(record) != "wmcore":
        return kind.strip()
    route = route_of(record)
    if "addrport" in record or "address_port" in record:
        raise RejectedReportError(
            "this describes one worker, and type is missing: send its manager's record instead", "wrong_route"
        )
    problem = "is missing" if kind is None else f"is {quoted(kind)}"
    # A manager's record that has lost its type resembles one of our own queues.
    other_route = None if route == "taskvine" or "starttime" in record else route
    raise misdirected(other_route, f"a TaskVine or Work Queue catalog record (type {problem})")


def _name(record: JsonObject, fields: Fields) -> str:
    key = "address" if record.get("name") in (None, "") else "name"
    host = fields.name(record.get(key) or fields.context.sender, "name" if key == "name" else "name or address")
    port = fields.integer(record.get("port"), "port", 65535)
    if port is None:
        fields.warn("value_assumed", "port is unknown: the manager is named by its host alone")
        return host
    return fields.name(f"{host}:{port}", key)


def _start(record: JsonObject, fields: Fields) -> datetime | None:
    try:
        start = fields.time(record.get("starttime"), "starttime")
        return start and fields.storable_time(start, "starttime")
    except RejectedReportError as error:
        fields.warn("value_discarded", f"{error}: stored as unknown")
        return None


def _observed_at(record: JsonObject, started_at: datetime | None, fields: Fields) -> datetime:
    if stated := fields.stated_time(record):
        return stated
    heard = fields.time(record.get("lastheardfrom"), "lastheardfrom")
    if heard and started_at and heard < started_at:
        # The catalog's history does not log changes of lastheardfrom, so it may be that of an earlier run.
        fields.warn(
            "value_assumed",
            f"lastheardfrom is {format_time(heard)}, before starttime: the sample is dated {format_time(started_at)}. "
            "For a page from the catalog's history, pass its time as observed_at",
        )
        return started_at
    return fields.observed_at(record, heard, "lastheardfrom")


def _count(record: JsonObject, key: str, fields: Fields, parent: str = "") -> int | None:
    return fields.integer(record.get(key), parent + key)


def _amount(value: Any, resource: str, field: str, fields: Fields) -> float | None:
    return fields.size(value, field, _MIB) if resource in ("memory", "disk") else fields.number(value, field)


def _amounts(record: JsonObject, prefix: str, fields: Fields) -> dict[str, float | None]:
    return {ours: _amount(record.get(prefix + name), name, prefix + name, fields) for name, ours in _RESOURCES.items()}


def _supply(record: JsonObject, name: str, fields: Fields) -> Resource:
    total, allocated = (_amount(record.get(key), name, key, fields) for key in (f"{name}_total", f"{name}_inuse"))
    # More than the total may be in use: disk counts the workers' caches too.
    available = None if total is None or allocated is None else max(total - allocated, 0)
    return Resource(total=total, allocated=allocated, available=available)


def _counters(record: JsonObject, fields: Fields) -> dict[str, float | None]:
    # Ours for theirs. Their tasks_running leaves out tasks whose results wait on a worker, unlike the queue's.
    counts = {key: key for key in keys.COUNTS} | {"tasks_executing": "tasks_running"}
    if "tasks_done" not in record:
        counts["tasks_done"] = "tasks_complete"
    counters = {ours: fields.number(record[key], key) for ours, key in counts.items() if key in record}
    for key in keys.MICROSECONDS:
        if key in record:
            microseconds = fields.number(record[key], key, limits.MAX_SECONDS * 10**6)
            counters[f"{key}_seconds"] = microseconds and microseconds / 10**6
    for ours, key, scale in (
        ("sent_bytes", "bytes_sent", 1),
        ("received_bytes", "bytes_received", 1),
        ("cache_bytes", "inuse_cache", _MIB),
    ):
        if key in record:
            counters[ours] = fields.size(record[key], key, scale)
    return counters


def _attributes(record: JsonObject, fields: Fields) -> dict[str, str]:
    attributes = {}
    for key in keys.ATTRIBUTES:
        if isinstance(value := record.get(key, record.get(keys.EARLIER_NAMES.get(key, key))), float):
            value = int_if_whole(value)
        if text := fields.text(str(value).lower() if isinstance(value, bool) else value, key):
            attributes[key] = text
    return attributes


def _categories(record: JsonObject, fields: Fields) -> list[Category]:
    items = fields.items(record.get("categories"), "categories")
    if len(items) > _CATEGORIES_PER_QUEUE:
        fields.warn("value_cut", f"categories has {len(items)} items: only the first {_CATEGORIES_PER_QUEUE} are kept")
    return [
        _category(category, f"categories[{index}].", fields)
        for index, item in enumerate(items[:_CATEGORIES_PER_QUEUE])
        if (category := fields.section(item, f"categories[{index}]"))
    ]


def _category(category: JsonObject, parent: str, fields: Fields) -> Category:
    sizes, basis = {}, {}
    for name, ours in _RESOURCES.items():
        limit, how = category.get(f"max_{name}"), "declared"
        if isinstance(limit, str) and limit[:1] in _BASIS_OF_PREFIX:
            limit, how = limit[1:], _BASIS_OF_PREFIX[limit[0]]
        if limit != "na" and (size := _amount(limit, name, f"{parent}max_{name}", fields)) is not None:
            sizes[ours], basis[ours] = size, how
    return Category(
        name=fields.text(category.get("category"), f"{parent}category") or "",
        tasks_waiting=_count(category, "tasks_waiting", fields, parent),
        tasks_running=_count(category, "tasks_running", fields, parent),
        tasks_done=_count(category, "tasks_done", fields, parent),
        tasks_failed=_count(category, "tasks_failed", fields, parent),
        largest_task=Demand(**sizes),
        basis=basis,
    )
