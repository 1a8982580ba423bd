"""Answers over time, all from aggregates."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any, get_args

from litestar import Response, Router, get, post
from msgspec import Struct

from api.dependencies import Provided
from api.http import csv_tables, parameters
from api.http.paging import Format
from api.http.parameters import Parameter, fields_of, grouping, repeated, text
from api.http.problems import documented
from api.routes.filters import Label, Names, Outcomes, Pools, Projects, Sources, Users, Workers
from api.routes.service import current_status
from api.services import Services
from models import history as shapes
from models.history import Question, Stat
from models.replies import Status
from models.selection import Among
from models.timeline import DAY, HOUR, SLOT, StepSize, Timeline
from storage.read import history, usage
from storage.store import Store

_TOO_MANY = {422: documented("The reply would pass 100,000 points; `detail` names a step that would do.")}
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
        StepSize | None,
        Parameter(
            "A multiple of `5m` (of `1h` for usage), `1w`, `1mo`, or `all` for one point. "
            "By default one that gives a few hundred points.",
            lambda value, _: StepSize.parse(value),
        ),
    ] = None
    tz: Annotated[
        tzinfo, parameters.zone("An IANA zone for times without one, and for steps of an hour or more; by default UTC.")
    ] = UTC
    format: Format = "json"
    pool: Pools = None


class CapacityHistoryQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_CAPACITY_KEYS)] = ()
    source: Sources = None
    worker: Workers = None
    label: Label = None
    stat: Statistic = "mean"
    fields: Annotated[Among[str], fields_of(shapes.CapacityPoint)] = None


@get("/v1/capacity/history", responses=_TOO_MANY)
async def get_capacity_history(
    params: Provided[CapacityHistoryQuery], now: Provided[datetime], store: Provided[Store]
) -> Response[shapes.CapacityHistory]:
    """Capacity over time.

    A worker's value in a 5-minute slot is the mean of its samples there, and a slot is the sum over workers. A step
    is the mean over its slots that have begun, so a host present for half an hour counts half in that hour.
    """
    question = _question(params, now, _CAPACITY_KEYS)
    async with store.asking_history() as connection:
        answer = await history.capacity_history(connection, question)
    return _response(params, answer, question.point_shape(shapes.CapacityPoint))


class GpuQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_GPU_KEYS)] = ()
    vendor: Annotated[Among[str], repeated(text("Only this vendor."))] = None
    model: Annotated[Among[str], repeated(text("Only this model, spelt in full."))] = None
    worker: Workers = None
    device: Annotated[Among[str], repeated(text("Only devices with this key, such as `cuda:0`."))] = None
    project: Projects = None
    user: Users = None
    label: Label = None
    fields: Annotated[Among[str], fields_of(shapes.GpuPoint)] = None


@get("/v1/gpu/utilization", responses=_TOO_MANY)
async def get_gpu_utilization(
    params: Provided[GpuQuery], now: Provided[datetime], store: Provided[Store]
) -> Response[shapes.GpuHistory]:
    """Measured GPU use over time.

    Only devices with readings count: GPUs that OpenCue or TaskVine merely count are capacity, never 0 % load.
    A device's readings go to the `project` and `user` of the attempt that holds it in that slot, else to null.
    """
    question = _question(params, now, _GPU_KEYS)
    async with store.asking_history() as connection:
        answer = await history.gpu_history(connection, question)
    return _response(params, answer, question.point_shape(shapes.GpuPoint))


class UsageQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_USAGE_KEYS)] = ()
    source: Sources = None
    project: Projects = None
    user: Users = None
    outcome: Outcomes = None
    exit_code: Annotated[Among[int], repeated(parameters.number("Only this exit code.", -(2**32), 2**32))] = None
    fields: Annotated[Among[str], fields_of(shapes.UsagePoint)] = None


@get("/v1/usage", responses=_TOO_MANY)
async def get_usage(
    params: Provided[UsageQuery], now: Provided[datetime], services: Provided[Services]
) -> Response[shapes.UsageHistory]:
    """Who used what.

    Each finished attempt is spread over the steps that it overlaps, so hours, days and months add up to the same
    total. Running and lost attempts count only as `unfinished_*`.
    """
    question = _question(params, now, _USAGE_KEYS, HOUR)
    async with services.store.asking_history() as connection:
        answer = await usage.usage_history(connection, question, services.settings.stale_after)
    return _response(params, answer, question.point_shape(shapes.UsagePoint))


class QueueQuery(HistoryQuery, kw_only=True):
    group_by: Annotated[tuple[str, ...], grouping(_QUEUE_KEYS)] = ()
    name: Names = None
    stat: Statistic = "mean"
    fields: Annotated[Among[str], fields_of(shapes.QueuePoint)] = None


@get("/v1/queues/history", responses=_TOO_MANY)
async def get_queue_history(
    params: Provided[QueueQuery], now: Provided[datetime], store: Provided[Store]
) -> Response[shapes.QueueHistory]:
    """Demand over time.

    By the rule of capacity history, with queues in place of workers.
    """
    question = _question(params, now, _QUEUE_KEYS)
    async with store.asking_history() as connection:
        answer = await history.queue_history(connection, question)
    return _response(params, answer, question.point_shape(shapes.QueuePoint))


@post("/v1/refresh", status_code=200)
async def refresh(services: Provided[Services]) -> Status:
    """Wait until history is current.

    Returns once everything acknowledged before it shows. History catches up by itself within a minute; this is
    for imports and tests.
    """
    await services.store.catch_up()
    services.snapshots.expire()
    return await current_status(services)


def _question(params: Any, now: datetime, keys: tuple[str, ...], unit: timedelta = SLOT) -> Question:
    return Question(
        timeline=Timeline.plan(params.start or now - DAY, params.end or now, params.step, params.tz, unit),
        now=now,
        group_by=params.group_by,
        filters={key: getattr(params, key) for key in keys},
        label=getattr(params, "label", None),
        stat=getattr(params, "stat", "mean"),
        fields=params.fields,
    )


def _response(params: Any, answer: Any, point: type[Struct]) -> Response[Any]:
    if params.format == "csv":
        rows = ((series.key, one) for series in answer.series for one in series.points)
        return csv_tables.of_groups(point, params.group_by, rows)
    return Response(answer)


router = Router(
    "/",
    tags=["History"],
    route_handlers=[get_capacity_history, get_gpu_utilization, get_usage, get_queue_history, refresh],
)
