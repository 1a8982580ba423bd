"""Attempts, running and finished."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from litestar import Response, Router, get
from litestar.params import PathParameter
from msgspec import Meta, Struct

from api.dependencies import Provided
from api.http import csv_tables, paging, parameters
from api.http.paging import Cursor, Format, Limit
from api.http.problems import HttpError, documented
from api.routes.filters import Names, Outcomes, Pools, Projects, Sources, Users, Workers
from api.services import Services
from models import limits
from models.errors import ParameterError
from models.reading.fields import quoted
from models.replies import Job, JobDetail, JobPage, JobSample, JobSamplePage
from models.selection import Among
from storage.db.database import Connection
from storage.read import jobs

_NOT_FOUND = {404: documented("There is no such attempt.")}
_FILED = "An attempt's end, else its start, else when it was observed, must be"
JobId = Annotated[str, PathParameter(description="From `/v1/jobs`.")]
_Time = Annotated[datetime, Meta(tz=True)]
_JOB_POSITION: Any = tuple[_Time, UUID]
_SAMPLE_POSITION: Any = _Time


class JobsQuery(Struct):
    start: Annotated[datetime | None, parameters.time(f"{_FILED} at or after this.")] = None
    end: Annotated[datetime | None, parameters.time(f"{_FILED} before this.")] = None
    pool: Pools = None
    source: Sources = None
    worker: Workers = None
    project: Projects = None
    user: Users = None
    name: Names = None
    outcome: Outcomes = None
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@get("/v1/jobs")
async def list_jobs(
    params: Provided[JobsQuery], now: Provided[datetime], services: Provided[Services]
) -> Response[JobPage]:
    """Attempts, newest first.

    A running attempt that goes unseen for the stale limit is `lost`; its completion, however late, replaces it.
    """
    if params.start and params.end and params.start >= params.end:
        raise ParameterError("start must be before end")
    fields = {name: getattr(params, name) for name in ("pool", "source", "worker", "project", "user", "name")}
    wanted = jobs.JobFilter(start=params.start, end=params.end, outcome=params.outcome, fields=fields)
    after, limit = _range(params, _JOB_POSITION)
    fresh_since = now - services.settings.stale_after
    async with services.store.asking() as connection:
        found = await jobs.list_jobs(connection, wanted, fresh_since, after, limit + 1)
    if params.format == "csv":
        return csv_tables.of_items(Job, [job for _, job in found])
    cursor = paging.cursor_for(found[limit - 1][0]) if len(found) > limit else None
    return Response(JobPage([job for _, job in found[:limit]], cursor))


@get("/v1/jobs/{id:str}", responses=_NOT_FOUND)
async def get_job(
    id: JobId, visible_pools: Provided[Among[str]], now: Provided[datetime], services: Provided[Services]
) -> JobDetail:
    """One attempt, with its steps, errors and file counts."""
    async with services.store.asking() as connection:
        return await _job(connection, id, visible_pools, now - services.settings.stale_after)


class SamplesQuery(Struct):
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@get("/v1/jobs/{id:str}/samples", responses=_NOT_FOUND)
async def list_job_samples(
    id: JobId,
    params: Provided[SamplesQuery],
    visible_pools: Provided[Among[str]],
    now: Provided[datetime],
    services: Provided[Services],
) -> Response[JobSamplePage]:
    """One attempt's memory over time.

    The samples that were reported while it ran, oldest first.
    """
    after, limit = _range(params, _SAMPLE_POSITION)
    async with services.store.asking() as connection:
        job = await _job(connection, id, visible_pools, now - services.settings.stale_after)
        samples = await jobs.list_samples(connection, job, after, limit + 1)
    if params.format == "csv":
        return csv_tables.of_items(JobSample, samples)
    cursor = paging.cursor_for(samples[limit - 1].observed_at) if len(samples) > limit else None
    return Response(JobSamplePage(samples[:limit], cursor))


def _range(params: JobsQuery | SamplesQuery, position: Any) -> tuple[Any, int]:
    """Where to begin, and how many to list."""
    return (None, limits.CSV_ROWS) if params.format == "csv" else (paging.key_in(params.cursor, position), params.limit)


async def _job(connection: Connection, text: str, pools: Among[str], fresh_since: datetime) -> JobDetail:
    try:
        job_id = UUID(text)
    except ValueError:
        job_id = None
    job = job_id and await jobs.find_job(connection, job_id, pools, fresh_since)
    if not job:
        raise HttpError(404, "not_found", f"there is no attempt with the id {quoted(text)}: take one from /v1/jobs")
    return job


router = Router("/", tags=["Jobs"], route_handlers=[list_jobs, get_job, list_job_samples])
