"""OpenCue's reports as binary protobuf, turned into what their JSON would hold."""

from typing import Any, Literal

from models import limits
from models.errors import InputError, TooLargeError
from models.records import JsonObject

Kind = Literal["boot", "status", "completion"]
WireFields = list[tuple[int, bytes | None]]
"""The number of each field of a message, with its content if it is length-delimited."""

_MESSAGES: dict[Kind, str] = {"boot": "BootReport", "status": "HostReport", "completion": "FrameCompleteReport"}
REQUEST_FIELDS: dict[Kind, str] = {
    "boot": "boot_report",
    "status": "host_report",
    "completion": "frame_complete_report",
}
_UNREAD_FIELDS = ("children", "reserved_cores")
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
# A message's own fields: its frames or tags, and a few more.
_MOST_FIELDS = 2 * limits.FRAMES_PER_WORKER


def is_binary(body: bytes, declared: bool) -> bool:
    """A report begins with its host's tag, a line feed, and holds control characters that no text does."""
    if declared:
        return not body.startswith((b"{", b"["))
    return body.startswith(b"\n") and (b"\x08" in body or b"\x12" in body)


def decode(body: bytes, expected: Kind) -> JsonObject:
    """The RPC request that holds the report, so that it names the kind which the bytes really are."""
    # Only a process that is sent binary pays for loading protobuf and OpenCue's descriptors.
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
    from opencue_proto import report_pb2  # type: ignore[import-untyped, unused-ignore]

    if not body:
        raise InputError("the body is empty")
    if len(body) > limits.PROTOBUF_BYTES:
        raise TooLargeError(f"the protobuf message is past the limit of {limits.PROTOBUF_BYTES} bytes")
    try:
        report = _out_of_request(body)
        kind = _kind_of(_wire_fields(report), expected)
        message = getattr(report_pb2, _MESSAGES[kind]).FromString(report)
    except (DecodeError, ValueError):
        raise InputError(f"the body is not a binary {_MESSAGES[expected]}: it is damaged or cut short") from None
    return {REQUEST_FIELDS[kind]: _as_json(message)}


def _out_of_request(body: bytes) -> bytes:
    """A request's only field is a report, which cannot be mistaken for the host of a bare one."""
    match _wire_fields(body):
        case [(1, bytes(inner))]:
            for number, part in _wire_fields(inner):
                # In a host, field 1 is a name, which starts with no tag, and fields 2 and 3 are booleans.
                if part is not None and (number in (2, 3) or (number == 1 and part.startswith(b"\n"))):
                    return inner
    return body


def _kind_of(fields: WireFields, expected: Kind) -> Kind:
    """The three reports number their fields alike, so each parses as the others: only wire types tell them apart."""
    seconds = [part for number, part in fields if number == 2 and part is not None]
    if len(seconds) > 1 or any(number == 3 and part is not None for number, part in fields):
        return "status"
    if any(number in (3, 4, 5) and part is None for number, part in fields):
        return "completion"
    if not seconds:
        return expected
    # A frame begins with text, where the core counts are numbers.
    is_frame = any(number <= 4 and part is not None for number, part in _wire_fields(seconds[0]))
    return "completion" if is_frame else "boot"


def _wire_fields(message: bytes) -> WireFields:
    fields: WireFields = []
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        wire_type, content = tag & 7, None
        if wire_type == _VARINT:
            _, position = _varint(message, position)
        elif wire_type == _LENGTH_DELIMITED:
            length, start = _varint(message, position)
            position = start + length
            content = message[start:position]
        elif wire_type in _FIXED_WIDTHS:
            position += _FIXED_WIDTHS[wire_type]
        else:
            raise ValueError("unknown wire type")
        fields.append((tag >> 3, content))
        if len(fields) > _MOST_FIELDS:
            raise TooLargeError(f"the protobuf message is past the limit of {_MOST_FIELDS} fields")
    if position > len(message):
        raise ValueError("cut short")
    return fields


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("cut short")


def _as_json(value: Any) -> Any:
    """Like json_format, but without the child processes, which are most of a report's bytes."""
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "ListFields"):
        return {field.name: _as_json(part) for field, part in value.ListFields() if field.name not in _UNREAD_FIELDS}
    return dict(value) if hasattr(value, "keys") else [_as_json(item) for item in value]
