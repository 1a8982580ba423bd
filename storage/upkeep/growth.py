"""How large the database is, and how quickly it grows."""

from typing import NamedTuple

from storage.db import statements
from storage.db.database import Connection
from storage.db.pools import ConnectionPool

_SQL = statements.beside(__file__)


class Size(NamedTuple):
    bytes: int | None
    daily_growth: int | None


async def note_size(connections: ConnectionPool) -> None:
    """Measuring looks at every file, which takes too long for each request of an old database."""
    async with connections.writing(seconds=None) as connection:
        await connection.execute(_SQL["note"])


async def size_of(connection: Connection) -> Size:
    return Size(*(await connection.fetch(_SQL["size"]))[0])
