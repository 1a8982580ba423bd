"""The times, resources and errors of one step."""

from datetime import datetime
from typing import Any

from models import limits
from models.errors import RejectedReportError
from models.reading.fields import Fields
from models.records import JobError, JsonObject, Step
from models.sources.wmcore.literals import unwrap

UNKNOWN_ERROR = 99999
"""WMCore's code for an error that has none."""

_MIB = 2**20  # What CMSSW calls a MB.
_SUCCESS = (0, "0", "success", "Success")


def read_time(value: Any, field: str, fields: Fields) -> datetime | None:
    """A time in a report; an impossible one, such as WMArchive's -1, does not sink the job."""
    try:
        time = fields.time(unwrap(value), field)
    except RejectedReportError:
        fields.discard(field, value, "is not a time")
        return None
    if time and time.timestamp() <= 0:
        fields.discard(field, value, "is negative")
        return None
    return time


def read_step(name: str, step: JsonObject, fields: Fields) -> Step:
    if "status" not in step:
        fields.warn("value_assumed", f"{name}.status is missing: the step counts as failed")
    metrics = Metrics(name, step, fields)
    return Step(
        name=name,
        succeeded=unwrap(step.get("status")) in _SUCCESS,
        started_at=read_time(step.get("start"), f"{name}.start", fields),
        ended_at=read_time(step.get("stop"), f"{name}.stop", fields),
        cpu_seconds=metrics.cpu_seconds(),
        threads=metrics.threads(),
        peak_rss_bytes=metrics.peak_rss_bytes(),
        read_bytes=metrics.moved_bytes("read"),
        written_bytes=metrics.moved_bytes("write"),
        input_files=_file_count(step.get("input")),
        output_files=_file_count(step.get("output")),
    )


def read_errors(name: str, step: JsonObject, fields: Fields) -> list[JobError]:
    errors = []
    for index, item in enumerate(fields.items(step.get("errors"), f"{name}.errors")):
        field = f"{name}.errors[{index}]"
        if error := fields.section(item, field):
            errors.append(
                JobError(
                    step=name,
                    exit_code=fields.exit_code(unwrap(error.get("exitCode")), f"{field}.exitCode"),
                    type=fields.text(unwrap(error.get("type")), f"{field}.type"),
                    details=fields.text(unwrap(error.get("details")), f"{field}.details", limits.TEXT_LENGTH),
                )
            )
    return errors


class Metrics:
    """A step's figures. Most have two homes: WMCore's summary, and CMSSW's raw metrics."""

    def __init__(self, name: str, step: JsonObject, fields: Fields) -> None:
        self._name = name
        self._step = step
        self._fields = fields

    def cpu_seconds(self) -> float | None:
        if (total := self._timing("TotalJobCPU", limits.MAX_SECONDS)) is not None:
            return total
        # The wrapper measures these from outside, so they survive a crash of cmsRun.
        user = self._first(limits.MAX_SECONDS, "WMCMSSWSubprocess.userTime")
        system = self._first(limits.MAX_SECONDS, "WMCMSSWSubprocess.sysTime")
        return None if user is None else user + (system or 0)

    def wall_seconds(self) -> float | None:
        return self._timing("TotalJobTime", limits.MAX_SECONDS)

    def threads(self) -> int | None:
        return round(self._timing("NumberOfThreads", limits.MAX_COUNT) or 0) or None

    def peak_rss_bytes(self) -> int | None:
        # 0 means that it was not measured.
        return self._size("performance.memory.PeakValueRss", "performance.cmssw.ApplicationMemory.PeakValueRss") or None

    def moved_bytes(self, verb: str) -> int | None:
        # The summary covers only one storage protocol, so it comes second.
        return self._size(
            f"performance.cmssw.StorageStatistics.Timing-tstoragefile-{verb}Actual-totalMegabytes",
            f"performance.storage.{verb}TotalMB",
        )

    def _timing(self, key: str, maximum: float) -> float | None:
        return self._first(maximum, f"performance.cpu.{key}", f"performance.cmssw.Timing.{key}")

    def _size(self, *paths: str) -> int | None:
        mebibytes = self._first(limits.MAX_BYTES / _MIB, *paths)
        return None if mebibytes is None else round(mebibytes * _MIB)

    def _first(self, maximum: float, *paths: str) -> float | None:
        for path in paths:
            value: Any = self._step
            for key in path.split("."):
                value = unwrap(value.get(key)) if isinstance(value, dict) else None
            if value != "" and (number := self._fields.number(value, f"{self._name}.{path}", maximum)) is not None:
                return number
        return None


def _file_count(files: Any) -> int:
    """Files come as one list, or as a list for each module."""
    groups = files.values() if isinstance(files, dict) else [files]
    return sum(len(group) for group in groups if isinstance(group, list))
