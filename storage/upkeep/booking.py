"""Booking the attempts that have long been lost, so that usage need not read each of them for ever.

A booked attempt's time is in `lost_slices`, and through them in `lost_days`. Usage gives the same answer either way.
Whatever changes a booked attempt, or another of its lineage, unbooks it in the same transaction.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import asyncpg

from models.timeline import HOUR
from storage.db import engines, statements
from storage.db.database import PLAN_AFRESH, Connection
from storage.db.pools import ConnectionPool

_SQL = statements.beside(__file__)
_PER_TRANSACTION = 2_000


class Booker:
    def __init__(self, connections: ConnectionPool, stale_after: timedelta) -> None:
        self._connections = connections
        self._silence = max(stale_after, HOUR)
        self._one_at_a_time = asyncio.Lock()

    async def book(self, undisturbed_for: timedelta) -> None:
        """An attempt of which a sample arrived within `undisturbed_for` is left alone: an import may be under way."""
        now = datetime.now(UTC)
        async with self._one_at_a_time:
            # Two processes that each create a chunk can deadlock. What is left waits for the next round.
            with suppress(asyncpg.DeadlockDetectedError):
                while await self._drop_old_sightings(now - self._silence, now - undisturbed_for):
                    pass
                while await self._book_some(now - self._silence):
                    pass

    async def unbook_running(self) -> None:
        """After the stale limit has been raised, some booked attempts are no longer lost."""
        async with self._connections.writing(seconds=None) as connection:
            rows = await connection.fetch(_SQL["booked_since"], datetime.now(UTC) - self._silence)
            await unbook(connection, [row["id"] for row in rows])

    async def _drop_old_sightings(self, observed_before: datetime, received_before: datetime) -> bool:
        async with self._connections.writing(seconds=None) as connection:
            rows = await connection.fetch(
                _SQL["lock_old_sightings"], observed_before, received_before, _PER_TRANSACTION
            )
            if ids := [row["id"] for row in rows]:
                await drop_sightings(connection, ids)
        return len(ids) == _PER_TRANSACTION

    async def _book_some(self, observed_before: datetime) -> bool:
        async with self._connections.writing(seconds=None) as connection:
            await connection.execute(PLAN_AFRESH)
            rows = await connection.fetch(_SQL["lock_unbooked"], observed_before, _PER_TRANSACTION)
            if not (ids := [row["id"] for row in rows]):
                return False
            booked = await connection.fetchval(_SQL["book"], ids)
        return bool(booked) and len(ids) == _PER_TRANSACTION


async def drop_sightings(connection: Connection, ids: Collection[UUID]) -> None:
    """Bring these attempts' rows up to date, and have their next samples go there."""
    for statement in ("lock_sightings", "catch_up", "drop_sightings"):
        await connection.execute(_SQL[statement], ids)


async def unbook(connection: Connection, ids: Collection[UUID | str]) -> None:
    """Unbook these attempts and those of their lineages, and keep them from being booked until the commit."""
    if not ids:
        return
    rows = [row for row in await connection.fetch(_SQL["lock_lineages"], ids) if row["booked"] is not None]
    if rows:
        await (await engines.in_use(connection)).allow_bulk_changes(connection)
        first, last = min(row["booked"].lower for row in rows), max(row["booked"].upper for row in rows)
        await connection.execute(
            _SQL["unbook"], [row["id"] for row in rows], {row["pool"] for row in rows}, first, last
        )
