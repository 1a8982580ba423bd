"""POST /v1/ingest/...: one route for each reader."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated

import msgspec
from msgspec import Struct

from api import metrics, parameters, problems
from api.endpoints import Body, Call, Endpoint, Reply
from models.replies import IngestProblem, IngestResult
from models.sources import gpustack, native, opencue, taskvine, wmcore
from models.sources.batch import Batch, Reader, Rejection
from models.sources.fields import Context
from models.sources.native import shapes
from storage.commit import Fate
from storage.writer import BULK_REPORTS

_PROTOBUF_TYPES = (b"application/x-protobuf", b"application/protobuf", b"application/vnd.google.protobuf")
_RESULTS = ("accepted", "duplicate", "skipped", "rejected")
_EXPIRED = "observed_at is older than the raw samples that FLEETGAUGE_RETENTION keeps"
_DEMO = "this is a demo with simulated data, and takes no reports: run `fleetgauge serve` without --demo"
_FORMS = (
    "A JSON body is one report, an array, or one report per line, and may be gzipped. "
    "200 follows the commit, and sending again is always safe."
)
_ERRORS = {
    400: "The body cannot be read at all, or a parameter is wrong.",
    408: "The upload took too long.",
    413: "The body is past a limit.",
    415: "The body is in a format or an encoding that the server does not read.",
    422: "Every report was rejected.",
}


class IngestQuery(Struct):
    pool: Annotated[str | None, parameters.text("The pool of reports that name none themselves.")] = None
    observed_at: Annotated[
        datetime | None, parameters.time("The time of reports without an `observed_at` of their own.", example="now")
    ] = None
    label: Annotated[
        dict[str, str] | None, parameters.labels("`key=value`: a label to add to the request's workers.", dict)
    ] = None


def _ingest(
    route: str,
    reader: Reader,
    summary: str,
    description: str,
    shape: type[Struct] | None = None,
    binary: str | None = None,
) -> Endpoint:
    source = "native" if shape else route.partition("/")[0]
    counters = [metrics.REPORTS.labels(source, result) for result in _RESULTS]
    refusals = metrics.ByStatus(metrics.REFUSALS, metrics.REFUSAL_STATUSES, source)

    async def handle(call: Call[IngestQuery]) -> Reply:
        result = await _store(call, reader)
        counts = (result.accepted, result.duplicates, result.skipped, len(result.rejected))
        for counter, count in zip(counters, counts, strict=True):
            if count:
                counter.inc(count)
        if result.rejected and not any(counts[:3]):
            return _refusal(result)
        reply, services = Reply.json(result), call.services
        if sum(counts) >= BULK_REPORTS and services.uploads.is_busy and services.settings.workers > 1:
            # A connection stays with the process that accepted it. The next one goes to a process with time to accept.
            return reply._replace(headers={"Connection": "close"})
        return reply

    return Endpoint(
        method="POST",
        path=f"/v1/ingest/{route}",
        operation_id=f"ingest_{route.replace('/', '_')}",
        tag="Ingest",
        summary=summary,
        description=f"{description}\n\n{_FORMS}",
        scope="write",
        handle=handle,
        query=IngestQuery,
        reply=IngestResult,
        errors=_ERRORS,
        body=Body(route.replace("/", "-"), shape, binary),
        on_error=lambda error: refusals[problems.status_of(error)].inc(),
    )


async def _store(call: Call[IngestQuery], reader: Reader) -> IngestResult:
    if call.services.settings.demo:
        raise problems.HttpError(403, "demo_read_only", _DEMO)
    context = Context(
        received_at=call.now,
        pool=call.query.pool,
        observed_at=call.query.observed_at,
        labels=call.query.label or {},
        sender=call.peer,
        is_protobuf=call.headers.get(b"content-type", b"").lower().startswith(_PROTOBUF_TYPES),
    )
    async with call.services.uploads.read(call.scope, call.receive, call.headers, reader, context) as batch:
        if call.grant.pools is not None:
            _reject_other_pools(batch, call.grant.pools)
        fates = await call.services.store.writer.write(batch.reports, call.now)
    if Fate.EXPIRED in fates:
        expired = (report for report, fate in zip(batch.reports, fates, strict=True) if fate is Fate.EXPIRED)
        batch.rejected += [Rejection(report.index, _EXPIRED, "before_retention") for report in expired]
    return IngestResult(
        accepted=fates.count(Fate.ACCEPTED),
        duplicates=fates.count(Fate.DUPLICATE),
        skipped=batch.skipped,
        rejected=sorted(batch.rejected, key=lambda rejection: rejection.index),
        warnings=batch.warnings,
    )


def _reject_other_pools(batch: Batch, pools: frozenset[str]) -> None:
    others = [report for report in batch.reports if report.lead.pool not in pools]
    batch.reports = [report for report in batch.reports if report.lead.pool in pools]
    # Collectors of release 0.2.0 keep a report for later only if its reason begins with these words.
    batch.rejected += [
        Rejection(one.index, f"this token has no access to the pool {one.lead.pool!r}", "pool_forbidden")
        for one in others
    ]


def _refusal(result: IngestResult) -> Reply:
    is_forbidden = all(rejection.code == "pool_forbidden" for rejection in result.rejected)
    status = 403 if is_forbidden else 422
    count, reason = len(result.rejected), result.rejected[0].reason
    problem = IngestProblem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=reason if count == 1 else f"all {count} reports were rejected; the first: {reason}",
        code="pool_forbidden" if is_forbidden else "reports_rejected",
        rejected=result.rejected,
        warnings=result.warnings,
    )
    return Reply(msgspec.json.encode(problem), problems.MEDIA_TYPE, status)


def _opencue(kind: str, reader: Reader, message: str, summary: str) -> Endpoint:
    description = (
        f"RQD's `{message}`, bare or inside its RPC request, as protobuf JSON in either key spelling or as binary "
        "protobuf. It has no time of its own, so send it as it happens or give `observed_at`."
    )
    return _ingest(f"opencue/{kind}", reader, summary, description, binary="application/x-protobuf")


ENDPOINTS = [
    _ingest("gpustack", gpustack.read, "GPUStack workers", "A worker, or a page of GPUStack's list of workers."),
    _opencue("boot", opencue.read_boot, "BootReport", "An OpenCue host's start"),
    _opencue("status", opencue.read_status, "HostReport", "An OpenCue host and its running frames"),
    _opencue("completion", opencue.read_completion, "FrameCompleteReport", "A finished OpenCue frame"),
    _ingest(
        "taskvine",
        taskvine.read,
        "TaskVine and Work Queue managers",
        "A catalog record or listing, a raw update (compressed too), or the catalog's detail page as HTML or as "
        "text copied from a browser. Records of other types are skipped.",
        binary="application/octet-stream",
    ),
    _ingest(
        "wmcore",
        wmcore.read,
        "WMCore job reports",
        "A job report as printed text, as `__to_json__`, CouchDB or WMArchive JSON, or as CMSSW XML. "
        "The server never unpickles: send a `Report.pkl` with `fleetgauge-client send`.",
    ),
    _ingest("workers", native.read_workers, "Workers", "Samples of any host's capacity and GPUs.", shapes.WorkerInput),
    _ingest(
        "devices",
        native.read_devices,
        "GPU readings",
        "Measured GPU load for a host whose capacity another source reports. It adds no capacity.",
        shapes.ReadingsInput,
    ),
    _ingest("frames", native.read_frames, "Running attempts", "Samples of attempts that still run.", shapes.FrameInput),
    _ingest(
        "jobs", native.read_jobs, "Finished attempts", "Each replaces the running one of its `id`.", shapes.JobInput
    ),
    _ingest("queues", native.read_queues, "Queues", "Samples of any queue's demand.", shapes.QueueInput),
]
