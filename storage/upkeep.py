"""Keeping the database small: compression where the engine has it, retention where it is asked for, and compaction.

All go in small transactions, and give way to anything else: what is left waits for the next round.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

import asyncpg

from models.errors import BeforeRetentionError
from models.timeline import DAY, floor
from models.units import format_time
from storage import engines, statements
from storage.database import Connection
from storage.errors import CutShortError
from storage.locks import Lock, lock
from storage.pools import Pool
from storage.refresher import KEPT_FOR_EVER

COMPRESS_AFTER = timedelta(hours=6)

_SQL = statements.load("upkeep")
_BUSY = (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError)


class _NotOurTurnError(Exception):
    """Another process is doing the upkeep, or a backup or a deletion needs the chunks to stay as they are."""


async def compress(pool: Pool, before: datetime) -> None:
    """Move the chunks that end before a time to the columnstore, late rows included."""
    with suppress(_NotOurTurnError, *_BUSY):
        async with _turn(pool) as connection:
            engine = await engines.in_use(connection)
            chunks = await engine.compressible(connection, before)
        for series, chunk in chunks:
            with suppress(*_BUSY):
                async with _turn(pool) as connection:
                    await engine.compress(connection, series, chunk)


async def expire(pool: Pool, before: datetime) -> None:
    """Drop the raw samples of the days before a time. The aggregates stay, and nothing recomputes them again."""
    with suppress(_NotOurTurnError, *_BUSY):
        async with _turn(pool) as connection:
            engine = await engines.in_use(connection)
            since = await _move_start_of_samples(connection, floor(before, DAY))
        for table in engine.raw_tables:
            is_more = table.name != KEPT_FOR_EVER
            with suppress(*_BUSY):
                while is_more:
                    async with _turn(pool) as connection:
                        is_more = await engine.drop_some_before(connection, table, since)


async def compact(pool: Pool) -> None:
    """Rewrite `workers` if it is mostly empty room.

    Every report replaces a row there, and the old ones pile up while any long transaction lasts, such as a backup.
    VACUUM frees that room but does not give it back, and every "now" answer reads the table.
    """
    with suppress(_NotOurTurnError, CutShortError, *_BUSY):
        async with _turn(pool) as connection:
            if await connection.fetchval(_SQL["should_compact"]) and await _are_snapshots_recent(connection):
                await connection.execute(_SQL["bound_rewrite"])
                await connection.execute(_SQL["rewrite_workers"])


async def samples_since(connection: Connection) -> datetime | None:
    """Where the raw samples begin, if retention has ever been on."""
    since: datetime | None = await connection.fetchval(_SQL["samples_since"])
    return since


async def check_samples_reach(connection: Connection, at: datetime, stale_after: timedelta) -> None:
    """Without its samples, the fleet of an earlier time would look empty."""
    if (since := await samples_since(connection)) and at < since + stale_after:
        raise BeforeRetentionError(
            f"at must be {format_time(since + stale_after)} or later: FLEETGAUGE_RETENTION has dropped the samples "
            "before that; the history routes still reach there"
        )


@asynccontextmanager
async def _turn(pool: Pool) -> AsyncIterator[Connection]:
    async with pool.writing(seconds=None) as connection:
        # Old data can wait; the statements that queue behind its lock could not.
        await connection.execute("SET LOCAL lock_timeout = '500ms'")
        try:
            await lock(connection, Lock.UPKEEP)
        except asyncpg.LockNotAvailableError:
            raise _NotOurTurnError from None
        yield connection


async def _move_start_of_samples(connection: Connection, wanted: datetime) -> datetime:
    since = await samples_since(connection)
    if since and since >= wanted:
        return since
    # Long enough for a refresh of a large fleet to end.
    await connection.execute("SET LOCAL lock_timeout = '5s'")
    await lock(connection, Lock.RETENTION)
    moved: datetime = await connection.fetchval(_SQL["move_start_of_samples"], wanted, KEPT_FOR_EVER)
    return moved


async def _are_snapshots_recent(connection: Connection) -> bool:
    """A rewrite has to copy every row that an older snapshot may still want, and would free nothing."""
    next_transaction = await connection.fetchval(_SQL["next_transaction"])
    await asyncio.sleep(1)
    return not await connection.fetchval(_SQL["has_snapshot_before"], next_transaction)
