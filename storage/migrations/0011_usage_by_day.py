"""Usage by day is filled from the hours. The servers book the lost attempts once they run."""

from storage.db import backlog
from storage.db.database import Connection

_BYTES_PER_ROW = 200


async def room(connection: Connection) -> int:
    """At worst each hour of usage has a day of its own. A lost attempt's row is written anew, beside its slice."""
    rows = "SELECT (SELECT count(*) FROM usage_hours) + 4 * (SELECT count(*) FROM attempts WHERE outcome IS NULL)"
    return int(await connection.fetchval(rows)) * _BYTES_PER_ROW


async def run(connection: Connection) -> None:
    await backlog.fill(connection, "usage_days", days_of="usage_hours")
