"""The attempts gain four indexes."""

from storage.db.database import Connection

_BYTES_PER_ATTEMPT = 300


async def room(connection: Connection) -> int:
    return int(await connection.fetchval("SELECT count(*) FROM attempts")) * _BYTES_PER_ATTEMPT
