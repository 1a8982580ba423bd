"""Logs as one JSON object a line on standard error, with the id of the request that they belong to."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

LINES_PER_MINUTE = 5
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode("utf-8", "replace").decode(),
            "process": record.process,
        }
        if current := request_id.get():
            line["request_id"] = current
        line.update((key, value) for key, value in vars(record).items() if key not in _STANDARD_FIELDS)
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info).encode("utf-8", "replace").decode()
        return msgspec.json.encode(line, enc_hook=str).decode()


class Throttle(logging.Filter):
    """Lets each logging statement write a few lines a minute. Its next line says how many were left out.

    A request's crash is never left out, since the reply points to it. A repeated one loses only its traceback.
    """

    def __init__(self) -> None:
        super().__init__()
        self._minutes: defaultdict[Hashable, _Minute] = defaultdict(_Minute)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno <= logging.DEBUG:
            return True
        crash = record.exc_info[1] if record.exc_info and request_id.get() else None
        minute = self._minutes[record.pathname, record.lineno, crash and _origin_of(crash)]
        if not 0 <= record.created - minute.began < 60:
            minute.began, minute.written = record.created, 0
        if minute.written >= LINES_PER_MINUTE and crash:
            record.exc_info = (type(crash), crash, None)
            return True
        if minute.written >= LINES_PER_MINUTE:
            minute.suppressed += 1
            return False
        if minute.suppressed:
            record.suppressed = minute.suppressed
        minute.written, minute.suppressed = minute.written + 1, 0
        return True


def _origin_of(error: BaseException) -> Hashable:
    return type(error), *((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))


@dataclass
class _Minute:
    began: float = 0
    written: int = 0
    suppressed: int = 0


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(Throttle())
    logging.captureWarnings(True)
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
