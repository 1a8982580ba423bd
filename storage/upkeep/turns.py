"""Compression, retention and compaction go in small transactions, and give way to anything else.

What is left waits for the next round.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from storage.db.database import Connection
from storage.db.locks import Lock, lock
from storage.db.pools import ConnectionPool

BUSY_ERRORS = (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError)


class NotOurTurnError(Exception):
    """Another process is doing the upkeep, or a backup or a deletion needs the chunks to stay as they are."""


@asynccontextmanager
async def take_turn(connections: ConnectionPool) -> AsyncIterator[Connection]:
    async with connections.writing(seconds=None) as connection:
        # Old data can wait; the statements that queue behind its lock could not.
        await connection.execute("SET LOCAL lock_timeout = '500ms'")
        try:
            await lock(connection, Lock.UPKEEP)
        except asyncpg.LockNotAvailableError:
            raise NotOurTurnError from None
        yield connection
