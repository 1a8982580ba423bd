"""Each worker's latest sample as of any time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from models.limits import EARLIEST_TIME
from models.rules.fleet import FORGOTTEN_AFTER, Latest
from models.selection import Among
from models.timeline import DAY, HOUR, floor
from storage import worker_rows
from storage.db import statements
from storage.db.database import Connection
from storage.ids import number_for
from storage.worker_rows import Reading

_SQL = statements.beside(__file__)


async def workers_known_at(connection: Connection, at: datetime, heard_since: datetime, pools: Among[str]) -> list[Any]:
    """The rows of `workers` that had a sample by then, each with its profile."""
    return await connection.fetch(_SQL["workers_known_at"], at, heard_since, None if pools is None else list(pools))


def to_latest(row: Any) -> Latest:
    """From a row of `workers` and its profile."""
    worker = worker_rows.to_worker(row, *worker_rows.unpack(row["sample"]))
    return Latest(worker, row["received_at"], row["last_received_at"], row["retired_at"] or ())


async def samples_at(connection: Connection, at: datetime, pools: Among[str], *, readings: bool) -> list[Latest]:
    """Without `readings`, which cost the most to find, the devices' numbers may be unknown."""
    rows = await workers_known_at(connection, at, at - FORGOTTEN_AFTER, pools)
    samples = [to_latest(row) for row in rows if row["observed_at"] <= at]
    found = await latest_before(
        connection, [row["id"] for row in rows if row["observed_at"] > at], at, readings=readings
    )
    for row, of_devices in found:
        worker = worker_rows.to_worker(row, worker_rows.numbers_in(row), of_devices)
        samples.append(Latest(worker, row["received_at"], row["received_at"], row["retired_at"]))
    return samples


async def latest_before(
    connection: Connection, worker_ids: Iterable[int], at: datetime, *, readings: bool = True
) -> list[tuple[Any, list[Reading]]]:
    """Each worker's latest row of `worker_samples` at or before a time, with its devices' readings."""
    missing = set(worker_ids)
    rows: list[Any] = []
    # Most are found in the first range, which touches a chunk or two and not every one.
    for start, end in ((at - HOUR, at), (EARLIEST_TIME - HOUR, at - HOUR)):
        if missing:
            rows += await connection.fetch(_SQL["samples_at"], list(missing), start, end)
            missing.difference_update(row["worker_id"] for row in rows)
    by_id = await _readings(connection, [row for row in rows if readings and row["devices"] != "[]"])
    found = []
    for row in rows:
        keys = [description[0] for description in msgspec.json.decode(row["devices"])]
        ids = [(row["worker_id"], number_for(row["pool"], row["name"], key)) for key in keys]
        found.append((row, [by_id[one] for one in ids] if all(one in by_id for one in ids) else []))
    return found


async def _readings(connection: Connection, samples: Sequence[Any]) -> dict[tuple[int, int], Reading]:
    by_day = defaultdict(list)
    for sample in samples:
        by_day[floor(sample["time"], DAY)].append(sample)
    readings = {}
    for day in by_day.values():
        ids, times = [sample["worker_id"] for sample in day], [sample["time"] for sample in day]
        for row in await connection.fetch(_SQL["readings_of_samples"], ids, times, min(times), max(times), set(times)):
            readings[row["worker_id"], row["device_id"]] = worker_rows.reading_in(row)
    return readings
