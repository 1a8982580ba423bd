"""The life of old data: compression where the engine has it, and retention where it is asked for."""

from datetime import datetime, timedelta

import asyncpg

from models.timeline import DAY, floor
from storage import engines
from storage.database import Pool
from storage.locks import Lock, lock, try_lock
from storage.refresher import KEPT_FOR_EVER

COMPRESS_AFTER = timedelta(hours=6)
# Old data can wait for the next round; a statement queued behind its lock could not.
_GIVE_WAY = "SET LOCAL lock_timeout = '500ms'"
_BUSY = (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError)


async def compress(pool: Pool, before: datetime) -> None:
    """Move the chunks that end before a time to the columnstore, late rows included."""
    async with pool.connection() as connection:
        engine = await engines.in_use(connection)
        chunks = await engine.compressible(connection, before)
    for chunk in chunks:
        try:
            async with pool.writing(seconds=None) as connection:
                if not await try_lock(connection, Lock.UPKEEP):
                    return
                await connection.execute(_GIVE_WAY)
                await connection.execute(
                    "SELECT compress_chunk(to_regclass($1)) WHERE to_regclass($1) IS NOT NULL", chunk
                )
        except _BUSY:
            continue


async def expire(pool: Pool, before: datetime) -> None:
    """Drop the raw samples of the days before a time. The aggregates stay, and nothing recomputes them again."""
    try:
        since = await _move_start_of_samples(pool, floor(before, DAY))
        async with pool.writing(seconds=None) as connection:
            if await try_lock(connection, Lock.UPKEEP):
                await connection.execute(_GIVE_WAY)
                engine = await engines.in_use(connection)
                for table in engine.raw_tables:
                    if table.name != KEPT_FOR_EVER:
                        await engine.drop_before(connection, table, since)
    except _BUSY:
        return


async def _move_start_of_samples(pool: Pool, wanted: datetime) -> datetime:
    async with pool.writing() as connection:
        since: datetime | None = await connection.fetchval("SELECT samples_since FROM installation")
        if since and since >= wanted:
            return since
        await connection.execute("SET LOCAL lock_timeout = '5s'")
        await lock(connection, Lock.RETENTION)
        # Samples that the aggregates have yet to count must stay until they have.
        uncounted = await connection.fetchval(
            "SELECT min(slot) FROM pending_slots WHERE root <> $1 AND slot >= coalesce($2::timestamptz, '-infinity')",
            *(KEPT_FOR_EVER, since),
        )
        moved: datetime = await connection.fetchval(
            "UPDATE installation SET samples_since = greatest(samples_since, $1) RETURNING samples_since",
            min(wanted, floor(uncounted, DAY)) if uncounted else wanted,
        )
        return moved
