"""Attempts, running and finished."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from msgspec import Meta, Struct

from api import paging, parameters, tables
from api.endpoints import Call, NoQuery, Reply, endpoint
from api.paging import Cursor, Format, Limit
from api.problems import HttpError
from api.routes.filters import Names, Outcomes, Pools, Projects, Sources, Users, Workers
from models import limits
from models.errors import ParameterError
from models.replies import Job, JobDetail, JobPage, JobSample, JobSamplePage
from models.sources.fields import shown
from storage import jobs
from storage.database import Connection

_TAG = "Jobs"
_NOT_FOUND = {404: "There is no such attempt."}
_FILED = "An attempt's end, else its start, else when it was observed, must be"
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


@endpoint("GET /v1/jobs", tag=_TAG, scope="read", query=JobsQuery, reply=JobPage)
async def list_jobs(call: Call[JobsQuery]) -> Reply:
    """Attempts, newest first.

    A running attempt that goes unseen for the stale limit is `lost`; its completion, however late, replaces it.
    """
    query = call.query
    if query.start and query.end and query.start >= query.end:
        raise ParameterError("start must be before end")
    fields = {name: getattr(query, name) for name in ("pool", "source", "worker", "project", "user", "name")}
    wanted = jobs.JobFilter(start=query.start, end=query.end, outcome=query.outcome, fields=fields)
    after, limit = _range(query, _JOB_POSITION)
    async with call.services.store.asking() as connection:
        found = await jobs.list_jobs(connection, wanted, _fresh_since(call), after, limit + 1)
    if query.format == "csv":
        return tables.of_items(Job, [job for _, job in found])
    cursor = paging.cursor_for(found[limit - 1][0]) if len(found) > limit else None
    return Reply.json(JobPage([job for _, job in found[:limit]], cursor))


@endpoint("GET /v1/jobs/{id}", tag=_TAG, scope="read", reply=JobDetail, errors=_NOT_FOUND)
async def get_job(call: Call[NoQuery]) -> Reply:
    """One attempt, with its steps, errors and file counts."""
    async with call.services.store.asking() as connection:
        return Reply.json(await _job(call, connection))


class SamplesQuery(Struct):
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@endpoint(
    "GET /v1/jobs/{id}/samples", tag=_TAG, scope="read", query=SamplesQuery, reply=JobSamplePage, errors=_NOT_FOUND
)
async def list_job_samples(call: Call[SamplesQuery]) -> Reply:
    """One attempt's memory over time.

    The samples that were reported while it ran, oldest first.
    """
    after, limit = _range(call.query, _SAMPLE_POSITION)
    async with call.services.store.asking() as connection:
        samples = await jobs.list_samples(connection, await _job(call, connection), after, limit + 1)
    if call.query.format == "csv":
        return tables.of_items(JobSample, samples)
    cursor = paging.cursor_for(samples[limit - 1].observed_at) if len(samples) > limit else None
    return Reply.json(JobSamplePage(samples[:limit], cursor))


def _range(query: JobsQuery | SamplesQuery, position: Any) -> tuple[Any, int]:
    """Where to begin, and how many to list."""
    return (None, limits.CSV_ROWS) if query.format == "csv" else (paging.key_in(query.cursor, position), query.limit)


async def _job(call: Call[Any], connection: Connection) -> JobDetail:
    text = call.scope["path_params"]["id"]
    try:
        job_id = UUID(text)
    except ValueError:
        job_id = None
    job = job_id and await jobs.find_job(connection, job_id, call.grant.pools, _fresh_since(call))
    if not job:
        raise HttpError(404, "not_found", f"there is no attempt with the id {shown(text)}: take one from /v1/jobs")
    return job


def _fresh_since(call: Call[Any]) -> datetime:
    return call.now - call.services.settings.stale_after
