"""Attempts and their samples. `running` and `lost` are derived from when an open attempt was last seen."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from models.records import Details
from models.replies import Job, JobDetail, JobSample
from models.selection import Among
from models.units import int_if_whole
from storage.db import statements
from storage.db.database import Connection
from storage.db.statements import Arguments, all_of

_SQL = statements.beside(__file__)
_AS_STORED = (
    *("pool", "source", "worker", "project", "name", "part", "exit_code", "started_at", "ended_at"),
    *("peak_rss_bytes", "peak_gpu_memory_bytes", "source_id", "observed_at"),
)
_NUMBERS = ("wall_seconds", "cpu_seconds", "cores", "gpus")
_LISTED = ", ".join(("id", "filed_at", "user_name", "outcome", "devices", *_AS_STORED, *_NUMBERS))

Position = tuple[datetime, UUID]


class JobFilter(Struct, frozen=True, kw_only=True):
    start: datetime | None = None
    end: datetime | None = None
    outcome: Among[str] = None
    fields: Mapping[str, Among[str]] = {}
    """Allowed values of `pool`, `source`, `worker`, `project`, `user` and `name`."""


async def list_jobs(
    connection: Connection, wanted: JobFilter, fresh_since: datetime, after: Position | None, limit: int
) -> list[tuple[Position, Job]]:
    arguments = Arguments()
    conditions = arguments.among({"user_name" if key == "user" else key: one for key, one in wanted.fields.items()})
    if wanted.start:
        conditions.append(f"filed_at >= {arguments.add(wanted.start)}")
    if wanted.end:
        conditions.append(f"filed_at < {arguments.add(wanted.end)}")
    if after:
        conditions.append(f"(filed_at, id) < ({arguments.add(after[0])}, {arguments.add(after[1])})")
    newest = f"ORDER BY filed_at DESC, id DESC LIMIT {arguments.add(limit)}"
    lists = " UNION ALL ".join(
        f"(SELECT {_LISTED} FROM distinct_attempts WHERE {all_of([*conditions, outcome])} {newest})"
        for outcome in _outcome_conditions(wanted.outcome, fresh_since, arguments)
    )
    rows = await connection.fetch(f"SELECT * FROM ({lists}) lists {newest}", *arguments.values)
    return [((row["filed_at"], row["id"]), Job(**_fields(row, fresh_since))) for row in rows]


def _outcome_conditions(outcomes: Among[str], fresh_since: datetime, arguments: Arguments) -> list[str]:
    """One for each outcome, since only then does an index give its attempts in order."""
    if outcomes is None:
        return ["true"]
    conditions = [f"outcome = {arguments.add(outcome)}" for outcome in outcomes - {"running"}]
    if "running" in outcomes:
        conditions.append(f"outcome IS NULL AND booked IS NULL AND observed_at >= {arguments.add(fresh_since)}")
    if "lost" in outcomes:
        conditions.append(f"outcome IS NULL AND observed_at < {arguments.add(fresh_since)}")
    return conditions


async def find_job(connection: Connection, job_id: UUID, pools: Among[str], fresh_since: datetime) -> JobDetail | None:
    row = await connection.fetchrow(_SQL["attempt"], job_id)
    if row is None or (pools is not None and row["pool"] not in pools):
        return None
    details = msgspec.json.decode(row["details"] or "{}", type=Details)
    return JobDetail(**_fields(row, fresh_since), **msgspec.structs.asdict(details))


async def list_samples(connection: Connection, job: Job, after: datetime | None, limit: int) -> list[JobSample]:
    [(ids, first, last)] = await connection.fetch(_SQL["sampled"], UUID(job.id))
    rows = await connection.fetch(_SQL["samples"], ids, job.pool, after, limit, first, last) if ids else []
    return [JobSample(*row) for row in rows]


def _fields(row: Any, fresh_since: datetime) -> dict[str, Any]:
    return {
        "id": row["id"].hex,
        "user": row["user_name"],
        "outcome": row["outcome"] or ("lost" if row["observed_at"] < fresh_since else "running"),
        "devices": msgspec.json.decode(row["devices"] or "[]"),
        **{name: row[name] for name in _AS_STORED},
        **{name: int_if_whole(row[name]) for name in _NUMBERS},
    }
