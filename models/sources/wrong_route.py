"""Recognising a report that was sent to another source's route, so that the rejection can name the right one."""

from models.errors import RejectedReportError
from models.records import RESOURCES, JsonObject

_OPENCUE_REQUESTS = {
    "boot_report": "opencue/boot",
    "bootReport": "opencue/boot",
    "host_report": "opencue/status",
    "hostReport": "opencue/status",
    "frame_complete_report": "opencue/completion",
    "frameCompleteReport": "opencue/completion",
}
GPUSTACK_KEYS = ("system_reserved", "heartbeat_time", "worker_uuid", "unreachable")
_TASKVINE_TYPES = ("vine_manager", "wq_master")
_WMCORE_KEYS = ("steps", "fwjr", "meta_data")


def resembles_gpustack_worker(report: JsonObject) -> bool:
    """Any section may be absent, but a name alone could belong to anything."""
    return (
        isinstance(report.get("status", ""), dict | None)
        or any(key in report for key in GPUSTACK_KEYS)
        or ("hostname" in report and "state" in report)
    )


def route_of(report: JsonObject) -> str | None:
    """The route under /v1/ingest/ that a report's keys point to."""
    for key, route in _OPENCUE_REQUESTS.items():
        if key in report:
            return route
    if isinstance(report.get("frame"), dict):
        return "opencue/completion"
    if isinstance(report.get("host"), dict):
        return "opencue/status"
    if report.get("type") in _TASKVINE_TYPES or "lastheardfrom" in report:
        return "taskvine"
    if any(key in report for key in _WMCORE_KEYS):
        return "wmcore"
    if resembles_gpustack_worker(report) or "pagination" in report:
        return "gpustack"
    return _native_route_of(report)


def misdirected(route: str | None, expected: str) -> RejectedReportError:
    """The rejection of a report that is not what `expected` describes, and may belong on `route`."""
    advice = f": send it to /v1/ingest/{route}" if route else ""
    return RejectedReportError(f"this is not {expected}{advice}", "wrong_route")


def _native_route_of(report: JsonObject) -> str | None:
    if "id" in report and "outcome" in report:
        return "jobs"
    if "id" in report and "rss_bytes" in report:
        return "frames"
    if "tasks_waiting" in report or "demand" in report:
        return "queues"
    if any(isinstance(report.get(resource), dict) for resource in RESOURCES):
        return "workers"
    return "devices" if "devices" in report else None
