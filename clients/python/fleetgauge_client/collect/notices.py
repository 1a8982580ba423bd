"""The collectors' log, in which a lasting trouble is repeated rarely and others' text stays text."""

from __future__ import annotations

import logging
import threading
import time
from datetime import datetime, timezone

from fleetgauge_client.cli.common import printable

log = logging.getLogger("fleetgauge_client.collect")

_REPEAT_SECONDS = 600
_REMEMBERED = 10_000


class CollectorError(Exception):
    """A failure whose message is all that the operator needs."""


class Notices:
    """Warns of each topic at most once in ten minutes."""

    def __init__(self) -> None:
        self._warned_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def warn(self, topic: str, message: str) -> None:
        now = time.monotonic()
        with self._lock:
            if topic in self._warned_at and now - self._warned_at[topic] < _REPEAT_SECONDS:
                return
            if len(self._warned_at) >= _REMEMBERED:
                self._warned_at.clear()
            self._warned_at[topic] = now
        log.warning(message)

    def resolve(self, topic: str, message: str) -> None:
        """Says so if the topic had been a trouble."""
        with self._lock:
            was_trouble = self._warned_at.pop(topic, None) is not None
        if was_trouble:
            log.info(message)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        text = printable(record.message)
        return f"{format_time(int(record.created))} {record.levelname.lower()}: {text}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    log.propagate = False


def format_time(epoch_seconds: float) -> str:
    return datetime.fromtimestamp(epoch_seconds, timezone.utc).isoformat().replace("+00:00", "Z")
