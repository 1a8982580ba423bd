"""Each worker's latest sample, kept in memory for the "now" answers."""

import asyncio
from collections.abc import Collection
from datetime import date, datetime

from models.limits import EARLIEST_TIME, LATEST_TIME
from models.rules.fleet import FORGOTTEN_AFTER, Latest
from models.timeline import HOUR
from storage.db import statements
from storage.db.pools import ConnectionPool
from storage.read.workers import to_latest, workers_known_at

_SQL = statements.beside(__file__)
_ROWS_PER_TURN = 500


class Mirror:
    """The `workers` table in memory. An update reads only the rows that changed."""

    def __init__(self) -> None:
        self._samples: dict[int, Latest] = {}
        self._snapshot: str | None = None
        self._server: datetime | None = None
        self._changed_since = date.min
        self._swept_at = EARLIEST_TIME

    async def update(self, connections: ConnectionPool, now: datetime) -> Collection[Latest]:
        if now - self._swept_at > HOUR:
            since, self._swept_at = now - FORGOTTEN_AFTER, now
            self._samples = {key: one for key, one in self._samples.items() if one.last_received_at >= since}
        async with connections.scanning() as connection:
            [moment] = await connection.fetch(_SQL["moment"])
            # Transaction ids mean nothing across a restart, which may have been a restore or a promotion.
            if moment["server"] == self._server:
                rows = await connection.fetch(_SQL["changed_workers"], self._snapshot, self._changed_since)
            else:
                self._samples, self._server = {}, None
                rows = await workers_known_at(connection, LATEST_TIME, now - FORGOTTEN_AFTER, None)
        for count, row in enumerate(rows, 1):
            if row["sample"] is None:
                self._samples.pop(row["id"], None)
            else:
                self._samples[row["id"]] = to_latest(row)
            if count % _ROWS_PER_TURN == 0:
                await asyncio.sleep(0)
        self._snapshot, self._server, self._changed_since = moment["snapshot"], moment["server"], moment["yesterday"]
        return self._samples.values()
