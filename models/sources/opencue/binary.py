"""OpenCue's reports as binary protobuf, turned into what their JSON would hold."""

from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages
from opencue_proto import report_pb2

from models import limits
from models.errors import InputError, TooLargeError
from models.records import JsonObject
from models.sources.opencue.message import MESSAGES, REQUEST_FIELDS, Kind

_UNREAD_FIELDS = ("children", "reserved_cores")
# A message's own fields: its frames or tags, and a few more.
_MOST_FIELDS = 2 * limits.FRAMES_PER_WORKER
# Any message parses as both of these, since a field of another wire type is passed over.
_PROBES = GetMessages(
    [
        FileDescriptorProto(
            name="probes.proto",
            message_type=[
                {
                    "name": name,
                    "field": [{"name": f"at_{n}", "number": n, "type": kind, "label": label} for n in numbers],
                }
                for name, kind, label, numbers in (
                    ("Parts", "TYPE_BYTES", "LABEL_REPEATED", (1, 2, 3, 4)),
                    ("Numbers", "TYPE_UINT64", "LABEL_OPTIONAL", (3, 4, 5)),
                )
            ],
        )
    ]
)


def decode(body: bytes, expected: Kind) -> JsonObject:
    """The RPC request that holds the report, so that it names the kind which the bytes really are."""
    if not body:
        raise InputError("the body is empty")
    if len(body) > limits.PROTOBUF_BYTES:
        raise TooLargeError(f"the protobuf message is past the limit of {limits.PROTOBUF_BYTES} bytes")
    try:
        report = _out_of_request(body)
        kind = _kind_of(report, expected)
        message = getattr(report_pb2, MESSAGES[kind]).FromString(report)
    except DecodeError:
        raise InputError(f"the body is not a binary {MESSAGES[expected]}: it is damaged or cut short") from None
    return {REQUEST_FIELDS[kind]: _as_json(message)}


def _out_of_request(body: bytes) -> bytes:
    """A request's only field is a report, which cannot be mistaken for the host of a bare one."""
    outer = _parts(body)
    if len(outer.at_1) != 1 or len(outer.ListFields()) > 1 or _has_numbers(body):
        return body
    report: bytes = outer.at_1[0]
    # In a host, field 1 is a name, which starts with no tag, and fields 2 and 3 are booleans.
    inner = _parts(report)
    return report if inner.at_2 or inner.at_3 or any(part.startswith(b"\n") for part in inner.at_1) else body


def _kind_of(report: bytes, expected: Kind) -> Kind:
    """The three reports number their fields alike, so each parses as the others: only wire types tell them apart."""
    parts = _parts(report)
    if len(parts.at_2) > 1 or parts.at_3:
        return "status"
    if _has_numbers(report):
        return "completion"
    if not parts.at_2:
        return expected
    # A frame begins with text, where the core counts are numbers.
    return "completion" if _parts(parts.at_2[0]).ListFields() else "boot"


def _parts(message: bytes) -> Any:
    """The text and the messages in a message's first fields."""
    parts = _PROBES["Parts"].FromString(message)
    if sum(len(values) for _, values in parts.ListFields()) > _MOST_FIELDS:
        raise TooLargeError(f"the protobuf message is past the limit of {_MOST_FIELDS} fields")
    return parts


def _has_numbers(message: bytes) -> bool:
    return bool(_PROBES["Numbers"].FromString(message).ListFields())


def _as_json(value: Any) -> Any:
    """Like json_format, but without the child processes, which are most of a report's bytes."""
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "ListFields"):
        return {field.name: _as_json(part) for field, part in value.ListFields() if field.name not in _UNREAD_FIELDS}
    return dict(value) if hasattr(value, "keys") else [_as_json(item) for item in value]
