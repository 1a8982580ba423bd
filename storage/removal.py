"""Deleting reports, with their share of the aggregates.

It goes a day at a time, each in a transaction of its own, and names rows by arrays of ids: a subquery would
make the columnstore decompress everything. If it is cut short, running it again finishes the job.
"""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from models.limits import EARLIEST_TIME, LATEST_TIME
from models.records import READINGS
from models.selection import Among
from models.timeline import HOUR, SLOT, ceil, floor
from storage import engines, fleet, refresher, statements, worker_rows
from storage.database import PLAN_AFRESH, Connection, Pool
from storage.locks import Lock, lock
from storage.statements import Arguments, all_of

_SQL = statements.load("removal")
_DAY = "date_bin('1 day', {}, '2000-01-03T00:00:00Z')"


class Selection(Struct, frozen=True, kw_only=True):
    pool: str
    source: Among[str] = None
    worker: Among[str] = None
    start: datetime | None = None
    end: datetime | None = None
    received_after: datetime | None = None
    received_before: datetime | None = None

    def conditions(self, arguments: Arguments, time: str = "time") -> list[str]:
        """What holds in every table: the pool, and the bounds in time."""
        bounds = {
            f"{time} >=": self.start,
            f"{time} <": self.end,
            "received_at >=": self.received_after,
            "received_at <": self.received_before,
        }
        tests = [f"{test} {arguments.add(bound)}" for test, bound in bounds.items() if bound]
        return [f"pool = {arguments.add(self.pool)}", *tests]


