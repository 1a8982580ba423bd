"""One message of OpenCue's report.proto, read from protobuf JSON in either key spelling."""

from functools import cache
from typing import Any, Literal

from models import limits
from models.reading.fields import Fields
from models.records import JsonObject

Kind = Literal["boot", "status", "completion"]

MESSAGES: dict[Kind, str] = {"boot": "BootReport", "status": "HostReport", "completion": "FrameCompleteReport"}
REQUEST_FIELDS: dict[Kind, str] = {
    "boot": "boot_report",
    "status": "host_report",
    "completion": "frame_complete_report",
}

CORE_POINTS = 100
"""What OpenCue counts for one core."""
KIB = 1024
GPU_KB = 1000
"""GPU memory is in decimal kB, unlike every other size."""


class Message:
    """Looks fields up by their names in the .proto. `path` begins their names in warnings."""

    def __init__(self, content: JsonObject, path: str, fields: Fields) -> None:
        self.content = content
        self.path = path
        self.fields = fields

    def get(self, name: str) -> Any:
        value = self.content.get(name)
        return self.content.get(camel_case(name)) if value is None else value

    def child(self, name: str) -> "Message":
        field = self.path + name
        return Message(self.fields.section(self.get(name), field), f"{field}.", self.fields)

    def text(self, name: str) -> str | None:
        return self.fields.text(self.get(name), self.path + name)

    def integer(self, name: str, maximum: int = limits.MAX_COUNT, scale: int = 1) -> int | None:
        """Protobuf leaves a zero out, so an absent number is 0 and only an impossible one is None."""
        value = self.get(name)
        return 0 if value is None else self.fields.integer(value, self.path + name, maximum, scale)

    def size(self, name: str, unit: int) -> int | None:
        return self.integer(name, limits.MAX_BYTES, unit)

    def attribute(self, name: str) -> Any:
        """The keys of a map keep their spelling."""
        return self.fields.section(self.get("attributes"), f"{self.path}attributes").get(name)


@cache
def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
