"""Retiring workers and deleting reports."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from api.endpoints import Call, Reply, endpoint
from api.moments import outlast_shared_moments
from api.parameters import flag, text, time
from api.problems import HttpError
from api.routes.filters import Sources, Workers
from models.errors import ParameterError
from models.replies import Removal, Retirement
from storage import fleet, removal

_TAG = "Removal"


class RetireQuery(Struct):
    pool: Annotated[str, text("The worker's pool.")]
    name: Annotated[str, text("The worker's name.")]
    source: Sources = None


@endpoint(
    "DELETE /v1/workers",
    tag=_TAG,
    scope="admin",
    query=RetireQuery,
    reply=Retirement,
    errors={404: "There is no such worker."},
)
async def retire_worker(call: Call[RetireQuery]) -> Reply:
    """Retire a worker.

    It leaves the "now" answers and findings until a sample observed after this moment arrives. Its history stays,
    and an earlier `at` still shows it.
    """
    query = call.query
    async with call.services.store.admin.writing() as connection:
        retired = await fleet.retire(connection, query.pool, query.name, query.source, call.now)
    if retired is None:
        raise HttpError(404, "not_found", f"the pool {query.pool!r} has no worker named {query.name!r}")
    await outlast_shared_moments()
    return Reply.json(Retirement(retired))


class DeleteQuery(Struct):
    pool: Annotated[str, text("The pool to delete from.")]
    source: Sources = None
    worker: Workers = None
    start: Annotated[datetime | None, time("Only reports dated at or after this.")] = None
    end: Annotated[datetime | None, time("Only reports dated before this.")] = None
    received_after: Annotated[datetime | None, time("Only reports received at or after this.")] = None
    received_before: Annotated[datetime | None, time("Only reports received before this.")] = None
    confirm: Annotated[bool, flag("Delete them. Without it they are only counted.")] = False


@endpoint("DELETE /v1/data", tag=_TAG, scope="admin", query=DeleteQuery, reply=Removal)
async def delete_data(call: Call[DeleteQuery]) -> Reply:
    """Delete reports and their share of history.

    They can be sent again afterwards. History follows as it does for a late report; `POST /v1/refresh` waits for it.
    """
    query = call.query
    for first, last in (("start", "end"), ("received_after", "received_before")):
        if (earlier := getattr(query, first)) and (later := getattr(query, last)) and earlier >= later:
            raise ParameterError(f"{first} must be before {last}")
    selection = removal.Selection(**{name: getattr(query, name) for name in removal.Selection.__struct_fields__})
    counts = await removal.Removal(call.services.store.admin, selection).run(confirm=query.confirm)
    await outlast_shared_moments()
    return Reply.json(Removal(counts.reports, query.confirm, counts.expired_slots))
