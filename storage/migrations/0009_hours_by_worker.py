"""The new aggregates are filled from the slots, which reach back further than the samples."""

from storage.db import backlog
from storage.db.database import Connection

_BYTES_PER_HOUR = 300


async def room(connection: Connection) -> int:
    """At worst every GPU has a worker of its own."""
    rows = 0
    for count, slots in (("sum(workers)", "capacity_slots"), ("sum(slots)", "gpu_slots")):
        rows += await connection.fetchval(
            "SELECT coalesce(sum(most), 0)::bigint FROM ("
            f"SELECT max(count) AS most FROM (SELECT time, {count} AS count FROM {slots} GROUP BY time) slots "
            "GROUP BY date_trunc('hour', time, 'UTC')) hours"
        )
    return rows * _BYTES_PER_HOUR


async def run(connection: Connection) -> None:
    await backlog.fill(connection, "worker_hours", days_of="capacity_hours")
    await backlog.fill(connection, "worker_gpu_hours", days_of="gpu_hours")
