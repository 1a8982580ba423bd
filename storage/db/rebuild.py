"""Making aggregates anew, for a changed definition or another engine, with their rows, views and grants."""

import asyncio
from collections.abc import Mapping, Sequence

import asyncpg

from storage.db import engines, statements
from storage.db.database import Connection
from storage.db.engines import Engine, Series
from storage.db.locks import Lock, lock
from storage.errors import StorageError

_SQL = statements.beside(__file__)
_LEAVING_SECONDS = 3


async def redefine(connection: Connection, name: str, fill: Mapping[str, Mapping[str, str]] | None = None) -> None:
    """For a migration's Python step: give an aggregate, and those above it, the definitions that `series` now has.

    The refresher then recomputes every slot that it has the samples for. In older slots a column keeps its values.
    A new one is null there, unless `fill[aggregate][column]` gives it as an expression over the old columns.
    """
    await check_alone(connection)
    await lock(connection, Lock.RETENTION)
    engine = await engines.in_use(connection)
    if name not in (one.name for one in engine.aggregates):
        raise StorageError(f"{name} is not an aggregate, so it cannot be redefined")
    await rebuild(connection, engine, engine.built_on(name), fill)
    root = engine.named(name).root
    holders = [root, *(one.name for one in engine.aggregates if one.source == root)]
    slots = " UNION ".join(f"SELECT date_bin('5 minutes', time, '2000-01-03Z') FROM {table}" for table in holders)
    await connection.execute(f"INSERT INTO pending_slots (root, slot) SELECT $1, * FROM ({slots}) slots", root)


async def check_alone(connection: Connection) -> None:
    """A query that began before the tables were rebuilt would find them empty."""
    # The connections of a server that has just stopped take a moment to go.
    for _ in range(_LEAVING_SECONDS * 10):
        await connection.execute("SELECT pg_stat_clear_snapshot()")
        if not await connection.fetchval(_SQL["is_served"]):
            return
        await asyncio.sleep(0.1)
    raise StorageError(
        "a Fleetgauge server is connected to this database: stop every one first, and run this without a pooler"
    )


async def rebuild(
    connection: Connection,
    engine: Engine,
    aggregates: Sequence[Series],
    fill: Mapping[str, Mapping[str, str]] | None = None,
    *,
    postponed: str | None = None,
) -> None:
    """`aggregates` go from the bottom up. The `postponed` one stays empty, beside its former self."""
    names = [one.name for one in aggregates]
    # Written while the names still mean the old tables; run once they mean the new ones.
    reattachments = [
        row[0] for query in ("views_on", "grants_on") for row in await connection.fetch(_SQL[query], names)
    ]
    kinds = {name: await connection.fetchval(_SQL["kind_of"], name) for name in names}
    for aggregate in aggregates:
        await connection.execute(f"ALTER {kinds[aggregate.name]} {aggregate.name} RENAME TO {aggregate.name}_before")
        await engine.create(connection, aggregate)
        if aggregate.name != postponed:
            await _copy_rows(connection, engine, aggregate, (fill or {}).get(aggregate.name, {}))
    for statement in reattachments:
        await connection.execute(statement)
    for name in reversed(names):
        drop = f"DROP {kinds[name]} {name}_before"
        # Whatever would stop the postponed one later must do so now, while all can still be undone.
        await connection.execute(f"SAVEPOINT trial; {drop}; ROLLBACK TO trial" if name == postponed else drop)


def obstacle_error(error: asyncpg.PostgresError) -> StorageError:
    reason = " ".join(filter(None, (error.args[0], error.as_dict().get("detail"))))
    return StorageError(
        f"nothing was changed, because an object that Fleetgauge cannot rebuild is in the way: {reason}; "
        "drop it, upgrade, and create it again"
    )


async def _copy_rows(connection: Connection, engine: Engine, aggregate: Series, fill: Mapping[str, str]) -> None:
    """Retention may have dropped the samples to recompute them from."""
    before, table = f"{aggregate.name}_before", await engine.table_of(connection, aggregate)
    shared = await connection.fetch(_SQL["shared_columns"], before, aggregate.name)
    values = {**{column: column for (column,) in shared}, **fill}
    await connection.execute(
        f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {before}"
    )
    await connection.execute(f"ANALYZE {table}")
