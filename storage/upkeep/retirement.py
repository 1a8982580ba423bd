"""Retiring a worker by hand, which keeps its history."""

from datetime import datetime

from models.records import READINGS
from models.selection import Among
from storage.db import statements
from storage.db.database import Connection

_SQL = statements.beside(__file__)


async def retire(connection: Connection, pool: str, name: str, sources: Among[str], now: datetime) -> int | None:
    """Retire the workers and the readings of a pool and name. Returns how many workers, or None if nothing matched."""
    rows = await connection.fetch(_SQL["retire"], pool, name, now, None if sources is None else list(sources))
    return sum(row["source"] != READINGS for row in rows) if rows else None
