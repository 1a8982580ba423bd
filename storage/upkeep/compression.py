"""Compressing old chunks, on the engine that can."""

from contextlib import suppress
from datetime import datetime, timedelta

from storage.db import engines
from storage.db.pools import ConnectionPool
from storage.upkeep.turns import BUSY_ERRORS, NotOurTurnError, take_turn

COMPRESS_AFTER = timedelta(hours=6)


async def compress(connections: ConnectionPool, before: datetime) -> None:
    """Move the chunks that end before a time to the columnstore, late rows included."""
    with suppress(NotOurTurnError, *BUSY_ERRORS):
        async with take_turn(connections) as connection:
            engine = await engines.in_use(connection)
            chunks = await engine.compressible(connection, before)
        for series, chunk in chunks:
            with suppress(*BUSY_ERRORS):
                async with take_turn(connections) as connection:
                    await engine.compress(connection, series, chunk)
