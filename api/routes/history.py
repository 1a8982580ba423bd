"""Answers over time, all from aggregates."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any, get_args

from msgspec import Struct

from api import parameters, tables
from api.endpoints import Call, NoQuery, Reply, endpoint
from api.paging import Format
from api.parameters import Parameter, grouping, repeated, text
from api.routes.filters import Label, Names, Outcomes, Pools, Projects, Sources, Users, Workers
from api.routes.service import current_status
from models import history as shapes
from models.history import Question, Stat
from models.replies import Status
from models.selection import Among
from models.timeline import DAY, HOUR, SLOT, Step, Timeline
from storage import history, usage

_TAG = "History"
_TOO_MANY = {422: "The reply would pass 100,000 points; `detail` names a step that would do."}
_CAPACITY_KEYS = ("pool", "source", "worker")
_GPU_KEYS = ("pool", "vendor", "model", "worker", "device", "project", "user")
_USAGE_KEYS = ("pool", "source", "project", "user", "outcome", "exit_code")
_QUEUE_KEYS = ("pool", "name")
Statistic = Annotated[
    Stat, parameters.choice("The mean over a step's slots, or its lowest or highest slot with data.", get_args(Stat))
]


class HistoryQuery(Struct, kw_only=True):
    start: Annotated[datetime | None, parameters.time("Rounded down to a step; by default `now-24h`.")] = None
    end: Annotated[datetime | None, parameters.time("Excluded, and rounded up to a step; by default `now`.")] = None
    step: Annotated[
        Step | None,
        Parameter(
            "A multiple of `5m` (of `1h` for usage), `1w`, `1mo`, or `all` for one point. "
            "By default one that gives a few hundred points.",
            lambda value, _: Step.parse(value),
        ),
    ] = None
    tz: Annotated[
        tzinfo, parameters.zone("An IANA zone for times without one, and for steps of an hour or more; by default UTC.")
    ] = UTC
    format: Format = "json"
    pool: Pools = None


class CapacityQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_CAPACITY_KEYS)] = ()
    source: Sources = None
    worker: Workers = None
    label: Label = None
    stat: Statistic = "mean"


@endpoint(
    "GET /v1/capacity/history",
    tag=_TAG,
    scope="read",
    query=CapacityQuery,
    reply=shapes.CapacityHistory,
    errors=_TOO_MANY,
)
async def get_capacity_history(call: Call[CapacityQuery]) -> Reply:
    """Capacity over time.

    A worker's value in a 5-minute slot is the mean of its samples there, and a slot is the sum over workers. A step
    is the mean over its slots that have begun, so a host present for half an hour counts half in that hour.
    """
    question = _question(call, _CAPACITY_KEYS)
    async with call.services.store.asking_history() as connection:
        answer = await history.capacity_history(connection, question)
    return _reply(call, answer, shapes.CapacityPoint)


class GpuQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_GPU_KEYS)] = ()
    vendor: Annotated[Among[str], repeated(text("Only this vendor."))] = None
    model: Annotated[Among[str], repeated(text("Only this model, spelt in full."))] = None
    worker: Workers = None
    device: Annotated[Among[str], repeated(text("Only devices with this key, such as `cuda:0`."))] = None
    project: Projects = None
    user: Users = None
    label: Label = None


@endpoint("GET /v1/gpu/utilization", tag=_TAG, scope="read", query=GpuQuery, reply=shapes.GpuHistory, errors=_TOO_MANY)
async def get_gpu_utilization(call: Call[GpuQuery]) -> Reply:
    """Measured GPU use over time.

    Only devices with readings count: GPUs that OpenCue or TaskVine merely count are capacity, never 0 % load.
    A device's readings go to the `project` and `user` of the attempt that holds it in that slot, else to null.
    """
    question = _question(call, _GPU_KEYS)
    async with call.services.store.asking_history() as connection:
        answer = await history.gpu_history(connection, question)
    return _reply(call, answer, shapes.GpuPoint)


class UsageQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_USAGE_KEYS)] = ()
    source: Sources = None
    project: Projects = None
    user: Users = None
    outcome: Outcomes = None
    exit_code: Annotated[Among[int], repeated(parameters.number("Only this exit code.", -(2**32), 2**32))] = None


@endpoint("GET /v1/usage", tag=_TAG, scope="read", query=UsageQuery, reply=shapes.UsageHistory, errors=_TOO_MANY)
async def get_usage(call: Call[UsageQuery]) -> Reply:
    """Who used what.

    Each finished attempt is spread over the steps that it overlaps, so hours, days and months add up to the same
    total. Running and lost attempts count only as `unfinished_*`.
    """
    question = _question(call, _USAGE_KEYS, HOUR)
    async with call.services.store.asking_history() as connection:
        answer = await usage.usage_history(connection, question, call.services.settings.stale_after)
    return _reply(call, answer, shapes.UsagePoint)


class QueueQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_QUEUE_KEYS)] = ()
    name: Names = None
    stat: Statistic = "mean"


@endpoint(
    "GET /v1/queues/history", tag=_TAG, scope="read", query=QueueQuery, reply=shapes.QueueHistory, errors=_TOO_MANY
)
async def get_queue_history(call: Call[QueueQuery]) -> Reply:
    """Demand over time.

    By the rule of capacity history, with queues in place of workers.
    """
    question = _question(call, _QUEUE_KEYS)
    async with call.services.store.asking_history() as connection:
        answer = await history.queue_history(connection, question)
    return _reply(call, answer, shapes.QueuePoint)


@endpoint("POST /v1/refresh", tag=_TAG, scope="write", reply=Status)
async def refresh(call: Call[NoQuery]) -> Reply:
    """Wait until history is current.

    Returns once everything acknowledged before it shows. History catches up by itself within a minute; this is
    for imports and tests.
    """
    await call.services.store.catch_up()
    call.services.moments.expire()
    return Reply.json(await current_status(call.services))


def _question(call: Call[Any], keys: tuple[str, ...], unit: timedelta = SLOT) -> Question:
    query = call.query
    return Question(
        timeline=Timeline.plan(query.start or call.now - DAY, query.end or call.now, query.step, query.tz, unit),
        now=call.now,
        group_by=query.group_by,
        filters={key: getattr(query, key) for key in keys},
        label=getattr(query, "label", None),
        stat=getattr(query, "stat", "mean"),
    )


def _reply(call: Call[Any], answer: Any, point: type[Struct]) -> Reply:
    if call.query.format == "csv":
        rows = ((series.key, one) for series in answer.series for one in series.points)
        return tables.of_groups(point, call.query.group_by, rows)
    return Reply.json(answer)
