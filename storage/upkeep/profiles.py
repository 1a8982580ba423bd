"""Removing the profiles that no sample uses any more.

A deletion first dooms those of the samples that it took. From then on a writer that wants one has to store it again,
which lifts the doom. So once the writers that were under way have finished, a doomed profile gains no sample unseen.
"""

import asyncio
from collections.abc import Collection
from datetime import datetime

from storage.db import statements
from storage.db.database import Connection

_SQL = statements.beside(__file__)
_POLL_SECONDS = 0.05


async def drop_expired_profiles(connection: Connection, samples_since: datetime) -> None:
    await connection.execute(_SQL["drop_expired"], samples_since)


async def doom_profiles(connection: Connection, ids: Collection[int]) -> None:
    await connection.execute(_SQL["doom"], ids)


async def drop_doomed_profiles(connection: Connection, ids: Collection[int], pool: str, worker_ids: list[int]) -> None:
    """In a later transaction than their doom, and with the lock of removal. They are profiles of these workers."""
    first, last = (await connection.fetch(_SQL["span_of_doomed"], ids))[0]
    if first is None:
        return
    writers = set(await connection.fetchval(_SQL["writers"]))
    while writers := writers.intersection(await connection.fetchval(_SQL["writers"])):
        await asyncio.sleep(_POLL_SECONDS)
    used = {row["profile_id"] for row in await connection.fetch(_SQL["used"], pool, worker_ids, first, last)}
    await connection.execute(_SQL["drop_doomed"], set(ids) - used)
    await connection.execute(_SQL["pardon"], ids)
