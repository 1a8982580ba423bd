"""The statements that store some reports, all in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from models.records import READINGS, Attempt, Queue, Report, Worker
from models.slices import slices
from models.timeline import DAY, SLOT, floor
from storage import statements
from storage.columns import fetch_by_columns
from storage.database import Connection
from storage.ids import number_for, uuid_for
from storage.locks import Lock, lock
from storage.worker_commit import WorkerCommit
from storage.worker_rows import Row

_SQL = statements.load("write")
_QUEUE_DETAILS = ("started_at", "capacity", "counters", "categories", "attributes")
_HOLD_COLUMNS = ("time", "device_id", "pool", "attempt_id", "holder")


class Fate(Enum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    EXPIRED = "expired"
    """Older than the raw samples that retention keeps."""


class Entry(Struct, gc=False):
    report: Report
    received_at: datetime
    fate: Fate = Fate.DUPLICATE
    is_committed: bool = False


class Commit:
    """One try at storing entries. Their fates hold once its transaction has committed."""

    def __init__(self, connection: Connection, workers: WorkerCommit) -> None:
        self._connection = connection
        self._workers = workers
        self._times: dict[str, set[datetime]] = defaultdict(set)

    async def store(self, entries: list[Entry]) -> None:
        for entry in entries:
            entry.fate = Fate.DUPLICATE
        entries = await self._without_expired(entries)
        await self._store_workers([(entry, entry.report.worker) for entry in entries if entry.report.worker])
        # What rides with a worker's sample is stored only if that sample is new.
        entries = [entry for entry in entries if entry.fate is Fate.ACCEPTED or not entry.report.worker]
        await self._store_queues([(entry, entry.report.queue) for entry in entries if entry.report.queue])
        await self._store_completions(
            [(entry, entry.report.completion) for entry in entries if entry.report.completion]
        )
        await self._store_frames([(entry, frame) for entry in entries for frame in entry.report.frames])
        slots = {(root, floor(time, SLOT)) for root, times in self._times.items() for time in times}
        await self._run("add_pending_slots", list(slots))
        if not slots:
            await self._connection.execute(_SQL["write_something"])

    async def _without_expired(self, entries: list[Entry]) -> list[Entry]:
        # Retention keeps at least two days, so current samples need neither the lock nor the query.
        recent = entries[0].received_at - DAY
        old = [entry for entry in entries if entry.report.lead.observed_at < recent and not entry.report.completion]
        if not old:
            return entries
        await lock(self._connection, Lock.RETENTION, shared=True)
        if since := await self._connection.fetchval(_SQL["samples_since"]):
            for entry in old:
                if entry.report.lead.observed_at < since:
                    entry.fate = Fate.EXPIRED
        return [entry for entry in entries if entry.fate is not Fate.EXPIRED]

    async def _store_workers(self, samples: list[tuple[Entry, Worker]]) -> None:
        for position in await self._workers.store([(worker, entry.received_at) for entry, worker in samples]):
            entry, worker = samples[position]
            entry.fate = Fate.ACCEPTED
            if worker.devices:
                self._times["device_samples"].add(worker.observed_at)
            if worker.source != READINGS:
                self._times["worker_samples"].add(worker.observed_at)

    async def _store_queues(self, samples: list[tuple[Entry, Queue]]) -> None:
        unique: dict[Row, tuple[Entry, Row]] = {}
        for entry, queue in samples:
            key = queue.observed_at, number_for(queue.pool, queue.name)
            counts = queue.tasks_waiting, queue.tasks_running, queue.tasks_left, queue.workers
            details = _json({name: getattr(queue, name) for name in _QUEUE_DETAILS})
            row = (*key, entry.received_at, queue.pool, queue.source, queue.name, *counts, *astuple(queue.demand))
            unique.setdefault(key, (entry, (*row, details)))
        for time, queue_id in await self._run("add_queue_samples", [unique[key][1] for key in sorted(unique)]):
            unique[time, queue_id][0].fate = Fate.ACCEPTED
            self._times["queue_samples"].add(time)

    async def _store_completions(self, completions: list[tuple[Entry, Attempt]]) -> None:
        unique: dict[Any, tuple[Entry, Attempt]] = {}
        for entry, attempt in completions:
            unique.setdefault(uuid_for(attempt.pool, attempt.source, attempt.key), (entry, attempt))
        rows = [
            (
                *_attempt_row(attempt_id, attempt, entry.received_at),
                *(attempt.outcome, attempt.exit_code, attempt.ended_at, attempt.wall_seconds, attempt.cpu_seconds),
                attempt.details and _json(attempt.details),
            )
            for attempt_id, (entry, attempt) in sorted(unique.items(), key=lambda item: item[0].int)
        ]
        slice_rows: list[Row] = []
        for (attempt_id,) in await self._run("finish_attempts", rows):
            entry, one = unique[attempt_id]
            entry.fate = Fate.ACCEPTED
            keys = (attempt_id, one.pool, one.source, one.project, one.user, one.outcome, one.exit_code)
            amounts = (one.wall_seconds, one.cpu_seconds, one.cores, one.gpus)
            slice_rows += [(hour, *keys, *amounts, *shares, ending) for hour, shares, ending in slices(one)]
        self._times["usage_slices"].update(row[0] for row in slice_rows)
        await self._copy("usage_slices", None, slice_rows)

    async def _store_frames(self, frames: list[tuple[Entry, Attempt]]) -> None:
        unique: dict[Row, tuple[Entry, Attempt]] = {}
        for entry, frame in frames:
            unique.setdefault((uuid_for(frame.pool, frame.source, frame.key), frame.observed_at), (entry, frame))
        rows = [
            (time, attempt_id, entry.received_at, frame.pool, frame.rss_bytes, frame.gpu_memory_bytes)
            for (attempt_id, time), (entry, frame) in sorted(unique.items(), key=lambda item: item[0])
        ]
        seen, holds = [], []
        for attempt_id, time in sorted((row[1], row[0]) for row in await self._run("add_frame_samples", rows)):
            entry, frame = unique[attempt_id, time]
            entry.fate = Fate.ACCEPTED
            seen.append(_attempt_row(attempt_id, frame, entry.received_at))
            if frame.worker:
                device_ids = (number_for(frame.pool, frame.worker, key) for key in frame.devices)
                holds += [(time, one, frame.pool, attempt_id, [frame.project, frame.user]) for one in device_ids]
        if seen:
            await self._connection.executemany(_SQL["see_attempt"], seen)
        self._times["device_samples"].update(hold[0] for hold in holds)
        await self._copy("device_samples", _HOLD_COLUMNS, holds)

    async def _run(self, statement: str, rows: Sequence[Row]) -> Iterable[Any]:
        return await fetch_by_columns(self._connection, _SQL[statement], rows)

    async def _copy(self, table: str, columns: Sequence[str] | None, rows: Sequence[Row]) -> None:
        if rows:
            await self._connection.copy_records_to_table(table, records=rows, columns=columns)


def _attempt_row(attempt_id: Any, one: Attempt, received_at: datetime) -> Row:
    """The columns that open and finished attempts share."""
    return (
        *(attempt_id, one.filed_at, one.observed_at, one.observed_at, received_at, one.pool, one.source, one.key),
        one.lineage and uuid_for(one.pool, one.source, one.lineage),
        *(one.worker, one.project, one.user, one.name, one.part, one.started_at, one.cores, one.gpus),
        _json(one.devices) if one.devices else None,
        _greatest(one.peak_rss_bytes, one.rss_bytes),
        _greatest(one.peak_gpu_memory_bytes, one.gpu_memory_bytes),
    )


def _greatest(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else max(one, other)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
