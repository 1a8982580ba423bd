"""The fields of OpenCue's RunningFrameInfo that we use.

A clean frame is checked by type in one pass, since a farm sends thousands a second. Any other is read field by field,
which explains each fault. Both give the same values.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from models import limits
from models.reading.fields import Fields
from models.sources.opencue.message import GPU_KB, KIB, Message, camel_case

_LATEST_START_MILLISECONDS = 2 * 10**14  # The year 8307: later ones overflow a datetime.
_TEXTS = ("job_name", "frame_name", "frame_id", "resource_id")
_MOST = {
    "start_time": _LATEST_START_MILLISECONDS,
    "num_cores": limits.MAX_COUNT,
    "num_gpus": limits.MAX_COUNT,
    **dict.fromkeys(("rss", "max_rss", "used_gpu_memory", "max_used_gpu_memory"), 2**40),
}
_FIELDS: list[Any] = [
    *((name, Annotated[str, Meta(max_length=limits.NAME_LENGTH)], "") for name in _TEXTS),
    *((name, Annotated[int, Meta(ge=0, le=most)], 0) for name, most in _MOST.items()),
    ("attributes", dict[str, Any], {}),
]
_CleanSnake, _CleanCamel = (msgspec.defstruct("Clean", _FIELDS, rename=rename) for rename in (None, "camel"))
_SNAKE_KEYS = frozenset(name for name in (*_TEXTS, *_MOST) if "_" in name)
_CAMEL_KEYS = frozenset(map(camel_case, _SNAKE_KEYS))


class FrameInfo(Struct, gc=False):
    """Sizes are in bytes. An absent number is 0, and an impossible one None."""

    job_name: str | None
    frame_name: str | None
    frame_id: str | None
    resource_id: str | None
    start_time: int | None
    num_cores: int | None
    num_gpus: int | None
    rss: int | None
    max_rss: int | None
    used_gpu_memory: int | None
    max_used_gpu_memory: int | None
    gpu_list: Any
    """As it was sent."""


def read_frame(value: Any, path: str, fields: Fields) -> FrameInfo:
    return _read_clean(value) or read_frame_carefully(value, path, fields)


def read_frame_carefully(value: Any, path: str, fields: Fields) -> FrameInfo:
    frame = Message(fields.section(value, path), f"{path}.", fields)
    return FrameInfo(
        job_name=frame.text("job_name"),
        frame_name=frame.text("frame_name"),
        start_time=frame.integer("start_time", _LATEST_START_MILLISECONDS),
        frame_id=frame.text("frame_id"),
        resource_id=frame.text("resource_id"),
        num_cores=frame.integer("num_cores"),
        gpu_list=frame.attribute("GPU_LIST"),
        num_gpus=frame.integer("num_gpus"),
        rss=frame.size("rss", KIB),
        max_rss=frame.size("max_rss", KIB),
        used_gpu_memory=frame.size("used_gpu_memory", GPU_KB),
        max_used_gpu_memory=frame.size("max_used_gpu_memory", GPU_KB),
    )


def _read_clean(value: Any) -> FrameInfo | None:
    if not isinstance(value, dict):
        return None
    is_camel = _SNAKE_KEYS.isdisjoint(value)
    if not is_camel and not _CAMEL_KEYS.isdisjoint(value):
        return None
    try:
        # Not strictly, since protobuf's JSON gives a 64-bit number as text.
        sent: Any = msgspec.convert(value, _CleanCamel if is_camel else _CleanSnake, strict=False)
    except ValueError:
        return None
    if not f"{sent.job_name}{sent.frame_name}{sent.frame_id}{sent.resource_id}".isprintable():
        return None
    return FrameInfo(
        sent.job_name.strip() or None,
        sent.frame_name.strip() or None,
        sent.frame_id.strip() or None,
        sent.resource_id.strip() or None,
        sent.start_time,
        sent.num_cores,
        sent.num_gpus,
        sent.rss * KIB,
        sent.max_rss * KIB,
        sent.used_gpu_memory * GPU_KB,
        sent.max_used_gpu_memory * GPU_KB,
        sent.attributes.get("GPU_LIST"),
    )
