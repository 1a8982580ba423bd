"""OpenCue frames as attempts: running ones from a status report, finished ones from a completion."""

import re
from datetime import timedelta
from typing import Any

from models import limits
from models.errors import RejectedReportError
from models.reading.batch import content_key
from models.reading.fields import Fields, quoted
from models.records import Attempt, FinalOutcome, Worker
from models.sources.opencue.frame_info import read_frame
from models.sources.opencue.message import CORE_POINTS, Message
from models.units import from_epoch

_JOB_NAME = re.compile(r"(?P<show>[^-]+)-(?:[^-]*-(?P<user>[^_]+))?")
_DEVICE_INDEX = re.compile(r"[0-9]{1,9}")

_SKIP_RETRY_STATUS, _SKIP_RETRY_SIGNAL = 286, 119
_LAUNCH_FAILURE = 256
_RUST_LAUNCH_FAILURE = (1, 10)
_MEMORY_FAILURE = 33
_SIGKILL, _SIGTERM = 9, 15


def running_frames(report: Message, worker: Worker) -> tuple[tuple[Attempt, ...], int]:
    """The frames of a status report, and how many GPUs they hold."""
    fields = report.fields
    frames: dict[str, Attempt] = {}
    gpus = 0
    for position, value in enumerate(fields.items(report.get("frames"), "frames", limits.FRAMES_PER_WORKER)):
        path = f"frames[{position}]"
        attempt = Attempt(
            pool=worker.pool, source="opencue", key="", observed_at=worker.observed_at, worker=worker.name
        )
        _describe(attempt, value, path, fields)
        if attempt.key in frames:
            fields.warn("item_left_out", f"{path} repeats an earlier frame: left out")
            continue
        # Even a frame that cannot be stored holds its GPUs.
        gpus += int(attempt.gpus or 0)
        if attempt.key:
            frames[attempt.key] = attempt
        else:
            fields.warn("item_left_out", f"{path} has no frame_id, resource_id or name: left out")
    return tuple(frames.values()), min(gpus, limits.MAX_COUNT)


def finished_frame(report: Message) -> Attempt:
    fields = report.fields
    host, frame = report.child("host"), report.child("frame")
    attempt = Attempt(
        pool=fields.pool(report.content, host.get("facility"), "host.facility"),
        source="opencue",
        key="",
        observed_at=fields.observed_at(report.content),
        worker=host.text("name"),
    )
    _describe(attempt, frame.content, "frame", fields)
    if not attempt.key:
        raise RejectedReportError("frame has no frame_id, resource_id or name")
    status, signal = _exit_code(report, "exit_status"), _exit_code(report, "exit_signal")
    run_time = report.integer("run_time")
    last_log_write = frame.integer("llu_time", limits.MAX_SECONDS)
    if attempt.started_at is None:
        # Nothing else tells two tries apart. The host block is left out: it changes when RQD sends again.
        memory = (attempt.rss_bytes, attempt.peak_rss_bytes, attempt.peak_gpu_memory_bytes)
        attempt.key = content_key((attempt.key, status, signal, run_time, last_log_write, memory))
    attempt.rss_bytes = attempt.gpu_memory_bytes = None
    attempt.exit_code = status
    attempt.outcome = _outcome(status, signal, run_time, fields.flag(host.get("nimby_locked")))
    if run_time == 0 and attempt.outcome != "launch_failed" and _ran_for_a_while(attempt, last_log_write):
        fields.discard("run_time", 0, "older Rust RQD sends for every frame")
    elif run_time is not None:
        attempt.wall_seconds = run_time
        attempt.ended_at = attempt.started_at and attempt.started_at + timedelta(seconds=run_time)
    return attempt


def _describe(attempt: Attempt, value: Any, path: str, fields: Fields) -> None:
    """Fill in what a running frame and its completion share. The key stays empty if nothing names the frame."""
    frame = read_frame(value, path, fields)
    attempt.name, attempt.part = frame.job_name, frame.frame_name
    if owner := _JOB_NAME.match(attempt.name or ""):
        attempt.project, attempt.user = owner.groups()
    if frame.start_time:
        attempt.started_at = from_epoch(frame.start_time)
    _identify(attempt, frame.frame_id, frame.resource_id)

    attempt.cores = frame.num_cores / CORE_POINTS if frame.num_cores else None
    if frame.gpu_list is not None:
        attempt.devices = _held_devices(frame.gpu_list, f"{path}.attributes.GPU_LIST", fields)
    # Old Python RQD lists the devices but leaves the count at 0.
    attempt.gpus = (frame.num_gpus or len(attempt.devices)) if attempt.devices else frame.num_gpus

    # 0 means that the frame has not been sampled yet.
    attempt.rss_bytes = frame.rss or None
    attempt.peak_rss_bytes = max(frame.max_rss or 0, frame.rss or 0) or None
    used, peak = frame.used_gpu_memory, frame.max_used_gpu_memory
    if used or peak or (attempt.gpus and attempt.peak_rss_bytes):
        attempt.gpu_memory_bytes = used
        attempt.peak_gpu_memory_bytes = peak if used is None or peak is None else max(peak, used)


def _identify(attempt: Attempt, frame_id: str | None, resource_id: str | None) -> None:
    if not (frame_id or resource_id or attempt.name or attempt.part):
        return
    booking = content_key((frame_id or (attempt.worker, attempt.name, attempt.part), resource_id))
    start = attempt.started_at
    attempt.key = content_key((booking, start))
    # Rust RQD sends whole seconds, and revises them at its first sample.
    if start is None or start.microsecond == 0:
        attempt.lineage = booking


def _held_devices(value: Any, field: str, fields: Fields) -> list[str]:
    listed = fields.text(value, field, limits.TEXT_LENGTH) or ""
    indexes = listed.replace(",", " ").split()
    if len(indexes) > limits.DEVICES_PER_WORKER or not all(map(_DEVICE_INDEX.fullmatch, indexes)):
        fields.discard(field, listed, f"is not a list of up to {limits.DEVICES_PER_WORKER} device indexes")
        return []
    return list(dict.fromkeys(f"cuda:{int(index)}" for index in indexes))


def _exit_code(report: Message, name: str) -> int:
    value = report.get(name)
    code = 0 if value is None else report.fields.exit_code(value, name)
    if code is None:
        raise RejectedReportError(f"{name} must be a whole number, not {quoted(value)}: the outcome depends on it")
    return code


def _outcome(status: int, signal: int, run_time: int | None, nimby_locked: bool) -> FinalOutcome:
    if status == 0:
        return "succeeded"
    if status == _SKIP_RETRY_STATUS or signal == _SKIP_RETRY_SIGNAL or (signal == _SIGTERM and nimby_locked):
        return "preempted"
    if _LAUNCH_FAILURE in (status, signal) or ((status, signal) == _RUST_LAUNCH_FAILURE and run_time == 0):
        return "launch_failed"
    if _MEMORY_FAILURE in (status, signal):
        return "out_of_memory"
    # Cuebot takes 137 for lack of memory, but any SIGKILL from outside RQD gives it.
    if status == 128 + _SIGKILL or (status == 1 and signal in (_SIGKILL, _SIGTERM)):
        return "killed"
    return "failed"


def _ran_for_a_while(attempt: Attempt, last_log_write: int | None) -> bool:
    """Whether a run time of 0 is contradicted, by a later log write or by a memory sample from Rust RQD."""
    if attempt.started_at and last_log_write and last_log_write > attempt.started_at.timestamp() + 1:
        return True
    return attempt.lineage is not None and attempt.peak_rss_bytes is not None
