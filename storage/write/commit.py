"""The statements that store some reports, all in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from typing import Any
from uuid import UUID

from msgspec import Struct

from models.records import READINGS, Attempt, Queue, Report, Worker
from models.timeline import DAY, SLOT, floor
from storage.db import statements
from storage.db.database import Connection
from storage.db.locks import Lock, lock
from storage.ids import uuid_for
from storage.upkeep.booking import unbook
from storage.upkeep.retention import samples_since
from storage.write import columns
from storage.write.frame_commit import FrameCommit
from storage.write.profiles import KnownProfiles, Profile
from storage.write.rows import (
    PendingSlotRow,
    QueueSampleRow,
    UsageSliceRow,
    finished_attempt_row,
    queue_sample_row,
    usage_slice_rows,
)
from storage.write.worker_commit import WorkerCommit

_SQL = statements.beside(__file__)


class WriteResult(Enum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    EXPIRED = "expired"
    """Older than the raw samples that retention keeps."""


class Entry(Struct, gc=False):
    report: Report
    received_at: datetime
    result: WriteResult = WriteResult.DUPLICATE
    is_committed: bool = False
    restless_label: str | None = None


class Commit:
    """One try at storing entries. Their results hold once its transaction has committed."""

    def __init__(self, connection: Connection, known_profiles: KnownProfiles, *, expects_duplicates: bool) -> None:
        self._connection = connection
        self._workers = WorkerCommit(connection, known_profiles, expects_duplicates=expects_duplicates)
        self._frames = FrameCommit(connection, expects_duplicates=expects_duplicates)
        self._times: dict[str, set[datetime]] = defaultdict(set)

    @property
    def new_profiles(self) -> dict[int, Profile]:
        return self._workers.profiles.new

    @property
    def met_duplicates(self) -> bool:
        return self._workers.met_duplicates or self._frames.met_duplicates

    async def store(self, entries: list[Entry]) -> None:
        for entry in entries:
            entry.result = WriteResult.DUPLICATE
        entries = await self._without_expired(entries)
        await self._store_workers([(entry, entry.report.worker) for entry in entries if entry.report.worker])
        # What rides with a worker's sample is stored only if that sample is new.
        entries = [entry for entry in entries if entry.result is WriteResult.ACCEPTED or not entry.report.worker]
        await self._store_queues([(entry, entry.report.queue) for entry in entries if entry.report.queue])
        await self._store_completions(
            [(entry, entry.report.completion) for entry in entries if entry.report.completion]
        )
        await self._store_frames([(entry, frame) for entry in entries for frame in entry.report.frames])
        slots = {(root, floor(time, SLOT)) for root, times in self._times.items() for time in times}
        await self._run("add_pending_slots", [PendingSlotRow(root=root, slot=slot) for root, slot in slots])
        if not slots:
            await self._connection.execute(_SQL["write_something"])

    async def _without_expired(self, entries: list[Entry]) -> list[Entry]:
        # Retention keeps at least two days, so current samples need neither the lock nor the query.
        recent = entries[0].received_at - DAY
        old = [entry for entry in entries if entry.report.lead.observed_at < recent and not entry.report.completion]
        if not old:
            return entries
        await lock(self._connection, Lock.RETENTION, shared=True)
        if since := await samples_since(self._connection):
            for entry in old:
                if entry.report.lead.observed_at < since:
                    entry.result = WriteResult.EXPIRED
        return [entry for entry in entries if entry.result is not WriteResult.EXPIRED]

    async def _store_workers(self, samples: list[tuple[Entry, Worker]]) -> None:
        for position in await self._workers.store([(worker, entry.received_at) for entry, worker in samples]):
            entry, worker = samples[position]
            entry.result = WriteResult.ACCEPTED
            if worker.devices:
                self._times["device_samples"].add(worker.observed_at)
            if worker.source != READINGS:
                self._times["worker_samples"].add(worker.observed_at)
        for position, label in self._workers.profiles.restless_labels.items():
            samples[position][0].restless_label = label

    async def _store_queues(self, samples: list[tuple[Entry, Queue]]) -> None:
        unique: dict[tuple[datetime, int], tuple[Entry, QueueSampleRow]] = {}
        for entry, queue in samples:
            row = queue_sample_row(queue, entry.received_at)
            unique.setdefault((row.time, row.queue_id), (entry, row))
        for time, queue_id in await self._run("add_queue_samples", [unique[key][1] for key in sorted(unique)]):
            unique[time, queue_id][0].result = WriteResult.ACCEPTED
            self._times["queue_samples"].add(time)

    async def _store_completions(self, completions: list[tuple[Entry, Attempt]]) -> None:
        unique: dict[UUID, tuple[Entry, Attempt]] = {}
        for entry, attempt in completions:
            unique.setdefault(uuid_for(attempt.pool, attempt.source, attempt.key), (entry, attempt))
        rows = [
            finished_attempt_row(attempt_id, attempt, entry.received_at)
            for attempt_id, (entry, attempt) in sorted(unique.items(), key=lambda item: item[0].int)
        ]
        slice_rows: list[UsageSliceRow] = []
        finished = await self._run("finish_attempts", rows)
        await unbook(self._connection, [attempt_id for attempt_id, may_be_booked in finished if may_be_booked])
        for attempt_id, _ in finished:
            entry, attempt = unique[attempt_id]
            entry.result = WriteResult.ACCEPTED
            slice_rows += usage_slice_rows(attempt_id, attempt)
        self._times["usage_slices"].update(row.time for row in slice_rows)
        await columns.copy(self._connection, "usage_slices", slice_rows)

    async def _store_frames(self, frames: list[tuple[Entry, Attempt]]) -> None:
        for position in await self._frames.store([(frame, entry.received_at) for entry, frame in frames]):
            frames[position][0].result = WriteResult.ACCEPTED
        self._times["device_samples"].update(self._frames.times_of_holds)

    async def _run(self, statement: str, rows: Sequence[Struct]) -> list[Any]:
        return await columns.fetch_for_all(self._connection, _SQL[statement], rows)
