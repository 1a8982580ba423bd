"""Giving back the room that the `workers` table no longer needs."""

import asyncio
from contextlib import suppress

from storage.db import statements
from storage.db.database import Connection
from storage.db.pools import ConnectionPool
from storage.errors import CutShortError
from storage.upkeep.turns import BUSY_ERRORS, NotOurTurnError, take_turn

_SQL = statements.beside(__file__)


async def compact(connections: ConnectionPool) -> None:
    """Rewrite `workers` if it is mostly empty room.

    Every report replaces a row there, and the old ones pile up while any long transaction lasts, such as a backup.
    VACUUM frees that room but does not give it back, and every "now" answer reads the table.
    """
    with suppress(NotOurTurnError, CutShortError, *BUSY_ERRORS):
        async with take_turn(connections) as connection:
            if await connection.fetchval(_SQL["should_compact"]) and await _are_snapshots_recent(connection):
                await connection.execute(_SQL["bound_rewrite"])
                await connection.execute(_SQL["rewrite_workers"])


async def _are_snapshots_recent(connection: Connection) -> bool:
    """A rewrite has to copy every row that an older snapshot may still want, and would free nothing."""
    next_transaction = await connection.fetchval(_SQL["next_transaction"])
    await asyncio.sleep(1)
    return not await connection.fetchval(_SQL["has_snapshot_before"], next_transaction)
