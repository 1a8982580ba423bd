"""Each worker's and queue's latest sample: now, kept in memory, or as of any time, from the database."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import msgspec

from models.fleet import FORGOTTEN_AFTER, Latest
from models.limits import EARLIEST_TIME, LATEST_TIME
from models.records import READINGS, Demand, Queue
from models.selection import Among
from models.timeline import DAY, HOUR, floor
from models.units import plain
from storage import statements, worker_rows
from storage.database import Connection
from storage.ids import number_for
from storage.pools import Pool

_SQL = statements.load("fleet")
_ROWS_PER_TURN = 500


class Mirror:
    """The `workers` table in memory. An update reads only the rows that changed."""

    def __init__(self) -> None:
        self._samples: dict[int, Latest] = {}
        self._snapshot: str | None = None
        self._server: datetime | None = None
        self._changed_since = date.min
        self._swept_at = EARLIEST_TIME

    async def update(self, pool: Pool, now: datetime) -> Collection[Latest]:
        if now - self._swept_at > HOUR:
            since, self._swept_at = now - FORGOTTEN_AFTER, now
            self._samples = {key: one for key, one in self._samples.items() if one.last_received_at >= since}
        async with pool.scanning() as connection:
            [moment] = await connection.fetch(_SQL["moment"])
            # Transaction ids mean nothing across a restart, which may have been a restore or a promotion.
            if moment["server"] == self._server:
                rows = await connection.fetch(_SQL["changed_workers"], self._snapshot, self._changed_since)
            else:
                self._samples, self._server = {}, None
                rows = await connection.fetch(_SQL["workers_known_at"], LATEST_TIME, now - FORGOTTEN_AFTER, None)
        for count, row in enumerate(rows, 1):
            if row["sample"] is None:
                self._samples.pop(row["id"], None)
            else:
                self._samples[row["id"]] = _from_workers_row(row)
            if count % _ROWS_PER_TURN == 0:
                await asyncio.sleep(0)
        self._snapshot, self._server, self._changed_since = moment["snapshot"], moment["server"], moment["yesterday"]
        return self._samples.values()


async def samples_at(connection: Connection, at: datetime, pools: Among[str], *, readings: bool) -> list[Latest]:
    """Without `readings`, which cost the most to find, the devices' numbers may be unknown."""
    pool_list = None if pools is None else list(pools)
    rows = await connection.fetch(_SQL["workers_known_at"], at, at - FORGOTTEN_AFTER, pool_list)
    samples = [_from_workers_row(row) for row in rows if row["observed_at"] <= at]
    found = await latest_before(
        connection, [row["id"] for row in rows if row["observed_at"] > at], at, readings=readings
    )
    for row, of_devices in found:
        numbers = [row[column] for column in worker_rows.NUMBER_COLUMNS]
        worker = worker_rows.to_worker(row, numbers, of_devices)
        samples.append(Latest(worker, row["received_at"], row["received_at"], row["retired_at"]))
    return samples


async def latest_before(
    connection: Connection, worker_ids: Iterable[int], at: datetime, *, readings: bool = True
) -> list[tuple[Any, list[worker_rows.Row]]]:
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


async def live_queues(connection: Connection, at: datetime, stale_after: timedelta, *, is_now: bool) -> list[Queue]:
    """Now, a sample from a clock that runs a little fast counts too."""
    rows = await connection.fetch(_SQL["live_queues"], at - stale_after, at + HOUR if is_now else at)
    return sorted(map(_to_queue, rows), key=lambda queue: (queue.pool, queue.name))


async def retire(connection: Connection, pool: str, name: str, sources: Among[str], now: datetime) -> int | None:
    """Retire the workers and the readings of a pool and name. Returns how many workers, or None if nothing matched."""
    rows = await connection.fetch(_SQL["retire"], pool, name, now, None if sources is None else list(sources))
    return sum(row["source"] != READINGS for row in rows) if rows else None


async def _readings(connection: Connection, samples: Sequence[Any]) -> dict[tuple[int, int], worker_rows.Row]:
    by_day = defaultdict(list)
    for sample in samples:
        by_day[floor(sample["time"], DAY)].append(sample)
    readings = {}
    for day in by_day.values():
        ids, times = [sample["worker_id"] for sample in day], [sample["time"] for sample in day]
        for row in await connection.fetch(_SQL["readings_of_samples"], ids, times, min(times), max(times), set(times)):
            readings[row["worker_id"], row["device_id"]] = tuple(row[name] for name in worker_rows.READING_COLUMNS)
    return readings


def _from_workers_row(row: Any) -> Latest:
    worker = worker_rows.to_worker(row, *worker_rows.unpack(row["sample"]))
    return Latest(worker, row["received_at"], row["last_received_at"], row["retired_at"] or ())


def _to_queue(row: Any) -> Queue:
    fields = ("pool", "name", "source", "tasks_waiting", "tasks_running", "tasks_left", "workers")
    details = msgspec.json.decode(row["details"])
    queue = msgspec.convert({"observed_at": row["time"], **{name: row[name] for name in fields}, **details}, Queue)
    queue.demand = Demand(*(plain(row[name]) for name in Demand.__struct_fields__))
    # Decoding by type turns whole numbers into floats.
    queue.counters = details["counters"]
    for amounts in (queue.capacity, *(category.largest_task for category in queue.categories)):
        for name in amounts.__struct_fields__:
            setattr(amounts, name, plain(getattr(amounts, name)))
    return queue
