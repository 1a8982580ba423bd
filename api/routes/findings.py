"""What needs a person's attention."""

from datetime import timedelta
from typing import Annotated, get_args

from msgspec import Struct

from api import paging, parameters
from api.endpoints import Call, Reply, endpoint
from api.paging import Cursor, Format, Limit
from api.routes.filters import At, Pools
from models.findings import Kind
from models.replies import Finding, FindingPage
from models.selection import Among
from models.timeline import DAY, HOUR, SLOT
from storage import findings


class FindingsQuery(Struct):
    pool: Pools = None
    kind: Annotated[Among[str], parameters.repeated(parameters.choice("Only this kind.", get_args(Kind)))] = None
    at: At = None
    window: Annotated[timedelta, parameters.duration("How far back to look; by default `1h`.", SLOT, 366 * DAY)] = HOUR
    limit: Limit = 100
    cursor: Cursor = None
    format: Format = "json"


@endpoint("GET /v1/findings", tag="Findings", scope="read", query=FindingsQuery, reply=FindingPage)
async def list_findings(call: Call[FindingsQuery]) -> Reply:
    """What needs a person's attention, with the evidence.

    Idle allocated GPUs, missing GPUs, silent or doubly counted workers, starved queues, and workers that fail
    their jobs. The window is the 5-minute slots that begin in it.
    """
    query, moments = call.query, call.services.moments
    fleet, queues = await moments.fleet(query.at, query.pool).get(), await moments.queues(query.at).get()
    async with call.services.store.asking() as connection:
        kinds = query.kind or get_args(Kind)
        found = await findings.find(connection, fleet.value, queues.value, query.window, kinds, query.pool)
    return paging.page(found, _position, query, Finding, FindingPage)


def _position(finding: Finding) -> tuple[str, ...]:
    return finding.kind, finding.pool, finding.name, finding.device or "", finding.evidence.get("source", "")
