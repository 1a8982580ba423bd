"""Whether the database can take writes, whether it answers at all, and whether its replica has caught up."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import asyncpg

from storage.db.pools import ConnectionPool
from storage.errors import UnavailableError

_REPLICA_WAIT_SECONDS = 60
_SILENT_SECONDS = 10
_IS_READ_ONLY = "SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean"
# A small write can succeed on a full disk, in room that its table already has. This spills 1 MB to a temporary file
# beside the tables, which needs new room, yet no privilege, and leaves nothing behind.
_TAKE_ROOM = """SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = '';
SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))"""


async def check_writable(connections: ConnectionPool) -> None:
    async with connections.checking() as connection:
        if await connection.fetchval(_IS_READ_ONLY):
            raise UnavailableError("the database is read-only")
        with suppress(asyncpg.ConfigurationLimitExceededError):  # The operator allows no temporary files.
            await connection.execute(_TAKE_ROOM)


async def abandon_if_silent(probe: ConnectionPool, watched: Iterable[ConnectionPool]) -> None:
    """Long work has no time limit, and would wait for ever on a server that vanished without a word."""
    if await probe.is_silent(_SILENT_SECONDS):
        for connections in watched:
            await connections.abandon()
        raise UnavailableError("the database does not answer")


async def wait_for_replica(primary: ConnectionPool, replica: ConnectionPool) -> None:
    async with primary.checking() as connection:
        position = await connection.fetchval("SELECT pg_current_wal_flush_lsn()::text")
    for _ in range(_REPLICA_WAIT_SECONDS * 20):
        async with replica.checking() as connection:
            if await connection.fetchval(
                "SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn", position
            ):
                return
        await asyncio.sleep(0.05)
    raise UnavailableError(f"the replica is still behind after {_REPLICA_WAIT_SECONDS} s")
