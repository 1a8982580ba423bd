"""Between a listener, which must never wait, and the spool, which waits for the disk."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Optional

from fleetgauge_client.collect.notices import CollectorError, log
from fleetgauge_client.collect.running import Outlet
from fleetgauge_client.collect.spool import Entry

_LIMIT_BYTES = 64 * 2**20
_BYTES_PER_MESSAGE = 200
_MESSAGES_PER_WRITE = 1000
_GATHER_SECONDS = 0.05
_DROP_REPORT_SECONDS = 10

Converter = Callable[[str, bytes, float], Optional[Entry]]
"""From a message's origin, bytes and time of receipt. None leaves it out."""


class Inbox:
    """`with Inbox(...) as inbox:` writes what is offered to the spool, and the rest of it at the end."""

    def __init__(self, outlet: Outlet, convert: Converter) -> None:
        self._outlet = outlet
        self._convert = convert
        self._messages: deque[tuple[str, bytes, float]] = deque()
        # Each counter has one writer, so that the listener takes no lock.
        self._bytes_in = self._bytes_out = self._dropped = self._drops_reported = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_until_closed, daemon=True)

    def __enter__(self) -> Inbox:
        self._outlet.must_finish = True
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def offer(self, origin: str, message: bytes, received_at: float) -> None:
        """For one thread only."""
        if self._bytes_in - self._bytes_out > _LIMIT_BYTES:
            self._dropped += 1
            return
        self._bytes_in += len(message) + _BYTES_PER_MESSAGE
        self._messages.append((origin, message, received_at))

    def _write_until_closed(self) -> None:
        entries: list[Entry] = []
        next_drop_report = 0.0
        while True:
            is_last_chance = self._closing.is_set()
            entries = entries or self._take()
            is_busy = len(entries) == _MESSAGES_PER_WRITE
            try:
                if entries:
                    self._outlet.spool.add(entries)
                    self._outlet.notices.resolve("inbox", "the spool works again")
                entries = []
            except CollectorError as error:
                if is_last_chance:
                    log.error(f"{error}: dropped {len(entries) + len(self._messages)} reports")
                    break
                self._outlet.trouble("inbox", f"{error}; reports wait in memory")
                self._closing.wait(1)
            if is_last_chance and not self._messages:
                break
            if time.monotonic() > next_drop_report:
                next_drop_report = time.monotonic() + _DROP_REPORT_SECONDS
                self._report_drops()
            if not is_busy:
                self._closing.wait(_GATHER_SECONDS)
        self._report_drops()

    def _take(self) -> list[Entry]:
        entries = []
        for _ in range(min(len(self._messages), _MESSAGES_PER_WRITE)):
            origin, message, received_at = self._messages.popleft()
            self._bytes_out += len(message) + _BYTES_PER_MESSAGE
            try:
                if entry := self._convert(origin, message, received_at):
                    entries.append(entry)
            except Exception as error:
                cause = str(error) if isinstance(error, CollectorError) else f"a report was not copied: {error!r}"
                self._outlet.trouble(f"from {origin}", cause)
        return entries

    def _report_drops(self) -> None:
        if count := self._dropped - self._drops_reported:
            self._drops_reported += count
            log.warning(f"dropped {count} reports that arrived faster than the spool took them")
