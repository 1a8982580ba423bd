"""Finished attempts, and samples of running ones."""

from datetime import timedelta
from operator import attrgetter
from typing import Any, cast, get_args

from models import limits
from models.reading.batch import Batch, collect, content_key
from models.reading.documents import json_reports
from models.reading.fields import Context, Fields
from models.reading.wrong_route import misdirected
from models.records import Attempt, Details, FinalOutcome, JobError, JsonObject, Report, Step
from models.sources.native.shapes import FrameInput, JobInput, check_route, choice, known

# Keys made from these are stored, so the list must never change.
_identifying_fields = attrgetter(
    *("worker", "project", "user", "name", "part", "outcome", "exit_code", "started_at", "ended_at"),
    *("wall_seconds", "cpu_seconds", "cores", "gpus", "devices", "peak_rss_bytes", "peak_gpu_memory_bytes"),
)
_MOST_STEPS = 1_000


def read_frames(body: bytes, context: Context) -> Batch:
    return collect(json_reports(body), _convert_frame, context)


def read_jobs(body: bytes, context: Context) -> Batch:
    return collect(json_reports(body), _convert_job, context)


def _convert_frame(report: JsonObject, fields: Fields) -> Report:
    check_route(report, FrameInput, "frames", "a sample of a running attempt")
    if report.get("outcome") not in (None, "running"):
        raise misdirected("jobs", "a sample of a running attempt, since it has an outcome")
    # A listed job that is still running has these keys too, all null.
    known({key: value for key, value in report.items() if value is not None}, FrameInput, "", fields)
    frame = _describe(report, fields.name(report.get("id"), "id"), fields)
    frame.rss_bytes = fields.size(report.get("rss_bytes"), "rss_bytes")
    frame.gpu_memory_bytes = fields.size(report.get("gpu_memory_bytes"), "gpu_memory_bytes")
    return Report(frames=(frame,))


def _convert_job(report: JsonObject, fields: Fields) -> Report:
    check_route(report, JobInput, "jobs", "a finished attempt")
    if report.get("outcome") == "running":
        raise misdirected("frames", "a finished attempt, since its outcome is running")
    outcome = choice(report.get("outcome"), get_args(FinalOutcome), "outcome")
    known(report, JobInput, "", fields)
    has_id = report.get("id") is not None
    job = _describe(report, fields.name(report["id"], "id") if has_id else "", fields)
    job.outcome = cast("FinalOutcome", outcome)
    job.exit_code = fields.exit_code(report.get("exit_code"), "exit_code")
    job.ended_at = fields.time(report.get("ended_at"), "ended_at")
    job.wall_seconds = fields.number(report.get("wall_seconds"), "wall_seconds", limits.MAX_SECONDS)
    job.cpu_seconds = fields.number(report.get("cpu_seconds"), "cpu_seconds", limits.MAX_SECONDS)
    job.details = _details(report, fields)
    _complete_times(job, fields)
    if not has_id:
        fields.warn(
            "value_assumed",
            "id is missing, so the attempt is known by its content: an equal one would count as a duplicate",
        )
        job.key = content_key([report.get("observed_at") and job.observed_at, *_identifying_fields(job)])
    return Report(completion=job)


def _describe(report: JsonObject, key: str, fields: Fields) -> Attempt:
    devices = fields.items(report.get("devices"), "devices", limits.DEVICES_PER_WORKER)
    return Attempt(
        pool=fields.pool(report),
        source="native",
        key=key,
        observed_at=fields.observed_at(report),
        worker=fields.text(report.get("worker"), "worker"),
        project=fields.text(report.get("project"), "project"),
        user=fields.text(report.get("user"), "user"),
        name=fields.text(report.get("name"), "name", limits.TEXT_LENGTH),
        part=fields.text(report.get("part"), "part", limits.TEXT_LENGTH),
        started_at=fields.time(report.get("started_at"), "started_at"),
        cores=fields.number(report.get("cores"), "cores"),
        gpus=fields.number(report.get("gpus"), "gpus"),
        devices=list(dict.fromkeys(text for one in devices if (text := fields.text(one, "a key in devices")))),
        peak_rss_bytes=fields.size(report.get("peak_rss_bytes"), "peak_rss_bytes"),
        peak_gpu_memory_bytes=fields.size(report.get("peak_gpu_memory_bytes"), "peak_gpu_memory_bytes"),
    )


def _complete_times(job: Attempt, fields: Fields) -> None:
    start, end = job.started_at, job.ended_at
    for time, field in ((start, "started_at"), (end, "ended_at")):
        if time:
            fields.storable_time(time, field)
    if start and end and end < start:
        fields.discard("ended_at", end.isoformat(), "is before started_at")
        end = job.ended_at = None
    if start and end:
        job.wall_seconds = (end - start).total_seconds() if job.wall_seconds is None else job.wall_seconds
    elif job.wall_seconds is not None and job.wall_seconds <= limits.ATTEMPT_LENGTH.total_seconds():
        wall = timedelta(seconds=job.wall_seconds)
        job.started_at, job.ended_at = start or (end and end - wall), end or (start and start + wall)


def _details(report: JsonObject, fields: Fields) -> Details | None:
    steps, errors = (enumerate(fields.items(report.get(name), name, _MOST_STEPS)) for name in ("steps", "errors"))
    details = Details(
        steps=[_step(step, f"steps[{position}]", fields) for position, step in steps],
        errors=[_error(error, f"errors[{position}]", fields) for position, error in errors],
        input_files=fields.integer(report.get("input_files"), "input_files"),
        output_files=fields.integer(report.get("output_files"), "output_files"),
    )
    return None if details == Details() else details


def _step(value: Any, path: str, fields: Fields) -> Step:
    sent = known(value, Step, path, fields)
    step = Step(
        name=fields.text(sent.get("name"), f"{path}.name") or "",
        succeeded=None if sent.get("succeeded") is None else fields.flag(sent["succeeded"]),
        started_at=fields.time(sent.get("started_at"), f"{path}.started_at"),
        ended_at=fields.time(sent.get("ended_at"), f"{path}.ended_at"),
        cpu_seconds=fields.number(sent.get("cpu_seconds"), f"{path}.cpu_seconds", limits.MAX_SECONDS),
    )
    for name in ("threads", "peak_rss_bytes", "read_bytes", "written_bytes", "input_files", "output_files"):
        setattr(step, name, fields.size(sent.get(name), f"{path}.{name}"))
    return step


def _error(value: Any, path: str, fields: Fields) -> JobError:
    sent = known(value, JobError, path, fields)
    return JobError(
        step=fields.text(sent.get("step"), f"{path}.step"),
        exit_code=fields.exit_code(sent.get("exit_code"), f"{path}.exit_code"),
        type=fields.text(sent.get("type"), f"{path}.type"),
        details=fields.text(sent.get("details"), f"{path}.details", limits.TEXT_LENGTH),
    )
