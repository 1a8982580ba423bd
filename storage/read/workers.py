"""Each worker's latest sample as of any time."""

from collections import defaultdict
from collections.abc import Container, Sequence
from datetime import datetime
from typing import Any

import msgspec

from models.records import Worker
from models.rules.fleet import FORGOTTEN_AFTER, Latest
from models.selection import Among
from models.timeline import DAY, HOUR, floor
from storage import worker_rows
from storage.db import statements
from storage.db.database import Connection
from storage.ids import number_for
from storage.reading_rows import reading_in
from storage.worker_rows import Reading

_SQL = statements.beside(__file__)
_WIDENING = 8


async def workers_known_at(connection: Connection, at: datetime, heard_since: datetime, pools: Among[str]) -> list[Any]:
    """The rows of `workers` that had a sample by then, each with its profile."""
    return await connection.fetch(_SQL["workers_known_at"], at, heard_since, None if pools is None else list(pools))


def to_latest(row: Any) -> Latest:
    """From a row of `workers` and its profile."""
    worker = worker_rows.to_worker(row, *worker_rows.unpack(row["sample"]))
    return Latest(worker, row["received_at"], row["last_received_at"], row["retired_at"] or ())


class Unread:
    """Samples of a past moment whose devices have no numbers yet."""

    def __init__(self) -> None:
        self.samples: list[tuple[Any, Worker]] = []

    async def read(self, connection: Connection, hosts: Container[tuple[str, str]]) -> None:
        """Give their numbers to the devices of the workers with these pools and names."""
        chosen = [(row, worker) for row, worker in self.samples if (worker.pool, worker.name) in hosts]
        for (row, worker), readings in zip(
            chosen, await readings_of(connection, [row for row, _ in chosen]), strict=True
        ):
            # In place, since a stale worker's copy shares the list.
            worker.devices[:] = worker_rows.devices_of(row, readings)


async def samples_at(connection: Connection, at: datetime, pools: Among[str]) -> tuple[list[Latest], Unread]:
    """The devices' numbers cost the most to find, so those of the samples in `Unread` are unknown so far."""
    rows = await workers_known_at(connection, at, at - FORGOTTEN_AFTER, pools)
    samples = [to_latest(row) for row in rows if row["observed_at"] <= at]
    unread = Unread()
    for row in await latest_before(connection, [row for row in rows if row["observed_at"] > at], at):
        worker = worker_rows.to_worker(row, worker_rows.numbers_in(row), [])
        samples.append(Latest(worker, row["received_at"], row["received_at"], row["retired_at"]))
        if worker.devices:
            unread.samples.append((row, worker))
    return samples, unread


async def latest_before(connection: Connection, workers: Sequence[Any], at: datetime) -> list[Any]:
    """For rows of `workers`, the latest row of `worker_samples` at or before a time, with its profile.

    The search goes back in ever longer ranges, so it touches few chunks beyond the silence that it has to cross.
    """
    missing = {row["id"]: row["first_observed_at"] for row in workers}
    rows: list[Any] = []
    end, length = at, HOUR
    while missing := {key: first for key, first in missing.items() if first <= end}:
        start = max(end - length, min(missing.values()) - HOUR)
        for row in await connection.fetch(_SQL["samples_at"], list(missing), start, end):
            rows.append(row)
            del missing[row["worker_id"]]
        end, length = start, length * _WIDENING
    return rows


async def readings_of(connection: Connection, samples: Sequence[Any]) -> list[list[Reading]]:
    """Those of each row that `latest_before` gave. An offline worker has none."""
    by_day = defaultdict(list)
    for sample in samples:
        if sample["devices"] != "[]":
            by_day[floor(sample["time"], DAY)].append(sample)
    by_id = {}
    for day in by_day.values():
        ids, times = [sample["worker_id"] for sample in day], [sample["time"] for sample in day]
        for row in await connection.fetch(_SQL["readings_of_samples"], ids, times, min(times), max(times), set(times)):
            for position, device_id in enumerate(row["members"]):
                by_id[row["worker_id"], device_id] = reading_in(row, position)
            if not row["members"]:
                by_id[row["worker_id"], row["device_id"]] = reading_in(row, None)
    found = []
    for sample in samples:
        keys = [description[0] for description in msgspec.json.decode(sample["devices"])]
        wanted = [(sample["worker_id"], number_for(sample["pool"], sample["name"], key)) for key in keys]
        found.append([by_id[one] for one in wanted] if all(one in by_id for one in wanted) else [])
    return found
