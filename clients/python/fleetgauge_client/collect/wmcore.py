"""Watches folders for job reports, and sends each attempt once although WMCore rewrites its file."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from fleetgauge_client import FleetgaugeError, pickles
from fleetgauge_client.collect.notices import CollectorError, log
from fleetgauge_client.collect.running import JsonObject, Outlet, Source
from fleetgauge_client.collect.spool import Entry, Lane

_FILE_BYTES = 32 * 2**20
_SPOOL_MARGIN_BYTES = 64 * 2**10
# Long enough that a file system which is away for a while is not sent again.
_FORGET_SECONDS = 86_400


class _Mark(NamedTuple):
    """What is remembered of a file that was sent."""

    size: int
    modified_ns: int
    attempt: str


def make_source(arguments: argparse.Namespace) -> Source:
    for folder in arguments.folders:
        if not folder.is_dir():
            raise CollectorError(f"{folder} is not a folder")
    return lambda outlet: outlet.poll(_Watcher(arguments, outlet).scan, arguments.interval)


class _Watcher:
    """It scans, because the events of inotify miss what other hosts write to a shared file system."""

    def __init__(self, arguments: argparse.Namespace, outlet: Outlet) -> None:
        self._folders = [folder.resolve() for folder in arguments.folders]
        self._patterns = arguments.pattern or [pickles.JOB_REPORT_PATTERN]
        self._settle = arguments.settle
        self._outlet = outlet
        self._sent = {os.fsdecode(name): _Mark(*json.loads(mark)) for name, mark in outlet.spool.marks().items()}
        self._attempts = {mark.attempt for mark in self._sent.values()}
        self._unchanged_since: dict[str, tuple[tuple[int, int], float]] = {}
        self._passed_over: dict[str, tuple[int, int]] = {}
        self._missing_since: dict[str, float] = {}

    def scan(self) -> None:
        present = set()
        for path, status in self._files():
            if self._outlet.stopping.is_set():
                return
            present.add(path)
            version = status.st_size, status.st_mtime_ns
            is_known = self._sent.get(path, ())[:2] == version or self._passed_over.get(path) == version
            if not is_known and self._has_settled(path, version):
                self._take(path, version)
        self._forget_all_but(present)

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for root in self._folders:
            for folder, _, names in os.walk(root, onerror=self._warn_unreadable):
                for name in names:
                    if any(fnmatchcase(name, pattern) for pattern in self._patterns):
                        path = Path(folder, name)
                        try:
                            if stat.S_ISREG((status := path.lstat()).st_mode):
                                yield str(path), status
                        except OSError as error:
                            self._warn_unreadable(error)

    def _warn_unreadable(self, error: OSError) -> None:
        # The agent removes the folders of finished jobs all the time.
        if not isinstance(error, FileNotFoundError) or Path(error.filename) in self._folders:
            self._outlet.trouble(f"read {error.filename}", f"cannot read {error.filename}: {error.strerror}")

    def _has_settled(self, path: str, version: tuple[int, int]) -> bool:
        """By its age, or, since a file server's clock may be ahead of ours, by watching it."""
        seen, since = self._unchanged_since.get(path, (None, 0.0))
        if seen != version:
            since = time.monotonic()
            self._unchanged_since[path] = version, since
        return bool(max(time.time() - version[1] / 1e9, time.monotonic() - since) >= self._settle)

    def _take(self, path: str, version: tuple[int, int]) -> None:
        try:
            found = self._read(path, version)
        except OSError as error:
            error.filename = path
            self._warn_unreadable(error)
            return
        except FleetgaugeError as error:
            self._outlet.had_trouble = True
            log.warning(f"{path} is left out until it changes: {error}")
            found = None
        if found is None:
            self._passed_over[path] = version
            return
        attempt, entry = found
        entries = [] if attempt in self._attempts else [entry]
        # The file keeps its report safe, so nothing is dropped to make room for it.
        if entries and not self._has_room(len(entry.body)):
            raise CollectorError(f"the spool has no room for {path}; files are read when there is room again")
        mark = _Mark(*version, attempt)
        self._outlet.spool.add(entries, {os.fsencode(path): json.dumps(mark)})
        self._sent[path] = mark
        self._attempts.add(attempt)
        del self._unchanged_since[path]

    def _has_room(self, size: int) -> bool:
        return self._outlet.spool.room() > size + _SPOOL_MARGIN_BYTES

    def _read(self, path: str, version: tuple[int, int]) -> tuple[str, Entry] | None:
        """The attempt's identity and its report. None for a job that has not ended."""
        largest = min(_FILE_BYTES, self._outlet.spool.limit_bytes // 4)
        with Path(path).open("rb") as file:
            data = file.read(largest + 1)
        if len(data) > largest:
            raise FleetgaugeError(f"it is past the limit of {largest} bytes")
        if not data:
            return None
        written_at = min(version[1] / 1e9, time.time())
        if not pickles.is_pickle(data):
            lane = Lane("wmcore", self._outlet.pool, one_per_request=True)
            return _digest(data), Entry(lane, written_at, data)
        document = json.loads(pickles.to_json(data))
        report = document["FrameworkJobReport"]
        # A job writes a report without steps when it starts.
        if not report["steps"]:
            return None
        entry = self._outlet.entry("wmcore", document, written_at)
        if len(entry.body) > largest:
            raise FleetgaugeError(f"as JSON it is past the limit of {largest} bytes")
        return _attempt(path, report), entry

    def _forget_all_but(self, present: set[str]) -> None:
        now = time.monotonic()
        self._unchanged_since = {path: seen for path, seen in self._unchanged_since.items() if path in present}
        self._passed_over = {path: seen for path, seen in self._passed_over.items() if path in present}
        self._missing_since = {path: self._missing_since.get(path, now) for path in self._sent.keys() - present}
        # Marks take room in the spool, and must not come to fill it.
        is_crowded = not self._has_room(self._outlet.spool.limit_bytes // 2)
        gone = [path for path, since in self._missing_since.items() if is_crowded or now - since > _FORGET_SECONDS]
        if gone:
            self._outlet.spool.forget([os.fsencode(path) for path in gone])
            for path in gone:
                del self._sent[path]
            self._attempts = {mark.attempt for mark in self._sent.values()}


def _attempt(path: str, report: JsonObject) -> str:
    """What stays the same when the wrapper adds its timing, the agent adds its notes, or the file is copied."""
    steps = [report.get(str(name)) for name in report["steps"]] if isinstance(report["steps"], list) else []
    start = next((step["startTime"] for step in steps if isinstance(step, dict) and step.get("startTime")), None)
    name = report.get("WMAgentJobName")
    # Retries share a name, so without a start only the file tells them apart.
    place = None if name and start else path
    return _digest(json.dumps([name, report.get("WMAgentJobID"), start, place]).encode())


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
