"""The statements that store workers' samples: the hot path of ingest."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from models.records import Worker
from storage import binary_copy, statements, worker_rows
from storage.binary_copy import bigint, text, timestamp
from storage.columns import fetch_by_columns
from storage.database import Connection
from storage.ids import number_for
from storage.worker_rows import DEVICE_SAMPLE_COLUMNS, WORKER_SAMPLE_COLUMNS, Row

_SQL = statements.load("write")
_WORKER_ROW = binary_copy.row_start(WORKER_SAMPLE_COLUMNS)
_DEVICE_ROW = binary_copy.row_start(DEVICE_SAMPLE_COLUMNS)


class LostProfileError(Exception):
    """The database lacks a profile that was stored before, as after a restore or the promotion of a late standby."""


class Profile(NamedTuple):
    """What is worked out once for all of a worker's samples that share a profile."""

    worker_id: int
    profile_id: int
    worker_fields: bytes
    device_fields: list[bytes]


class Sample(Struct, gc=False):
    position: int
    worker: Worker
    received_at: datetime
    profile: Profile
    numbers: Row


class WorkerCommit:
    def __init__(self, connection: Connection, known_profiles: dict[int, Profile], *, expects_duplicates: bool) -> None:
        """Unless it expects duplicates it uses COPY, which is quicker but raises UniqueViolationError on one."""
        self._connection = connection
        self._known_profiles = known_profiles
        self._expects_duplicates = expects_duplicates
        self.new_profiles: dict[int, Profile] = {}
        self.met_duplicates = False

    async def store(self, workers: list[tuple[Worker, datetime]]) -> list[int]:
        """Takes workers with their times of receipt, and returns the positions of those that were new."""
        profiles = await self._profiles([worker for worker, _ in workers])
        unique: dict[tuple[int, datetime], Sample] = {}
        for position, ((worker, received_at), profile) in enumerate(zip(workers, profiles, strict=True)):
            sample = Sample(position, worker, received_at, profile, worker_rows.numbers_of(worker))
            unique.setdefault((profile.worker_id, worker.observed_at), sample)
        # In one order for all writers, so that two cannot deadlock.
        samples = [unique[key] for key in sorted(unique)]
        if self._expects_duplicates:
            samples = await self._insert_new(samples)
        else:
            await self._copy(samples)
        await self._store_readings_and_latest(samples)
        return [sample.position for sample in samples]

    async def _copy(self, samples: list[Sample]) -> None:
        parts: list[bytes] = []
        for sample in samples:
            parts += (
                _WORKER_ROW,
                timestamp(sample.worker.observed_at),
                sample.profile.worker_fields,
                timestamp(sample.received_at),
                binary_copy.numbers(sample.numbers),
            )
        await binary_copy.copy(self._connection, "worker_samples", WORKER_SAMPLE_COLUMNS, parts)

    async def _insert_new(self, samples: list[Sample]) -> list[Sample]:
        rows = [
            (
                one.worker.observed_at,
                *one.profile[:2],
                one.worker.pool,
                one.worker.source,
                one.received_at,
                *one.numbers,
            )
            for one in samples
        ]
        new = set(map(tuple, await fetch_by_columns(self._connection, _SQL["add_worker_samples"], rows)))
        self.met_duplicates = len(new) < len(samples)
        return [one for one in samples if (one.worker.observed_at, one.profile.worker_id) in new]

    async def _store_readings_and_latest(self, samples: list[Sample]) -> None:
        parts: list[bytes] = []
        latest: dict[int, Row] = {}
        for sample in samples:
            worker, profile, received_at = sample.worker, sample.profile, sample.received_at
            time = worker.observed_at
            if readings := worker_rows.readings_of(worker):
                binary_copy.add_readings(parts, _DEVICE_ROW + timestamp(time), profile.device_fields, readings)
            earlier = latest.get(profile.worker_id)
            first, last_received = (earlier[2], max(earlier[5], received_at)) if earlier else (time, received_at)
            latest[profile.worker_id] = (
                *(profile.worker_id, profile.profile_id, first, time, received_at, last_received),
                *(worker.pool, worker.source, worker.name, worker_rows.pack(sample.numbers, readings)),
            )
        await binary_copy.copy(self._connection, "device_samples", DEVICE_SAMPLE_COLUMNS, parts)
        for (profiles,) in await fetch_by_columns(self._connection, _SQL["update_workers"], list(latest.values())):
            if profiles < len(latest):
                raise LostProfileError

    async def _profiles(self, workers: list[Worker]) -> list[Profile]:
        """Each worker's profile. Those that this process has not stored before are stored, with their devices."""
        profiles = []
        profile_rows: list[Row] = []
        device_rows: list[Row] = []
        for worker in workers:
            profile_id = worker_rows.profile_id(worker)
            profile = self._known_profiles.get(profile_id) or self.new_profiles.get(profile_id)
            if profile is None:
                device_ids = [number_for(worker.pool, worker.name, device.key) for device in worker.devices]
                profile = self.new_profiles[profile_id] = _profile(worker, profile_id, device_ids)
                documents = (worker.labels, worker_rows.describe_devices(worker))
                profile_rows.append(
                    (
                        profile_id,
                        worker.kind,
                        worker.unified_memory,
                        *(msgspec.json.encode(one).decode() for one in documents),
                    )
                )
                for device_id, device in zip(device_ids, worker.devices, strict=True):
                    device_rows.append((device_id, worker.pool, worker.name, device.key))
            profiles.append(profile)
        await fetch_by_columns(self._connection, _SQL["add_profiles"], profile_rows)
        await fetch_by_columns(self._connection, _SQL["add_devices"], device_rows)
        return profiles


def _profile(worker: Worker, profile_id: int, device_ids: list[int]) -> Profile:
    worker_id = number_for(worker.pool, worker.source, worker.name)
    reporter, pool = bigint(worker_id), text(worker.pool)
    devices = [
        bigint(device_id) + reporter + pool + text(device.vendor) + text(device.model)
        for device_id, device in zip(device_ids, worker.devices, strict=True)
    ]
    return Profile(worker_id, profile_id, reporter + bigint(profile_id) + pool + text(worker.source), devices)