class Removal:
    def __init__(self, pool: Pool, selection: Selection) -> None:
        self._pool = pool
        self._selection = selection

    async def run(self, *, confirm: bool) -> int:
        """Count the reports that match, and with `confirm` delete them."""
        async with self._pool.writing(seconds=None) as connection:
            await connection.execute(PLAN_AFRESH)
            workers = await self._workers(connection)
            plan = [
                (delete, day)
                for delete, days in (
                    (self._delete_worker_samples, await self._worker_days(connection, list(workers))),
                    (self._delete_queue_samples, await self._queue_days(connection)),
                    (self._delete_frames, await self._frame_days(connection)),
                    (self._delete_completions, await self._completion_days(connection)),
                )
                for day in days
            ]
        if confirm:
            for delete, day in plan:
                async with self._pool.writing(seconds=None) as connection:
                    await self._begin(connection, exclusive=False)
                    await delete(connection, day)
            async with self._pool.writing(seconds=None) as connection:
                await self._delete_kept_history(connection, workers)
        return sum(day["reports"] for _, day in plan)

    async def _begin(self, connection: Connection, *, exclusive: bool) -> engines.Engine:
        await lock(connection, Lock.REMOVAL)
        await lock(connection, Lock.RETENTION, shared=not exclusive)
        await connection.execute(PLAN_AFRESH)
        engine = await engines.in_use(connection)
        await engine.allow_bulk_changes(connection)
        return engine

    async def _workers(self, connection: Connection) -> dict[int, str]:
        sources, names = self._selection.source, self._selection.worker
        if sources and "native" in sources:
            sources |= {READINGS}
        rows = await connection.fetch(_SQL["workers_matching"], self._selection.pool, sources, names)
        return {row["id"]: row["name"] for row in rows}

    async def _days(
        self, connection: Connection, table: str, key: str, reports: str, where: list[str], arguments: Arguments
    ) -> list[Any]:
        """For each day with matching rows: their first and last time, their `ids`, and how many are reports."""
        time = "filed_at" if table == "attempts" else "time"
        return await connection.fetch(
            f"SELECT min({time}) AS first, max({time}) AS last, array_agg(DISTINCT {key}) AS ids, "
            f"count(*) FILTER (WHERE {reports}) AS reports FROM {table} "
            f"WHERE {all_of([*self._selection.conditions(arguments, time), *where])} "
            f"GROUP BY {_DAY.format(time)} ORDER BY first",
            *arguments.values,
        )

    async def _worker_days(self, connection: Connection, ids: list[int]) -> list[Any]:
        arguments = Arguments()
        where = [f"worker_id = ANY({arguments.add(ids)})"]
        return await self._days(connection, "worker_samples", "worker_id", "true", where, arguments)

    async def _queue_days(self, connection: Connection) -> list[Any]:
        # A TaskVine queue's sample is part of its manager's report, as an OpenCue frame is of its host's.
        arguments = Arguments()
        where = self._queue_conditions(arguments)
        return await self._days(connection, "queue_samples", "queue_id", "source = 'native'", where, arguments)

    async def _frame_days(self, connection: Connection) -> list[Any]:
        arguments = Arguments()
        table = "(SELECT f.*, source, worker FROM frame_samples f JOIN attempts ON id = attempt_id) frames"
        where = arguments.among({"source": self._selection.source, "worker": self._selection.worker})
        return await self._days(connection, table, "attempt_id", "source = 'native'", where, arguments)

    async def _completion_days(self, connection: Connection) -> list[Any]:
        arguments = Arguments()
        where = arguments.among({"source": self._selection.source, "worker": self._selection.worker})
        return await self._days(connection, "attempts", "id", "true", [*where, "outcome IS NOT NULL"], arguments)

    def _queue_conditions(self, arguments: Arguments) -> list[str]:
        conditions = arguments.among({"source": self._selection.source, "name": self._selection.worker})
        return [*conditions, "source = 'taskvine'"] if self._selection.worker else conditions

    async def _delete_rows(
        self, connection: Connection, table: str, key: str, day: Any, arguments: Arguments, *where: str
    ) -> None:
        conditions = [
            *self._selection.conditions(arguments),
            f"{key} = ANY({arguments.add(day['ids'])})",
            f"time BETWEEN {arguments.add(day['first'])} AND {arguments.add(day['last'])}",
        ]
        await connection.execute(f"DELETE FROM {table} WHERE {all_of([*conditions, *where])}", *arguments.values)

    async def _delete_worker_samples(self, connection: Connection, day: Any) -> None:
        span = day["first"], day["last"]
        await self._delete_rows(connection, "worker_samples", "worker_id", day, Arguments())
        await connection.execute(_SQL["orphaned_readings"], self._selection.pool, day["ids"], *span)
        await self._settle_workers(connection, day["ids"], *span)
        await connection.execute(_SQL["log_range"], ["worker_samples", "device_samples"], *span)

    async def _settle_workers(self, connection: Connection, ids: list[int], first: datetime, last: datetime) -> None:
        """Find the latest sample anew for the workers whose latest one was in the range."""
        changed = {row["id"] for row in await connection.fetch(_SQL["lock_workers"], ids, first, last)}
        for row, readings in await fleet.latest_before(connection, changed, last):
            sample = worker_rows.pack(tuple(row[column] for column in worker_rows.NUMBER_COLUMNS), readings)
            columns = ("worker_id", "profile_id", "time", "received_at")
            await connection.execute(_SQL["set_latest"], *(row[column] for column in columns), sample)
            changed.remove(row["worker_id"])
        await connection.execute(_SQL["bury"], changed)

    async def _delete_queue_samples(self, connection: Connection, day: Any) -> None:
        arguments = Arguments()
        where = self._queue_conditions(arguments)
        await self._delete_rows(connection, "queue_samples", "queue_id", day, arguments, *where)
        await connection.execute(_SQL["log_range"], ["queue_samples"], day["first"], day["last"])

    async def _delete_frames(self, connection: Connection, day: Any) -> None:
        span = day["first"], day["last"]
        await self._delete_rows(connection, "frame_samples", "attempt_id", day, Arguments())
        await connection.execute(_SQL["orphaned_holds"], self._selection.pool, day["ids"], *span)
        await self._settle_attempts(connection, day["ids"])
        await connection.execute(_SQL["log_range"], ["device_samples"], *span)

    async def _delete_completions(self, connection: Connection, day: Any) -> None:
        earliest = await connection.fetchval("SELECT min(started_at) FROM attempts WHERE id = ANY($1)", day["ids"])
        slices = self._selection.pool, day["ids"], floor(min(earliest or day["first"], day["first"]), HOUR), day["last"]
        await connection.execute(_SQL["reopen_attempts"], day["ids"])
        hours = [row["time"] for row in await connection.fetch(_SQL["slices_of"], *slices)]
        await connection.execute(_SQL["delete_slices"], *slices)
        await self._settle_attempts(connection, day["ids"])
        await connection.execute(_SQL["log_slots"], "usage_slices", hours)

    async def _settle_attempts(self, connection: Connection, ids: list[Any]) -> None:
        still_open = [row["id"] for row in await connection.fetch(_SQL["lock_open_attempts"], ids)]
        await connection.execute(_SQL["settle_open_attempts"], self._selection.pool, still_open)

    async def _delete_kept_history(self, connection: Connection, workers: dict[int, str]) -> None:
        """Where retention has dropped the samples, delete their slots. A slot has no time of receipt."""
        chosen = self._selection
        _, since = await refresher.progress(connection)
        start = ceil(chosen.start or EARLIEST_TIME, SLOT)
        end = min(floor(chosen.end or LATEST_TIME, SLOT), since or EARLIEST_TIME)
        if start >= end or chosen.received_after or chosen.received_before:
            return
        engine = await self._begin(connection, exclusive=True)
        devices = await connection.fetch(_SQL["devices_of"], chosen.pool, set(workers.values()))
        for name, column, ids in (
            ("worker_slots", "worker_id", list(workers)),
            ("device_slots", "device_id", [row["id"] for row in devices]),
            ("queue_slots", None, None),
        ):
            slots, arguments = engine.named(name), Arguments()
            where = [f"{column} = ANY({arguments.add(ids)})"] if column else self._queue_conditions(arguments)
            where += [f"pool = {arguments.add(chosen.pool)}"]
            where += [f"time >= {arguments.add(start)}", f"time < {arguments.add(end)}"]
            rows = f"FROM {await engine.table_of(connection, slots)} WHERE {all_of(where)}"
            times = [row["time"] for row in await connection.fetch(f"SELECT DISTINCT time {rows}", *arguments.values)]
            await connection.execute(f"DELETE {rows}", *arguments.values)
            await connection.execute(_SQL["log_slots"], slots.root, times)
        await self._settle_workers(connection, list(workers), start, end - timedelta(microseconds=1))
