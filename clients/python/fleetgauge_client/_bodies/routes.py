"""Which ingest route a report belongs on, judged by its content."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

ROUTES = (
    *("gpustack", "opencue/boot", "opencue/status", "opencue/completion", "taskvine", "wmcore"),
    *("workers", "devices", "frames", "jobs", "queues"),
)
OPENCUE_REQUESTS = {
    "boot_report": "opencue/boot",
    "bootReport": "opencue/boot",
    "host_report": "opencue/status",
    "hostReport": "opencue/status",
    "frame_complete_report": "opencue/completion",
    "frameCompleteReport": "opencue/completion",
}
_RESOURCES = ("cores", "memory_bytes", "disk_bytes", "gpus", "gpu_memory_bytes")
MANAGER_TYPES = ("vine_manager", "wq_master")
_QUEUE_KEYS = {"tasks_waiting", "tasks_running", "tasks_left", "demand"}
_WORKER_KEYS = {"state", "labels", "kind", "workers", "unified_memory"}
_SAMPLE_KEYS = {"name", "pool", "observed_at", "source"}
_GPUSTACK_KEYS = {"system_reserved", "heartbeat_time", "worker_uuid", "unreachable", "pagination"}
_WMCORE_KEYS = {"FrameworkJobReport", "fwjr", "meta_data", "WMTiming", "_id", "_rev"}
# An error's text may quote another form, so the one that begins first decides.
_FORM = re.compile(
    r"^(?:(?P<printed>[ \t\xa0|>]{0,80}(?:[0-9]{1,7}[ \t|]{1,20})?FrameworkJobReport\.)"
    r"|(?P<xml>[ \t]*<(?:!DOCTYPE )?FrameworkJobReport\b)"
    r"|(?P<page>[ \t]*<(?i:!doctype html|html|head|body|center|table|tr)\b"
    r"|[ \t\xa0|*]{0,80}type[\s|:*]{1,80}(?:vine|wq)_\w+[ \t\xa0|]*$)"
    r'|(?P<json>[ \t\ufeff\x1e]*(?:\{\s*["}]|\[\s*[{\]])))',
    re.MULTILINE,
)
_PAGE_TYPE_ROW = re.compile(r"^[ \t\xa0|*]{0,80}type[\s|:*]{1,80}\w+[ \t\xa0|]*$", re.MULTILINE)


def form_of(text: str) -> str | None:
    """printed, xml, page or json."""
    match = _FORM.search(text)
    form = match.lastgroup if match else None
    # The rows of a pasted page hold JSON, and may come before the row of its type.
    return "page" if form in ("json", None) and _PAGE_TYPE_ROW.search(text) else form


def route_of(report: Any) -> str | None:
    if not isinstance(report, Mapping):
        return None
    keys = report.keys()
    for key, route in OPENCUE_REQUESTS.items():
        if key in keys:
            return route
    if isinstance(report.get("frame"), Mapping):
        return "opencue/completion"
    if isinstance(report.get("host"), Mapping):
        # A boot report and the status of an idle host look alike, and mean the same.
        return "opencue/status"
    if "type" in keys and isinstance(report.get("data"), Mapping) and "name" not in keys:
        return "gpustack"
    # The server skips the catalog's other records, so a `type` alone must not make anything pass for one.
    if report.get("type") in MANAGER_TYPES or "lastheardfrom" in keys or keys >= {"type", "port"}:
        return "taskvine"
    if "outcome" in keys:
        return "frames" if report["outcome"] == "running" else "jobs"
    if keys & _WMCORE_KEYS or "steps" in keys or keys >= {"id", "key", "value"}:
        return "wmcore"
    if keys & _GPUSTACK_KEYS or isinstance(report.get("status", ""), (Mapping, type(None))):
        return "gpustack"
    return "gpustack" if keys >= {"hostname", "state"} else _native_route_of(report)


def _native_route_of(report: Mapping[str, Any]) -> str | None:
    keys = report.keys()
    if "id" in keys and keys & {"rss_bytes", "worker", "started_at", "gpu_memory_bytes", "project", "user"}:
        # A finished job that lacks its outcome must be rejected, not shown as running.
        return "jobs" if keys & {"ended_at", "exit_code", "wall_seconds"} else "frames"
    if "name" not in keys:
        return None
    if keys & _QUEUE_KEYS:
        return "queues"
    if keys & set(_RESOURCES):
        return "workers"
    if "devices" in keys:
        return "workers" if keys & _WORKER_KEYS else "devices"
    # Another system's node has a state and labels too, and would be stored as a worker that has nothing.
    return "workers" if keys <= _SAMPLE_KEYS | _WORKER_KEYS else None


def route_of_protobuf(body: bytes) -> str | None:
    """OpenCue's reports number their fields alike, so only wire types tell them apart."""
    # A report begins with its host's tag, a line feed, and holds control characters that no text does.
    if not (body.startswith(b"\n") and (b"\x08" in body or b"\x12" in body)):
        return None
    try:
        fields = list(_wire_fields(body))
        if len(fields) == 1 and fields[0][1] is not None:
            inner = list(_wire_fields(fields[0][1]))
            # Inside an RPC request. A host's own field 1 is a name, and its fields 2 and 3 are numbers.
            if any(part is not None and (number in (2, 3) or part[:1] == b"\n") for number, part in inner[:3]):
                fields = inner
        seconds = [part for number, part in fields if number == 2 and part is not None]
        if len(seconds) > 1 or any(number == 3 and part is not None for number, part in fields):
            return "opencue/status"
        if any(number in (3, 4, 5) for number, _ in fields):
            return "opencue/completion"
        # A frame begins with text, where core counts are numbers.
        is_frame = seconds and any(number <= 4 and part is not None for number, part in _wire_fields(seconds[0]))
        return "opencue/completion" if is_frame else "opencue/boot"
    except ValueError:
        return "opencue/status"  # The server says what is wrong with it.


def _wire_fields(message: bytes) -> Iterator[tuple[int, bytes | None]]:
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        content = None
        if tag & 7 in (0, 2):
            value, position = _varint(message, position)
            if tag & 7 == 2:
                content, position = message[position : position + value], position + value
        elif tag & 7 in (1, 5):
            position += 8 if tag & 7 == 1 else 4
        else:
            raise ValueError("unknown wire type")
        yield tag >> 3, content


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("cut short")
